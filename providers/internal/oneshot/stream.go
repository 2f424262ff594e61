package oneshot

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"

	"github.com/agentbatch/agentbatch/providers"
)

// Decoder reads one attempt's records, each a line of JSON that fits R. It does no I/O.
type Decoder[R any] interface {
	// Decode turns a record into events. An error ends the attempt.
	Decode(record *R, emit func(providers.Event)) *providers.Error
	// Conclude says what the records and the exit amount to.
	Conclude(providers.Exit) (providers.Result, *providers.Error)
}

// Stream runs a plan whose output is JSON lines.
func Stream[R any](ctx context.Context, launcher providers.Launcher, plan providers.Plan, request providers.Request,
	decoder Decoder[R], emit func(providers.Event),
) (providers.Result, error) {
	running, stop := context.WithCancel(ctx)
	defer stop()
	// An answer may stand twice in a record, and grows when it is escaped.
	reader := &recordReader[R]{decoder: decoder, emit: emit, stop: stop, maxLine: 3*request.MaxOutput + 1<<20}
	exit, err := Launch(running, launcher, plan, reader)
	if err != nil {
		return providers.Result{}, err
	}
	reader.endLine()

	result, failure := decoder.Conclude(exit)
	result.Exit = exit
	for _, remark := range reader.remarks {
		Warn(&result.Warnings, remark)
	}
	switch {
	case reader.failure != nil:
		return result, reader.failure
	case failure != nil && exit.Stopped:
		return result, ctx.Err()
	case reader.lostLast && (failure == nil || failure.Kind == providers.KindProtocol):
		result.Text = ""
		return result, providers.OutputLimit(request)
	case failure != nil:
		return result, failure
	case exit.Stopped:
		Warn(&result.Warnings, "the CLI answered but did not exit, and was stopped")
	}
	return result, nil
}

// recordReader splits output into records in bounded memory.
type recordReader[R any] struct {
	decoder Decoder[R]
	emit    func(providers.Event)
	stop    func()
	maxLine int

	line     []byte
	skipping bool
	lostLast bool // no message has come since a line was skipped, so that line may have been the answer
	remarks  []string
	failure  *providers.Error
}

func (r *recordReader[R]) Write(p []byte) (int, error) {
	for piece := range bytes.Lines(p) {
		if r.skipping = r.skipping || len(r.line)+len(piece) > r.maxLine; r.skipping {
			r.line = nil
		} else {
			r.line = append(r.line, piece...)
		}
		if piece[len(piece)-1] == '\n' {
			r.endLine()
		}
	}
	return len(p), nil
}

func (r *recordReader[R]) endLine() {
	line, skipped := bytes.TrimSpace(r.line), r.skipping
	r.line, r.skipping = r.line[:0], false
	if skipped {
		r.lostLast = true
		Warn(&r.remarks, "skipped an oversized line of output")
	}
	if len(line) == 0 || r.failure != nil {
		return
	}

	var record R
	err := json.Unmarshal(line, &record)
	// A field of another type belongs to a record that we do not know; the rest is still filled in.
	if _, mistyped := errors.AsType[*json.UnmarshalTypeError](err); err != nil && !mistyped {
		Warn(&r.remarks, "output that is not JSON: "+string(line))
		return
	}
	r.failure = r.decoder.Decode(&record, func(event providers.Event) {
		r.lostLast = r.lostLast && event.Kind != providers.EventMessage
		r.emit(event)
	})
	if r.failure != nil {
		r.stop()
	}
}
