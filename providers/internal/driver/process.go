package driver

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/agentbatch/agentbatch/internal/rawjson"
	"github.com/agentbatch/agentbatch/providers"
)

const (
	// exitGrace is how long a CLI gets to exit by itself once its input is closed.
	exitGrace = 5 * time.Second
	// queuedInputs is far more than a CLI is ever sent before it must answer.
	queuedInputs = 256
)

// Process is a running CLI that prints JSON lines. One goroutine reads it.
type Process struct {
	inputs  chan string
	closing sync.Mutex
	closed  bool
	lines   chan line
	stop    context.CancelFunc
	exit    providers.Exit
	failure error

	// lostLine says that a line was skipped.
	lostLine bool
	remarks  providers.Result
}

func newProcess(ctx context.Context, warnings []string) (context.Context, *Process) {
	p := &Process{inputs: make(chan string, queuedInputs), lines: make(chan line)}
	p.remarks.Warnings = slices.Clone(warnings)
	ctx, p.stop = context.WithCancel(ctx)
	return ctx, p
}

// Starter returns a process that is ready for a conversation.
type Starter func(context.Context) (*Process, error)

// Fresh starts a process for one request.
func Fresh(launcher providers.Launcher, planner func(providers.Request) (providers.Plan, error), request providers.Request) Starter {
	return func(ctx context.Context) (*Process, error) {
		plan, err := planner(request)
		if err != nil {
			return nil, err
		}
		return Start(ctx, launcher, plan, request), nil
	}
}

// Start launches a plan, and sends it plan.Stdin.
func Start(ctx context.Context, launcher providers.Launcher, plan providers.Plan, request providers.Request) *Process {
	ctx, p := newProcess(ctx, plan.Warnings)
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
	p.closing.Lock()
	defer p.closing.Unlock()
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
	p.closing.Lock()
	defer p.closing.Unlock()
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

// Gone says why a CLI has ended in the middle of an exchange.
func (p *Process) Gone() error {
	if exit := p.Close(); p.failure == nil && !exit.Stopped {
		return Unfinished(exit, CommonPhrases...)
	}
	return cmp.Or(p.failure, context.Canceled)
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
