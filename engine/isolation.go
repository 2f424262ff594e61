package engine

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/agentbatch/agentbatch/engine/suite"
	"github.com/agentbatch/agentbatch/internal/workspace"
	"github.com/agentbatch/agentbatch/providers"
)

// isolationOf adds to a trial's isolation what only the run knows.
func (b *bench) isolationOf(t task) *providers.Isolation {
	trial := t.Trial
	if trial.Request.Isolation == nil {
		return nil
	}
	complete := *trial.Request.Isolation
	complete.Secrets, complete.Hidden = b.secrets, slices.Concat(b.hidden, realPaths(t.source.Dir, t.source.Git))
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

// hiddenFromAgents lists where the expected answers and other runs' results are.
func hiddenFromAgents(s *suite.Suite) []string {
	paths := realPaths(filepath.Dir(runsDir), filepath.Join(s.Dir, filepath.Dir(runsDir)))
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
