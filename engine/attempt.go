package engine

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/internal/scheduler"
	"github.com/agentbatch/agentbatch/internal/workspace"
	"github.com/agentbatch/agentbatch/providers"
)

// attempt runs a trial once, and makes the checks that need no judge.
func (b *bench) attempt(ctx context.Context, t task, heard func()) (*manifest.Result, scheduler.Outcome) {
	trial := t.Trial
	arm, result := b.of(trial), newResult(trial)
	result.Attempts = append(result.Attempts, manifest.Attempt{StartedAt: time.Now().UTC(), Worker: b.worker})
	record := &result.Attempts[0]

	var answer providers.Result
	result.Source = t.Source
	space, err := b.open(ctx, t, arm.lane, !arm.Capabilities.InProcess)
	if space != nil {
		defer space.Close()
	}
	if err == nil {
		log := b.newEventLog(trial, arm.Capabilities.Streams || trial.Request.MayGoOn())
		request := trial.Request
		request.MCPServers, request.Approve, request.Isolation = arm.servers, b.approver(trial), b.isolationOf(t)
		answer, err = arm.call(ctx, request, space, log.add, heard)
		var unsaved error
		if record.Transcript, unsaved = log.close(); unsaved != nil {
			answer.Warn("the transcript is not whole: " + unsaved.Error())
		}
	}
	record.ExitCode, record.StderrTail, record.Usage, record.CostUSD = answer.Exit.Code, answer.Exit.StderrTail, answer.Usage, answer.CostUSD
	fill(result, answer, arm.Capabilities.ShowsTools())

	outcome := outcomeOf(answer, err)
	outcome.Unpriced = outcome.Unpriced && !arm.inProcess
	if !outcome.ResetsAt.IsZero() {
		result.ResetsAt = new(outcome.ResetsAt.UTC())
	}
	if answer.Elapsed > 0 && space != nil && space.IsPrivate() && ctx.Err() == nil {
		b.takePatch(ctx, space, result)
	}
	if conclude(result, nil); err != nil {
		conclude(result, new(manifest.Reason(outcome.Reason)))
	} else {
		b.grade(ctx, t, space, result)
	}
	b.keep(trial, space, result)
	return result, b.finish(result, outcome)
}

// call makes one call in a workspace, which an agent that needs none may lack, and prices it.
func (a *boundArm) call(ctx context.Context, request providers.Request, space *workspace.Workspace, tell func(providers.Event), heard func()) (providers.Result, error) {
	if space != nil {
		request.Dir, request.Disposable, request.Scratch, request.Shared = space.Dir, space.IsPrivate(), space.Scratch, space.Shared
	}
	request.OnEvent = func(event providers.Event) {
		if tell(event); event.FromModel() {
			heard()
		}
	}
	answer, err := a.Call(ctx, request)
	if answer.CostUSD == nil && answer.Usage != nil && len(a.prices) > 0 {
		byModel := answer.UsageByModel
		if byModel == nil {
			byModel = map[string]*providers.Usage{"": answer.Usage}
		}
		answer.CostUSD = a.prices.Cost(request.Model.Name, byModel)
	}
	return answer, err
}

func outcomeOf(answer providers.Result, err error) scheduler.Outcome {
	outcome := scheduler.Outcome{
		Changed: answer.ReachedOut, USD: *cmp.Or(answer.CostUSD, new(0.0)), Tokens: cmp.Or(answer.Usage, &providers.Usage{}).Total(),
		Unpriced: answer.CostUSD == nil && (answer.Usage != nil || answer.Answered),
	}
	if failure, failed := errors.AsType[*providers.Error](err); failed {
		outcome.Reason = scheduler.Reason{Kind: failure.Kind, Message: failure.Message}
		outcome.ResetsAt, outcome.Collided = failure.ResetsAt.Round(0), failure.Collided
	}
	return outcome
}

// finish masks a result, and gives the outcome its verdict unless that waits for a judge.
func (b *bench) finish(result *manifest.Result, outcome scheduler.Outcome) scheduler.Outcome {
	mask(b.masker, result)
	if outcome.Kind == "" && result.Reason != nil && awaited(result) < 0 {
		outcome.Reason = scheduler.Reason(*result.Reason)
	}
	outcome.Message = b.masker.Text(outcome.Message)
	return outcome
}
