package engine

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/rs/zerolog"

	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/engine/suite"
	"github.com/agentbatch/agentbatch/internal/secret"
	"github.com/agentbatch/agentbatch/internal/stats"
)

// baseline is how each case went in an earlier run.
type baseline struct {
	id, path string
	cases    map[armKey]map[string]stats.Tally
}

// readBaseline keeps the cases that the suite has too. With no run named, there is no baseline.
func readBaseline(options Options, s *suite.Suite, masker secret.Masker) (*baseline, error) {
	run := options.Baseline
	if run == "" {
		return nil, nil
	}
	all := map[armKey]map[string]stats.Tally{}
	overview, err := manifest.Each(run, func(result *manifest.Result) {
		key := armKey{result.Job, result.Provider}
		if all[key] == nil {
			all[key] = map[string]stats.Tally{}
		}
		all[key][result.Case] = result.Status.AddTo(all[key][result.Case])
	})
	if err != nil {
		return nil, fmt.Errorf("the baseline: %w", err)
	}

	if past := options.Resume; past != nil && past.history.Plan != nil && past.history.Plan.Run.StartedAt.Equal(overview.Run.StartedAt) {
		return nil, fmt.Errorf("the baseline %s is this very run, so nothing could drop", run)
	}

	path, _ := filepath.Abs(run)
	shared := &baseline{overview.Run.ID, path, map[armKey]map[string]stats.Tally{}}
	for _, arm := range s.Arms() {
		key, cases := armKey{arm.Job.ID, arm.Label}, map[string]stats.Tally{}
		for id := range arm.Job.CaseIDs {
			if id = masker.Text(id); all[key][id].Trials > 0 {
				cases[id], shared.cases[key] = all[key][id], cases
			}
		}
	}
	if len(shared.cases) == 0 {
		return nil, fmt.Errorf("the baseline %s has measured no case of these jobs on these providers", run)
	}
	return shared, nil
}

// baselineOf returns the baseline that a run has had, if any.
func baselineOf(plan *manifest.Plan) *baseline {
	if plan == nil || plan.Run.Baseline == "" {
		return nil
	}
	b := &baseline{plan.Run.Baseline, plan.Run.BaselinePath, map[armKey]map[string]stats.Tally{}}
	for _, arm := range plan.Arms {
		b.cases[armKey{arm.Job, arm.Provider}] = arm.Baseline
	}
	return b
}

// applyTo leaves the usual gate on an arm that the baseline lacks, which would otherwise have none.
func (b *baseline) applyTo(ctx context.Context, plan *manifest.Plan, arms []*suite.Arm) {
	if b == nil {
		return
	}
	plan.Run.Baseline, plan.Run.BaselinePath = b.id, b.path
	for i, arm := range arms {
		planned := &plan.Arms[i]
		if planned.Baseline = b.cases[armKey{arm.Job.ID, arm.Label}]; len(planned.Baseline) == 0 {
			zerolog.Ctx(ctx).Warn().Str("job", arm.Job.ID).Str("provider", arm.Label).Msg("the baseline has none of its cases, so its usual gate stands")
		} else if !arm.Gate.RateIsSet {
			planned.Gate.PassRate = 0
		}
	}
}
