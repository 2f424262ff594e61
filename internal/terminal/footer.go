package terminal

import (
	"fmt"
	"io"
	"strings"
	"sync"
)

// Footer keeps some lines at the end of a terminal, below whatever is written through it. It is safe for concurrent use.
type Footer struct {
	Out io.Writer

	mu   sync.Mutex
	text string
}

// Show replaces the lines, each of which ends with a newline. With none, the footer is gone.
func (f *Footer) Show(lines string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if lines != f.text {
		_, _ = f.redraw("", lines)
	}
}

func (f *Footer) Write(text []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	_, err := f.redraw(string(text), f.text)
	return len(text), err
}

func (f *Footer) redraw(above, lines string) (int, error) {
	const up, eraseBelow, noWrap, wrap = "\x1b[%dA", "\r\x1b[J", "\x1b[?7l", "\x1b[?7h"
	if f.text != "" {
		above = fmt.Sprintf(up+eraseBelow, strings.Count(f.text, "\n")) + above
	}
	if f.text = lines; lines != "" { // a line that wrapped would upset the count
		above += noWrap + lines + wrap
	}
	return io.WriteString(f.Out, above)
}
