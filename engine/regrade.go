package engine

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/rs/zerolog"

	"github.com/agentbatch/agentbatch/engine/check"
	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/engine/suite"
	"github.com/agentbatch/agentbatch/internal/scheduler"
	"github.com/agentbatch/agentbatch/internal/workspace"
	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/schema"
)

const keptVerdict = "a secret was masked in what is stored, so the verdict of the first grading stands"

// regrade applies the trial's schema and checks to a stored answer.
func (b *bench) regrade(ctx context.Context, t task, result *manifest.Result) (*manifest.Result, scheduler.Outcome) {
	trial := t.Trial
	result.Vars = trial.Vars
	if result.Masked {
		if !slices.Contains(result.Warnings, keptVerdict) {
			result.Warnings = append(result.Warnings, keptVerdict)
		}
		zerolog.Ctx(ctx).Warn().Str("trial", result.ID).Msg(keptVerdict)
		return result, b.finish(result, scheduler.Outcome{})
	}

	earlier, hadFailed := result.Checks, result.Status == manifest.Failed
	result.Checks, result.JSON = []manifest.Check{}, nil
	if reason := revalidate(trial, result); reason != nil {
		return conclude(result, reason), b.finish(result, scheduler.Outcome{})
	}
	var space *workspace.Workspace
	var unrestored error
	if slices.ContainsFunc(trial.Checks, func(c check.Check) bool { return c.Kind == check.Run }) {
		if space, unrestored = b.restore(ctx, t, result); space != nil {
			defer space.Close()
		}
	}

	apply := b.checker(ctx, t, space, result)
	setVerdicts(result, trial.Checks, func(c check.Check) manifest.Check {
		before, stands := verdictIn(earlier, c)
		if stands && (c.Kind == check.Judge || c.Kind == check.Run && trial.Request.Dir != "") {
			return before // the one was paid for, and the other saw a directory that has since moved on
		}
		if c.Kind != check.Run {
			return apply(c)
		}
		doubt := unrestored
		if doubt == nil {
			now := apply(c)
			if doubt = shortfall(c, result); doubt == nil || now.Status != manifest.Failed || hadFailed && !stands {
				return now
			}
		}
		if stands {
			return before
		}
		return c.Verdict(manifest.Errored, doubt.Error())
	})
	return result, b.finish(result, scheduler.Outcome{})
}

// verdictIn finds a pass or a failure of this very check.
func verdictIn(verdicts []manifest.Check, c check.Check) (manifest.Check, bool) {
	for _, verdict := range verdicts {
		if verdict.Digest == c.Digest && (verdict.Status == manifest.Passed || verdict.Status == manifest.Failed) {
			verdict.Name = c.Verdict("", "").Name
			return verdict, true
		}
	}
	return manifest.Check{}, false
}

var mentionsGit = regexp.MustCompile(`\bgit\b`)

// shortfall says why a check may fail in a restored directory through no fault of the agent.
func shortfall(c check.Check, result *manifest.Result) error {
	switch {
	case len(result.Unpatched) > 0:
		return fmt.Errorf("%s: the check failed without %s, which no patch holds", manifest.NotRestored, result.Unpatched[0])
	case result.Changed != nil && mentionsGit.MatchString(c.Value+" "+strings.Join(c.Argv, " ")):
		return fmt.Errorf("%s: the check failed without the agent's commits, which no patch holds", manifest.NotRestored)
	}
	return nil
}

// restore returns the source that the agent had, set up and patched.
func (b *bench) restore(ctx context.Context, t task, result *manifest.Result) (*workspace.Workspace, error) {
	if t.source.Git != "" {
		t.source.Ref = result.Source
	} else if t.Source != result.Source {
		return nil, fmt.Errorf("%s: its source has changed", manifest.NotRestored)
	}
	space, err := b.open(ctx, t, "", true)
	switch {
	case err != nil, !space.IsPrivate(), result.Changed != nil && len(result.Changed) == 0:
		return space, err
	case result.Patch != "":
	case result.Changed == nil && b.of(t.Trial).inProcess:
		return space, nil
	default:
		return space, fmt.Errorf("%s: the patch was not kept", manifest.NotRestored)
	}
	patch, err := b.store.Open(result.Patch)
	if err == nil {
		defer patch.Close()
		err = space.Apply(ctx, patch)
	}
	if err != nil && ctx.Err() == nil {
		err = fmt.Errorf("%s: %w", manifest.NotRestored, err)
	}
	return space, err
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
