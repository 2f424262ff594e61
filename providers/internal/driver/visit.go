package driver

import (
	"context"
	"errors"
	"path/filepath"
	"time"

	"github.com/agentbatch/agentbatch/providers"
)

// leaveGrace is how long a process gets to let go of a conversation.
const leaveGrace = 30 * time.Second

// Visit is a conversation in a shared process.
type Visit interface {
	Turn(ctx context.Context, prompt string, emit func(providers.Event)) (providers.Result, error)
	// Leave ends whatever the conversation still has under way. After an error the process is ended, whoever else is in it.
	Leave(context.Context) error
}

// Open returns a session in a shared process.
//
// An agent that may run unconfined commands has the process to itself. If it uses a tool, the process
// ends with the call: its commands cannot be told from the CLI's own, and may have changed the CLI's files.
func (p *Pool) Open(request providers.Request, service Service, begin func(*Seat) Visit) providers.Session {
	unconfined := request.Policy.RunsCommands() && (request.Policy != providers.PolicyWorkspaceWrite || !service.EndsCommands)
	if unconfined || service.Address == nil {
		service.Seats = 1
	}
	return &sharedSession{pool: p, request: request, service: service, begin: begin, unconfined: unconfined}
}

type sharedSession struct {
	pool       *Pool
	request    providers.Request
	service    Service
	begin      func(*Seat) Visit
	unconfined bool

	seat  *Seat
	visit Visit
	// spoilt says that the process must serve no later call.
	spoilt bool
}

func (s *sharedSession) Turn(ctx context.Context, prompt string, emit func(providers.Event)) (result providers.Result, err error) {
	if s.seat == nil {
		if s.seat, err = s.pool.take(s.request, s.service); err == nil {
			err = s.seat.await(ctx)
		}
		if err != nil {
			return result, err
		}
		s.visit = s.begin(s.seat)
	}
	result, err = s.visit.Turn(ctx, prompt, func(event providers.Event) {
		s.spoilt = s.spoilt || s.unconfined && event.Kind == providers.EventToolUse
		emit(event)
	})
	failure, typed := errors.AsType[*providers.Error](err)
	// A login is read only at the start.
	s.spoilt = s.spoilt || s.service.Seats == 1 && (err != nil || ctx.Err() != nil) || typed && (failure.Kind == providers.KindAuth || failure.Kind == providers.KindSetup)
	return result, err
}

func (s *sharedSession) Close() providers.Exit {
	if s.seat == nil {
		return providers.Exit{}
	}
	exit, alone := s.seat.process.Close(), s.service.Seats == 1
	fit := s.visit != nil && !s.spoilt
	mustEnd := alone && !fit
	if s.visit != nil && !mustEnd {
		ctx, cancel := context.WithTimeout(context.Background(), leaveGrace)
		defer cancel()
		mustEnd = s.visit.Leave(ctx) != nil
		s.seat.process.Close()
	}
	s.seat.Ignore()
	if s.pool.leave(s.seat, fit && !mustEnd); mustEnd {
		s.seat.host.Stop()
		<-s.seat.host.ended // before anything looks at the directory
	}
	return exit
}

// Apart returns a request for planning a process that belongs to no call: with no prompt, and a directory of its own.
func Apart(request providers.Request) providers.Request {
	request.Prompt, request.Dir = "", TempOf(request)
	return request
}

// PlanApart starts a plan for [Apart]. Its directory is in a repository if the request's is, since the system prompt goes by that.
func (c CLI) PlanApart(request *providers.Request) providers.Plan {
	inRepository := len(Upward(request.Dir, ".git")) > 0
	*request = Apart(*request)
	plan := c.Plan(*request)
	if inRepository {
		plan.Files = append(plan.Files, providers.File{Path: filepath.Join(request.Dir, ".git")})
	}
	return plan
}
