package capture

import (
	"fmt"
	"io"
	"time"

	"github.com/agentbatch/agentbatch/internal/rawjson"
	"github.com/agentbatch/agentbatch/internal/terminal"
)

const (
	maxCastBytes = 16 << 20
	// eventOverhead is roughly what an event takes beside its text.
	eventOverhead = 64

	castOutput = "o"
	castResize = "r"
)

type castEvent struct {
	at         time.Duration
	code, data string
}

// cast is the program's output as it came, up to a limit.
type cast struct {
	events []castEvent
	bytes  int
}

func (c *cast) full() bool { return c.bytes > maxCastBytes }

func (c *cast) add(at time.Duration, code, data string) {
	if !c.full() {
		c.events, c.bytes = append(c.events, castEvent{at, code, data}), c.bytes+eventOverhead+len(data)
	}
}

// WriteCast writes the session in asciicast v2.
func (r *Recording) WriteCast(w io.Writer) error {
	_, err := fmt.Fprintf(w, `{"version":2,"width":%d,"height":%d,"timestamp":%d,"env":{"TERM":%q}}`+"\n", r.size.Columns, r.size.Rows, r.started.Unix(), termName)
	for _, event := range r.cast {
		if err != nil {
			break
		}
		data := terminal.JSON([]byte(rawjson.Quote(event.data)))
		_, err = fmt.Fprintf(w, "[%.6f,%q,%s]\n", event.at.Seconds(), event.code, data)
	}
	return err
}
