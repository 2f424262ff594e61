package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/internal/reaper"
	"github.com/agentbatch/agentbatch/providers"
)

const (
	modulePath = "github.com/agentbatch/agentbatch"
	// maxAnnounced is how many arms the opening lines name, above the debug level.
	maxAnnounced = 20
)

// Version returns the version of agentbatch that this program was built with.
func Version() string {
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, module := range append(build.Deps, &build.Main) {
			if module.Path == modulePath && module.Version != "" {
				return module.Version
			}
		}
	}
	return "(devel)"
}

// begin records what this invocation sets out to do, and which earlier results stand.
func (r *run) begin(ctx context.Context, baseline *baseline) error {
	plan, earlier := r.plan(ctx), r.past.history.Plan
	if earlier != nil {
		if was := r.past.Shard; was != r.suite.Shard {
			return fmt.Errorf("%s holds %s, and not %s", r.past.Dir(), was, r.suite.Shard)
		}
		if r.Regrade && !r.past.history.Ended {
			return fmt.Errorf("%s was cut short; finish it with run --resume, which also applies today's checks", r.past.Dir())
		} else if r.Regrade {
			plan.Run.Providers = maps.Clone(earlier.Run.Providers)
		}
		if err := continuePlan(ctx, &plan, earlier); err != nil {
			return fmt.Errorf("%s %w", r.past.Dir(), err)
		}
		if r.Regrade { // the answers are as they were
			keepOrigins(&plan, earlier)
			if err := r.refuseOrphans(); err != nil {
				return err
			}
		}
		if !r.past.history.Ended {
			reaper.Mark(earlier.Owner).EndAll(orphanGrace)
		}
	}
	cmp.Or(baseline, baselineOf(earlier)).applyTo(ctx, &plan, r.suite.Arms())
	settled := settlement{toRun: r.suite.Len()}
	if r.Resume != nil || plan.Run.Shard != nil {
		settled = r.settle(plan.Arms)
		plan.Run.OutOfDate = settled.outOfDate
	}
	if plan.Run.Shard != nil {
		plan.Run.Shard.Of = settled.whole
	}
	if r.Regrade {
		plan.Scopes, plan.Run.OutOfDate = earlier.Scopes, earlier.Run.OutOfDate
	}
	if err := r.past.journal.Begin(plan, settled.kept); err != nil {
		return err
	}
	r.announce(ctx, settled)
	for _, ordinal := range settled.leftOut {
		if err := r.skip(ordinal, manifest.Reason{Kind: providers.KindCancelled, Message: "it has not run yet, and the filters leave it out"}); err != nil {
			return err
		}
	}
	if r.submission != nil {
		if err := r.submit(ctx, plan.Run); err != nil {
			return err
		}
	}
	if r.OnBegin != nil {
		r.OnBegin(r.past.Dir(), settled.toRun+settled.toRegrade)
	}
	return nil
}

func (r *run) plan(ctx context.Context) manifest.Plan {
	s, now := r.suite, time.Now().UTC()
	plan := manifest.Plan{Ordinals: s.Len(), Owner: uint64(reaper.Owner()), Run: manifest.Run{
		ID: runID(s, now), Suite: s.Name, Description: s.Description, StartedAt: now, Invocations: 1,
		Version: Version(), File: s.File(), GitCommit: gitCommit(ctx, s.Dir),
		Concurrency: s.Concurrency, Providers: map[string]manifest.Program{}, Inputs: s.Inputs,
	}}
	if filepath.Dir(r.past.Dir()) == runsDir {
		plan.Run.ID = filepath.Base(r.past.Dir())
	}
	if s.Shard.Count > 0 {
		plan.Run.Shard = &manifest.Shard{Index: s.Shard.Index, Count: s.Shard.Count}
	}
	scopes, _ := json.Marshal(s.Scopes) // plain data
	plan.Scopes = maskJSON(r.masker, scopes)
	for _, arm := range s.Arms() {
		plan.Run.Providers[arm.Label] = r.byArm[keyOf(arm)].program.Beside(plan.Run.Providers[arm.Label])
		plan.Arms = append(plan.Arms, manifest.Arm{
			Job: arm.Job.ID, Provider: arm.Label, Account: arm.Account, Trials: arm.Len(), Policy: arm.Request.Policy, Graded: arm.Graded(),
			Gate: manifest.Gate{PassRate: arm.Gate.PassRate, MaxErrors: arm.Gate.MaxErrors}, Settings: arm.Settings,
		})
	}
	return plan
}

