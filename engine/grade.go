package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rs/zerolog"

	"github.com/agentbatch/agentbatch/engine/check"
	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/engine/suite"
	"github.com/agentbatch/agentbatch/internal/scheduler"
	"github.com/agentbatch/agentbatch/internal/workspace"
	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/schema"
)

const (
	notAsked    = "not asked, because another check did not pass"
	keptVerdict = "a secret was masked in what is stored, so the verdict of the first grading stands"
)

// grade makes the checks that need no judge. A judge's earlier verdict on the same check stands, since it was paid for.
func (b *bench) grade(ctx context.Context, trial suite.Trial, space *workspace.Workspace, result *manifest.Result, earlier []manifest.Check) {
	subject := check.Subject{Result: result}
	var unready error
	if space != nil && slices.ContainsFunc(trial.Checks, looksAtFiles) {
		subject.Dir = space.Dir
		subject.Env, unready = b.commandEnv(trial, space)
	}
	verdicts := make([]manifest.Check, len(trial.Checks))
	for i, c := range trial.Checks {
		judged := slices.IndexFunc(earlier, func(v manifest.Check) bool {
			return v.Digest == c.Digest && (v.Status == manifest.Passed || v.Status == manifest.Failed)
		})
		switch {
		case c.Kind == check.Judge && judged >= 0:
			verdicts[i] = earlier[judged]
			verdicts[i].Name = c.Verdict("", "").Name
		case c.Kind == check.Judge:
			verdicts[i] = c.Verdict(manifest.Skipped, manifest.NotYetJudged)
		case c.Kind == check.Run && unready != nil:
			verdicts[i] = c.Verdict(manifest.Errored, unready.Error())
		default:
			verdicts[i] = c.Apply(ctx, subject)
		}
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

// judge asks the next judge, or the last one again. It is shown the answer as it is stored, with no secret in it.
func (b *bench) judge(ctx context.Context, trial suite.Trial, result manifest.Result, heard func()) (*manifest.Result, scheduler.Outcome) {
	result.Checks = slices.Clone(result.Checks)
	place := slices.IndexFunc(result.Checks, func(c manifest.Check) bool { return c.Status != manifest.Passed })
	for i, c := range result.Checks {
		if c.Status != manifest.Passed {
			result.Checks[i].Status, result.Checks[i].Message = manifest.Skipped, manifest.NotYetJudged
		}
	}
	c := trial.Checks[place]
	judge := b.suite.Judge(c.Provider)
	request := judge.JudgeRequest(c.JudgePrompt(&result), trial.Vars)
	request.ID = trial.ID

	var answer providers.Result
	space, err := b.open(ctx, suite.Trial{}, !b.of(judge).inProcess)
	if space != nil {
		defer space.Close()
	}
	if err == nil {
		answer, err = b.of(judge).call(ctx, request, space, func(providers.Event) {}, heard)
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

// regrade applies the trial's schema and checks to a stored answer.
func (b *bench) regrade(ctx context.Context, trial suite.Trial, result *manifest.Result) (*manifest.Result, scheduler.Outcome) {
	result.Vars = trial.Vars
	if result.Masked {
		if !slices.Contains(result.Warnings, keptVerdict) {
			result.Warnings = append(result.Warnings, keptVerdict)
		}
		zerolog.Ctx(ctx).Warn().Str("trial", result.ID).Msg(keptVerdict)
		return result, b.finish(result, scheduler.Outcome{})
	}

	earlier := result.Checks
	result.Checks, result.JSON = []manifest.Check{}, nil
	if reason := revalidate(trial, result); reason != nil {
		return conclude(result, reason), b.finish(result, scheduler.Outcome{})
	}
	var space *workspace.Workspace
	var err error
	if slices.ContainsFunc(trial.Checks, func(c check.Check) bool { return c.Kind == check.Run }) {
		if space, err = b.restore(ctx, trial, result); space != nil {
			defer space.Close()
		}
	}
	if err != nil {
		conclude(result, &manifest.Reason{Kind: providers.KindCheckError, Message: "the workspace could not be restored: " + err.Error()})
	} else {
		b.grade(ctx, trial, space, result, earlier)
	}
	return result, b.finish(result, scheduler.Outcome{})
}

func revalidate(trial suite.Trial, result *manifest.Result) *manifest.Reason {
	if trial.Request.Schema == nil {
		return nil
	}
	var err error
	switch result.JSON, err = trial.Request.Schema.Check(*result.Text); {
	case err == nil:
		return nil
	case errors.Is(err, schema.ErrValidator):
		return &manifest.Reason{Kind: providers.KindCheckError, Message: err.Error()}
	default:
		return &manifest.Reason{Kind: providers.KindSchema, Message: err.Error()}
	}
}
