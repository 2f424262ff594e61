package driver

import (
	"cmp"
	"context"
	"regexp"
	"time"

	"github.com/agentbatch/agentbatch/providers"
)

// Decoder reads one turn's records, each a line of JSON that fits R. It does no I/O.
type Decoder[R any] interface {
	// Decode turns a record into events. An error ends the attempt.
	Decode(record *R, emit func(providers.Event)) *providers.Error
	// Done reports whether the records so far end the turn, with no work left in the background.
	Done() bool
	// Conclude says what the records amount to. exit is nil while the CLI waits for another turn.
	Conclude(exit *providers.Exit) (providers.Result, *providers.Error)
}

// ReadTurn feeds a decoder until the CLI exits, or until ends says that a record is the turn's last.
// ends may also answer the record, and may be nil.
func ReadTurn[R any](ctx context.Context, p *Process, request providers.Request, decoder Decoder[R], emit func(providers.Event), ends func(*R) bool) (providers.Result, error) {
	watch := func(event providers.Event) {
		p.lostLine = p.lostLine && (event.Kind != providers.EventMessage || event.Text == "") // then that line was not the answer
		emit(event)
	}
	var exit *providers.Exit
	var abort *providers.Error
	for exit == nil {
		record, running := nextUnlessLingering[R](p, decoder.Done())
		if !running {
			exit = new(p.Close())
		} else if abort = decoder.Decode(record, watch); abort != nil {
			exit = new(p.Kill())
		} else if ends != nil && ends(record) {
			break
		}
	}
	if exit != nil && p.failure != nil {
		return providers.Result{}, p.failure
	}

	result, failure := decoder.Conclude(exit)
	for _, remark := range p.remarks.Warnings {
		result.Warn(remark)
	}
	stopped := exit != nil && exit.Stopped
	switch {
	case abort != nil:
		return result, abort
	case failure != nil && stopped && ctx.Err() != nil:
		return result, ctx.Err()
	case p.lostLine && (failure == nil || failure.Kind == providers.KindProtocol):
		return result, providers.OutputLimit(request)
	case failure != nil:
		return result, failure
	case stopped:
		result.Warn("the CLI answered but did not exit, and was stopped")
	}
	return result, nil
}

// nextUnlessLingering stops a CLI that is done, and then neither prints nor exits.
func nextUnlessLingering[R any](p *Process, done bool) (*R, bool) {
	if done {
		defer time.AfterFunc(exitGrace, p.stop).Stop()
	}
	return Next[R](p)
}

// RunOnce runs a plan to its end as one turn.
func RunOnce[R any](ctx context.Context, launcher providers.Launcher, plan providers.Plan, request providers.Request, decoder Decoder[R], emit func(providers.Event)) (providers.Result, error) {
	p := Start(ctx, launcher, plan, request)
	p.CloseInput()
	result, err := ReadTurn(ctx, p, request, decoder, emit, nil)
	result.Exit = p.Close()
	return result, err
}

// Turn is one turn of a [OneShot] session. The request's Prompt is the turn's,
// and after the first turn Resume is the session to go on with.
type Turn struct {
	providers.Request
	Resume string
	Later  bool
}

// PromptWithSystem returns the prompt for a CLI that cannot take a system prompt, which then opens the first turn.
func (t Turn) PromptWithSystem() string {
	if t.Later {
		return t.Prompt
	}
	return t.WithSystemPromptFirst().Prompt
}

// FirstTurn returns the turn that a request begins with.
func FirstTurn(request providers.Request) Turn {
	return Turn{Request: request, Resume: request.Session}
}

// OneShot is the session of a CLI that takes a prompt, prints and exits. Each later turn resumes it in a new process.
func OneShot(request providers.Request, run func(context.Context, Turn, func(providers.Event)) (providers.Result, error)) providers.Session {
	return &oneShot{turn: FirstTurn(request), run: run}
}

type oneShot struct {
	turn Turn
	run  func(context.Context, Turn, func(providers.Event)) (providers.Result, error)
	exit providers.Exit
}

func (s *oneShot) Turn(ctx context.Context, prompt string, emit func(providers.Event)) (providers.Result, error) {
	if s.turn.Later && s.turn.Resume == "" {
		return providers.Result{}, providers.Errorf(providers.KindProtocol, "the CLI named no session to go on with")
	}
	s.turn.Prompt = prompt
	result, err := s.run(ctx, s.turn, emit)
	s.exit = result.Exit
	if err == nil {
		err = CheckResumed(s.turn.Resume, result.SessionID)
	}
	s.turn.Resume, s.turn.Later = cmp.Or(result.SessionID, s.turn.Resume), true
	return result, err
}

func (s *oneShot) Close() providers.Exit { return s.exit }

// CheckResumed catches a CLI that silently starts afresh when it does not know a session.
func CheckResumed(asked, got string) error {
	if asked != "" && got != "" && got != asked {
		return SessionNotFound(asked)
	}
	return nil
}

// SessionNotFound is the error for a session that the CLI does not know.
func SessionNotFound(id string) *providers.Error {
	return providers.Errorf(providers.KindSessionNotFound, "the CLI has no session %q", id)
}

var uuid = regexp.MustCompile(`^[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$`)

// IsUUID reports whether a session's id is a UUID.
func IsUUID(id string) bool { return uuid.MatchString(id) }