// continuePlan carries over what a run keeps through its invocations, and reports the CLIs that have changed.
func continuePlan(ctx context.Context, plan, earlier *manifest.Plan) error {
	jobs := map[string]bool{}
	for _, arm := range earlier.Arms {
		jobs[arm.Job] = true
	}
	if !slices.ContainsFunc(plan.Arms, func(arm manifest.Arm) bool { return jobs[arm.Job] }) {
		return fmt.Errorf("holds a run of suite %q, which has no job in common with this one", earlier.Run.Suite)
	}
	plan.Run.ID, plan.Run.StartedAt, plan.Run.Invocations = earlier.Run.ID, earlier.Run.StartedAt, earlier.Run.Invocations+1
	for label, now := range plan.Run.Providers {
		before := earlier.Run.Providers[label]
		if now = now.Beside(before); before.Version != nil && *before.Version != *now.Version {
			zerolog.Ctx(ctx).Warn().Str("provider", label).Str("was", *before.Version).Str("is", *now.Version).
				Msg("the CLI's version has changed; the results so far are kept")
		}
		plan.Run.Providers[label] = now
	}
	return nil
}

// keepOrigins leaves the record of how the answers were made, in a run that is only graded again.
func keepOrigins(plan, earlier *manifest.Plan) {
	before := map[armKey]manifest.Arm{}
	for _, arm := range earlier.Arms {
		before[armKey{arm.Job, arm.Provider}] = arm
	}
	for i, arm := range plan.Arms {
		if was, known := before[armKey{arm.Job, arm.Provider}]; known {
			plan.Arms[i].Policy, plan.Arms[i].Settings = was.Policy, was.Settings
		}
	}
}

func gitCommit(ctx context.Context, dir string) *string {
	commit, err := exec.CommandContext(ctx, "git", "-C", dir, "rev-parse", "--verify", "--quiet", "HEAD").Output()
	if err != nil {
		return nil
	}
	return manifest.Known(strings.TrimSpace(string(commit)))
}

// announce says what each agent may do, and where.
func (r *run) announce(ctx context.Context, settled settlement) {
	log, s := zerolog.Ctx(ctx), r.suite
	opening := log.Info().Str("suite", s.Name).Int("trials", settled.toRun).Int("concurrency", s.Concurrency).Str("out", r.past.Dir())
	if s.Shard.Count > 0 {
		opening.Str("shard", fmt.Sprint(s.Shard.Index, "/", s.Shard.Count))
	}
	if r.past.history.Plan == nil {
		opening.Msg("starting")
	} else {
		opening.Int("kept", len(settled.kept)).Int("changed", settled.changed).Int("regraded", settled.toRegrade).Msg("resuming")
	}
	if settled.outOfDate > 0 {
		log.Warn().Int("trials", settled.outOfDate).Msg("the filters leave out trials that have changed, so their old results stand")
	}
	if settled.unanswered > 0 {
		log.Warn().Int("trials", settled.unanswered).Msg("the job file has new trials, with no answer to grade; run --resume runs them")
	}
	for _, account := range r.schedule.Accounts {
		if !account.PausedUntil.IsZero() && settled.toRun > 0 {
			logPause(ctx, r.past.history.Pauses[account.Name])
		}
	}
	for i, arm := range s.Arms() {
		level := zerolog.InfoLevel
		if i >= maxAnnounced || r.Regrade {
			level = zerolog.DebugLevel
		}
		line := log.WithLevel(level)
		if billing := r.byArm[keyOf(arm)].program.Billing; billing != nil {
			line.Str("billing", *billing)
		}
		if isolation := arm.Request.Isolation; isolation != nil {
			line.Str("isolation", string(isolation.Type))
		}
		line.Str("job", arm.Job.ID).Str("provider", arm.Label).Int("trials", arm.Len()).
			Str("policy", string(arm.Request.Policy)).Str("directory", arm.Place()).Msg("planned")
	}
}
