package driver

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"github.com/agentbatch/agentbatch/internal/rawjson"
	"github.com/agentbatch/agentbatch/providers"
)

const (
	// exitGrace is how long a CLI gets to exit by itself once its input is closed.
	exitGrace = 5 * time.Second
	// queuedInputs is far more than a CLI is ever sent before it must answer.
	queuedInputs = 64
)

// Process is a running CLI that prints JSON lines. One goroutine uses it.
type Process struct {
	inputs  chan string
	closed  bool
	lines   chan line
	stop    context.CancelFunc
	exit    providers.Exit
	failure error

	// lostLine says that a line was skipped.
	lostLine bool
	remarks  providers.Result
}

// Start launches a plan, and sends it plan.Stdin.
func Start(ctx context.Context, launcher providers.Launcher, plan providers.Plan, request providers.Request) *Process {
	p := &Process{inputs: make(chan string, queuedInputs), lines: make(chan line)}
	p.remarks.Warnings = plan.Warnings
	ctx, p.stop = context.WithCancel(ctx)
	p.Send(plan.Stdin)
	// An answer may stand twice in a record, and grows when it is escaped. Some CLIs also echo the prompt.
	maxLine := 3*request.MaxOutput + 2*len(plan.Stdin) + 1<<20

	go func() {
		defer close(p.lines)
		stdout := &lineWriter{to: p.lines, maxLine: maxLine}
		p.exit, p.failure = launch(ctx, launcher, plan, &inputReader{from: p.inputs}, stdout)
		stdout.endLine()
	}()
	return p
}

// Send queues text for the CLI's input.
func (p *Process) Send(text string) {
	if !p.closed && text != "" {
		select {
		case p.inputs <- text:
		default:
			p.stop() // it has stopped reading
		}
	}
}

// CloseInput ends the CLI's input.
func (p *Process) CloseInput() {
	if !p.closed {
		p.closed = true
		close(p.inputs)
	}
}

// Next decodes the next record, and returns false once the CLI has exited.
func Next[R any](p *Process) (*R, bool) {
	for line := range p.lines {
		if line.oversized {
			p.lostLine, line.text = true, leadingFields(line.text)
			p.remarks.Warn("skipped an oversized line of output")
		}
		if line.text[0] != '{' {
			p.remark(line)
			continue
		}
		var record R
		err := json.Unmarshal(line.text, &record)
		// A field of another type belongs to a record that we do not know; the rest is still filled in.
		if _, mistyped := errors.AsType[*json.UnmarshalTypeError](err); err == nil || mistyped {
			return &record, true
		}
		p.remark(line)
	}
	return nil, false
}

func (p *Process) remark(l line) {
	const enough = 2000
	p.remarks.Warn("output that is not JSON: " + string(l.text[:min(len(l.text), enough)]))
}

// leadingFields makes a record of the whole fields that one begins with. They may say that it ends a turn.
func leadingFields(start []byte) []byte {
	fields := slices.DeleteFunc(rawjson.ParseObject(string(start)), func(m rawjson.Member) bool { return !gjson.Valid(m.Value) })
	return []byte(fields.String())
}

// Kill stops the CLI at once, and waits for it.
func (p *Process) Kill() providers.Exit {
	p.stop()
	return p.Close()
}

// Close lets the CLI exit, and stops it if it does not. A nil Process never started.
func (p *Process) Close() providers.Exit {
	if p == nil {
		return providers.Exit{}
	}
	p.CloseInput()
	impatient := time.AfterFunc(exitGrace, p.stop)
	defer impatient.Stop()
	for range p.lines { // drained, so that the CLI is never blocked
	}
	p.stop()
	return p.exit
}

type inputReader struct {
	from    <-chan string
	pending string
}

func (r *inputReader) Read(buffer []byte) (int, error) {
	if r.pending == "" {
		var open bool
		if r.pending, open = <-r.from; !open {
			return 0, io.EOF
		}
	}
	n := copy(buffer, r.pending)
	r.pending = r.pending[n:]
	return n, nil
}

// line is a line of output or, if it is oversized, its start.
type line struct {
	text      []byte
	oversized bool
}

// lineWriter splits output into lines in bounded memory.
type lineWriter struct {
	to      chan<- line
	maxLine int
	// pieces are joined only at the end, because a buffer that grows takes several times its size.
	pieces [][]byte
	size   int
}

func (w *lineWriter) Write(p []byte) (int, error) {
	for piece := range bytes.Lines(p) {
		if w.size += len(piece); w.size <= w.maxLine {
			w.pieces = append(w.pieces, bytes.Clone(piece))
		} else if len(w.pieces) > 1 {
			w.pieces = [][]byte{w.pieces[0]}
		}
		if piece[len(piece)-1] == '\n' {
			w.endLine()
		}
	}
	return len(p), nil
}

func (w *lineWriter) endLine() {
	whole := line{bytes.TrimSpace(bytes.Join(w.pieces, nil)), w.size > w.maxLine}
	if w.pieces, w.size = nil, 0; len(whole.text) > 0 {
		w.to <- whole
	}
}
