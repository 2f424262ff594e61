package engine

import (
	"context"
	"fmt"
	"slices"

	"github.com/agentbatch/agentbatch/engine/check"
	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/engine/suite"
	"github.com/agentbatch/agentbatch/internal/scheduler"
	"github.com/agentbatch/agentbatch/internal/workspace"
	"github.com/agentbatch/agentbatch/providers"
)

const notAsked = "not asked, because another check did not pass"

// grade makes the checks that need no judge.
func (b *bench) grade(ctx context.Context, t task, space *workspace.Workspace, result *manifest.Result) {
	setVerdicts(result, t.Trial.Checks, b.checker(ctx, t, space, result))
}

// checker returns what makes one check of a result.
func (b *bench) checker(ctx context.Context, t task, space *workspace.Workspace, result *manifest.Result) func(check.Check) manifest.Check {
	trial, subject := t.Trial, check.Subject{Result: result}
	var unready error
	if space != nil && slices.ContainsFunc(trial.Checks, looksAtFiles) {
		subject.Place, unready = b.placeOf(t, space)
	}
	for _, c := range trial.Checks {
		subject.Hidden = append(subject.Hidden, c.Copy...)
	}
	return func(c check.Check) manifest.Check {
		switch {
		case c.Kind == check.Judge:
			return c.Verdict(manifest.Skipped, manifest.NotYetJudged)
		case c.Kind == check.Run && unready != nil:
			return c.Verdict(manifest.Errored, unready.Error())
		default:
			return c.Apply(ctx, subject)
		}
	}
}

func setVerdicts(result *manifest.Result, checks []check.Check, verdictOf func(check.Check) manifest.Check) {
	verdicts := make([]manifest.Check, len(checks))
	for i, c := range checks {
		verdicts[i] = verdictOf(c)
	}
	result.Checks = verdicts
	concludeFromChecks(result)
}

// concludeFromChecks lets a check that failed outrank one that could not run: the answer is wrong either way.
func concludeFromChecks(result *manifest.Result) {
	for _, status := range []manifest.Status{manifest.Failed, manifest.Errored, manifest.Skipped} {
		first := slices.IndexFunc(result.Checks, func(c manifest.Check) bool { return c.Status == status })
		if first < 0 {
			continue
		}
		reason := &manifest.Reason{Kind: providers.KindCheckError, Message: result.Checks[first].Name + ": " + result.Checks[first].Message}
		if status == manifest.Failed {
			reason.Kind = providers.KindCheck
		}
		for i, c := range result.Checks {
			if c.Status == manifest.Skipped && status != manifest.Skipped {
				result.Checks[i].Message = notAsked
			}
		}
		conclude(result, reason)
		return
	}
	conclude(result, nil)
}

// awaited returns the place of the check whose judge is to be asked next, or -1.
func awaited(result *manifest.Result) int {
	return slices.IndexFunc(result.Checks, func(c manifest.Check) bool { return c.Message == manifest.NotYetJudged })
}

// toBeJudged returns the place of the check that a judge's step is about, or -1.
func toBeJudged(result *manifest.Result) int {
	return slices.IndexFunc(result.Checks, func(c manifest.Check) bool { return c.Status != manifest.Passed })
}

// judge asks the next judge, or the last one again. It is shown the answer as it is stored, with no secret in it.
func (b *bench) judge(ctx context.Context, trial suite.Trial, result manifest.Result, heard func()) (*manifest.Result, scheduler.Outcome) {
	result.Checks = slices.Clone(result.Checks)
	place := toBeJudged(&result)
	for i, c := range result.Checks {
		if c.Status != manifest.Passed {
			result.Checks[i].Status, result.Checks[i].Message = manifest.Skipped, manifest.NotYetJudged
		}
	}
	c := trial.Checks[place]
	judge, request := b.byArm[armKey{provider: c.Provider}], trial.JudgeOf(c).Request
	request.ID, request.Prompt = trial.ID, c.JudgePrompt(&result)

	var answer providers.Result
	space, err := b.open(ctx, task{}, judge.lane, !judge.inProcess)
	if space != nil {
		defer space.Close()
	}
	if err == nil {
		answer, err = judge.call(ctx, request, space, func(providers.Event) {}, heard)
	}
	outcome := outcomeOf(answer, err)
	if result.Checks[place] = c.Judged(answer.JSON); err != nil {
		result.Checks[place] = c.Verdict(manifest.Errored, fmt.Sprintf("the judge gave no verdict: %s: %s", outcome.Kind, outcome.Message))
	}
	if outcome.Kind.AgentsFault() { // the judge's, and not the agent's
		outcome.Kind = providers.KindCheckError
	}
	result.Checks[place].Model, result.Checks[place].Usage = answer.Model, answer.Usage
	result.JudgeCostUSD = providers.Sum(result.JudgeCostUSD, answer.CostUSD)
	concludeFromChecks(&result)
	b.keep(trial, nil, &result)
	return &result, b.finish(&result, outcome)
}
