package engine

import (
	"cmp"
	"context"
	"sync"

	"github.com/rs/zerolog"

	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/engine/suite"
	"github.com/agentbatch/agentbatch/internal/fleet"
	"github.com/agentbatch/agentbatch/internal/scheduler"
	"github.com/agentbatch/agentbatch/internal/workspace"
	"github.com/agentbatch/agentbatch/providers"
)

// bench is all that a step needs besides its task, here or on a worker.
type bench struct {
	*agents
	Options
	root workspace.Root
	// arms and judges count the suite's, by which the scheduler's arms are told apart.
	arms, judges int
	// worker is its name, on one.
	worker string
	// store is nil, and runDir empty, where nothing is kept.
	store  manifest.Store
	runDir string
	// hidden are the paths that no confined command sees.
	hidden      []string
	earlierRuns sync.Map // func() []string, by directory
	telling     sync.Mutex
}

// task is a trial, with where this machine finds its workspace.
type task struct {
	fleet.Task
	source workspace.Source
}

// isJudge reports whether one of the scheduler's arms is a judge's.
func (b *bench) isJudge(arm int) bool { return arm >= b.arms && arm < b.arms+b.judges }

// step takes a trial one step, as the scheduler's arm says: an attempt, a judge's verdict, or the grading of a stored answer.
// last is its result so far in this invocation. heard is called whenever the model shows that it is answering.
func (b *bench) step(ctx context.Context, t task, arm int, last *manifest.Result, heard func()) (result *manifest.Result, outcome scheduler.Outcome) {
	switch {
	case arm < b.arms:
		result, outcome = b.attempt(ctx, t, heard)
		outcome.Known = t.Earlier != nil && t.Earlier.Status == manifest.Errored
		result.Follow(cmp.Or(last, t.Earlier))
	case b.isJudge(arm):
		result, outcome = b.judge(ctx, t.Trial, *last, heard)
	default:
		result, outcome = b.regrade(ctx, t, t.Earlier)
	}
	if next := awaited(result); outcome.Kind == "" && next >= 0 {
		outcome.Judge = new(b.arms + t.Trial.JudgeOf(t.Trial.Checks[next]).Index)
	}
	return result, outcome
}

// unfinished is the result of a trial whose next step was not taken.
func (b *bench) unfinished(t fleet.Task, last *manifest.Result, reason manifest.Reason) *manifest.Result {
	prior := cmp.Or(last, t.Earlier)
	if prior != nil && prior.HasAnswer() { // it was to be graded, and must stay ready to be
		return conclude(prior, &manifest.Reason{Kind: providers.KindCheckError, Message: "it was not graded, because " + reason.Message})
	}
	result := conclude(newResult(t.Trial), &reason)
	mask(b.masker, result)
	result.Follow(prior)
	return result
}

func (b *bench) tell(result *manifest.Result) {
	if b.OnResult != nil && result != nil {
		b.telling.Lock()
		defer b.telling.Unlock()
		b.OnResult(result)
	}
}

func (b *bench) close(ctx context.Context) {
	b.agents.close()
	if err := b.root.Close(); err != nil {
		zerolog.Ctx(ctx).Warn().Err(err).Msg("could not remove temporary files")
	}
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
