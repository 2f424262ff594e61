package capture

import (
	"slices"
	"strings"
	"unicode"
)

const maxHistory = 50_000

// history is the latest lines that have left the screen.
type history struct {
	lines          []string
	added, dropped int
}

func (h *history) add(lines ...string) {
	h.lines, h.added = append(h.lines, lines...), h.added+len(lines)
	if excess := len(h.lines) - maxHistory; excess > 0 {
		h.lines, h.dropped = h.lines[excess:], h.dropped+excess
	}
}

// since returns those that came after the first n.
func (h *history) since(n int) []string { return h.lines[max(len(h.lines)-(h.added-n), 0):] }

// departed returns the lines that a full-screen program has scrolled or paged away between two screens.
// It repaints them in place, so scrolling shows only as lines that stand higher than they did.
func departed(before, after []string) []string {
	var scrolled []string
	most := 1 // one line alone may be chance
	for shift := 1; shift < len(before); shift++ {
		moved, top := 0, 0
		for y := range min(len(before)-shift, len(after)) {
			if after[y] == before[y+shift] && after[y] != before[y] && hasWords(after[y]) {
				if moved++; moved == 1 {
					top = y
				}
			}
		}
		if moved > most {
			for top > 0 && after[top-1] == before[top-1+shift] {
				top--
			}
			most, scrolled = moved, before[top:top+shift]
		}
	}
	if scrolled != nil {
		return trimBlank(scrolled)
	}
	written := slices.DeleteFunc(slices.Clone(before), func(line string) bool { return !hasWords(line) })
	gone := slices.DeleteFunc(slices.Clone(written), func(line string) bool { return slices.Contains(after, line) })
	if 2*len(gone) > len(written) {
		return gone
	}
	return nil
}

// hasWords is false for borders, which are alike wherever they stand.
func hasWords(line string) bool {
	return strings.ContainsFunc(line, func(r rune) bool { return unicode.In(r, unicode.Letter, unicode.Digit) })
}

// trimBlank drops the empty lines at either end.
func trimBlank(lines []string) []string {
	for len(lines) > 0 && lines[0] == "" {
		lines = lines[1:]
	}
	for len(lines) > 0 && lines[len(lines)-1] == "" {
		lines = lines[:len(lines)-1]
	}
	return lines
}
