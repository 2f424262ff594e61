package engine

import (
	"context"
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/agentbatch/agentbatch/engine/suite"
	"github.com/agentbatch/agentbatch/internal/isolation"
	"github.com/agentbatch/agentbatch/internal/workspace"
	"github.com/agentbatch/agentbatch/providers"
)

// isolationOf adds to a trial's isolation what only the run knows.
func (b *bench) isolationOf(trial suite.Trial) *providers.Isolation {
	if trial.Request.Isolation == nil {
		return nil
	}
	complete := *trial.Request.Isolation
	source := b.pins[sourceOf(trial.Workspace)].source
	complete.Secrets, complete.Hidden = b.secrets, slices.Concat(b.hidden, realPaths(source.Dir, source.Git))
	if complete.Confines() {
		complete.Hidden = append(complete.Hidden, b.runsIn(trial.Request.Dir)...)
	}
	for _, mount := range complete.Mounts {
		complete.Hidden = append(complete.Hidden, b.runsIn(mount.Path)...)
	}
	if complete.Name == "" {
		complete.Name = "agentbatch-" + b.masker.Text(trial.ID)
	}
	return &complete
}

// runsIn looks for earlier runs once in each directory that is mounted.
func (b *bench) runsIn(dir string) []string {
	if name, inHome := strings.CutPrefix(dir, "~"); inHome {
		dir = filepath.Join(providers.Env{Inherited: b.environ()}.Home(), name)
	}
	find, _ := b.earlierRuns.LoadOrStore(dir, sync.OnceValue(func() []string { return workspace.RunsIn(realPaths(dir)...) }))
	return find.(func() []string)()
}

// hiddenFromAgents lists where the expected answers and the other trials' results are.
func hiddenFromAgents(s *suite.Suite, runDir string) []string {
	paths := realPaths(runDir, filepath.Dir(runsDir), filepath.Join(s.Dir, filepath.Dir(runsDir)))
	if s.File() != "" {
		paths = append(paths, realPaths(s.Dir)...)
	}
	return slices.AppendSeq(paths, maps.Keys(s.Hidden))
}

// realPaths returns those that exist, absolute and with no link in them.
func realPaths(paths ...string) (existing []string) {
	for _, path := range paths {
		absolute, _ := filepath.Abs(path)
		if resolved, err := filepath.EvalSymlinks(absolute); err == nil && path != "" {
			existing = append(existing, resolved)
		}
	}
	return existing
}

// probingIsolation is the one that an arm's CLI is probed in.
func probingIsolation(s *suite.Suite, arm *suite.Arm) (first *providers.Isolation, key string) {
	if arm.Request.Isolation == nil {
		return nil, ""
	}
	first = s.Trial(arm.Ordinal(0, 0)).Request.Isolation
	text, _ := json.Marshal(first) // plain data
	return first, string(text)
}

// checkImages makes sure that every image of an arm is there, before anything is spent.
func checkImages(ctx context.Context, arm *suite.Arm, env providers.Env) error {
	images := map[string]bool{}
	for image := range arm.Images() {
		images[image] = true
	}
	if len(images) == 0 {
		return nil
	}
	return isolation.CheckImages(ctx, arm.Request.Isolation, env, slices.Sorted(maps.Keys(images)))
}
