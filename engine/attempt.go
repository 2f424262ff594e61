package engine

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/engine/suite"
	"github.com/agentbatch/agentbatch/internal/scheduler"
	"github.com/agentbatch/agentbatch/internal/workspace"
	"github.com/agentbatch/agentbatch/providers"
)

// bench is all that an attempt needs besides its trial.
type bench struct {
	*agents
	Options
	root workspace.Root
	// store is nil where no transcript is kept.
	store   manifest.Store
	telling sync.Mutex
}

func newBench(ctx context.Context, s *suite.Suite, options Options) (*bench, error) {
	agents, err := bind(ctx, s, options.environ())
	if err != nil {
		return nil, &SetupError{err}
	}
	return &bench{agents: agents, Options: options}, nil
}

func (b *bench) close(ctx context.Context) {
	if err := b.root.Close(); err != nil {
		zerolog.Ctx(ctx).Warn().Err(err).Msg("could not remove temporary files")
	}
}

// attempt runs a trial once and grades its answer. heard is called whenever the model shows that it is answering.
func (b *bench) attempt(ctx context.Context, trial suite.Trial, heard func()) (*manifest.Result, scheduler.Outcome) {
	arm, result := b.byArm[armKey{trial.Job, trial.Provider}], newResult(trial)
	record := manifest.Attempt{StartedAt: time.Now().UTC()}
	answer, err := b.call(ctx, arm, trial, &record, heard)
	if answer.CostUSD == nil && answer.Usage != nil && len(arm.prices) > 0 {
		byModel := answer.UsageByModel
		if byModel == nil {
			byModel = map[string]*providers.Usage{"": answer.Usage}
		}
		answer.CostUSD = arm.prices.Cost(trial.Request.Model.Name, byModel)
	}
	record.ExitCode, record.StderrTail, record.Usage, record.CostUSD = answer.Exit.Code, answer.Exit.StderrTail, answer.Usage, answer.CostUSD
	result.Attempts = append(result.Attempts, record)
	fill(result, answer, arm.Capabilities.Streams)

	outcome := scheduler.Outcome{
		Changed: answer.ReachedOut, USD: *cmp.Or(answer.CostUSD, new(0.0)), Tokens: cmp.Or(answer.Usage, &providers.Usage{}).Total(),
		Unpriced: answer.CostUSD == nil && (answer.Usage != nil || answer.Answered),
	}
	conclude(result, nil)
	if failure, failed := errors.AsType[*providers.Error](err); failed {
		conclude(result, &manifest.Reason{Kind: failure.Kind, Message: failure.Message})
		if outcome.ResetsAt, outcome.Collided = failure.ResetsAt.Round(0), failure.Collided; !failure.ResetsAt.IsZero() {
			result.ResetsAt = new(failure.ResetsAt.UTC())
		}
	}
	if mask(b.masker, result); result.Reason != nil {
		outcome.Reason = scheduler.Reason(*result.Reason)
	}
	return result, outcome
}

func (b *bench) call(ctx context.Context, arm *boundArm, trial suite.Trial, record *manifest.Attempt, heard func()) (providers.Result, error) {
	request := trial.Request
	if !arm.Capabilities.InProcess {
		space, err := b.root.Open(request.Dir)
		if err != nil {
			return providers.Result{}, providers.Errorf(providers.KindSetup, "%v", err)
		}
		defer space.Close()
		request.Dir, request.Disposable, request.Scratch, request.Shared = space.Dir, request.Dir == "", space.Scratch, space.Shared
	}

	log := b.newEventLog(trial, arm.Capabilities.Streams || request.MayGoOn())
	request.MCPServers, request.Approve = arm.servers, b.approver(trial)
	request.OnEvent = func(event providers.Event) {
		if log.add(event); event.FromModel() {
			heard()
		}
	}
	answer, err := arm.Call(ctx, request)
	var unsaved error
	if record.Transcript, unsaved = log.close(); unsaved != nil {
		answer.Warn("the transcript is not whole: " + unsaved.Error())
	}
	return answer, err
}

func (b *bench) approver(trial suite.Trial) providers.Approver {
	if b.Approve == nil {
		return nil
	}
	return func(ctx context.Context, permission providers.Permission) providers.Decision {
		permission.Input = maskJSON(b.masker, permission.Input)
		return b.Approve(ctx, Question{Trial: b.masker.Text(trial.ID), CLI: trial.Agent.Use, Permission: permission})
	}
}
