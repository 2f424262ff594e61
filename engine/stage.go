package engine

import (
	"context"
	"crypto/sha256"
	"fmt"

	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/engine/suite"
	"github.com/agentbatch/agentbatch/internal/fleet"
	"github.com/agentbatch/agentbatch/internal/workspace"
	"github.com/agentbatch/agentbatch/providers"
)

// stage is a suite that has been set up: its providers are found, here or on workers, and its workspaces pinned.
type stage struct {
	*bench
	suite *suite.Suite
	pins  map[workspace.Source]pinned
	// submission is set for a run on workers.
	submission *submission
}

type pinned struct {
	source workspace.Source
	digest string
}

// cast finds the providers. The error is for workers that cannot be asked; each arm has its own problem.
func cast(ctx context.Context, s *suite.Suite, options Options) (_ *stage, err error) {
	environ := options.environ()
	st := &stage{suite: s, pins: map[workspace.Source]pinned{}, bench: &bench{
		Options: options, root: workspace.Root{Environ: environ, Hidden: s.Hidden, SuiteDir: s.Dir},
		arms: len(s.Arms()), judges: len(s.Judges), hidden: hiddenFromAgents(s),
	}}
	if options.Fleet != nil {
		err = st.survey(ctx)
	} else {
		st.agents = bind(ctx, rolesOf(s), environ, func(providers.Provider) []string { return environ })
	}
	return st, err
}

func newStage(ctx context.Context, s *suite.Suite, options Options) (*stage, error) {
	st, err := cast(ctx, s, options)
	if err == nil {
		err = st.problems(s, options.Regrade)
	}
	for _, arm := range s.Arms() {
		if err == nil {
			err = st.pin(ctx, arm)
		}
	}
	if err != nil {
		return nil, &SetupError{err}
	}
	return st, nil
}

func sourceOf(w suite.Workspace) workspace.Source {
	return workspace.Source{Dir: w.Dir, Git: w.Git, Ref: w.Ref}
}

// pin checks the arm's workspaces before anything is spent, and fixes each ref to a commit.
func (s *stage) pin(ctx context.Context, arm *suite.Arm) error {
	for w := range s.suite.Workspaces(arm) {
		if _, known := s.pins[sourceOf(w)]; known {
			continue
		}
		source, digest, err := s.root.Pin(ctx, sourceOf(w))
		if err != nil {
			return fmt.Errorf("job %s: %s", arm.Job.ID, s.masker.Text(err.Error()))
		}
		s.pins[sourceOf(w)] = pinned{source, digest}
	}
	return nil
}

// task returns a trial whose digest also covers the content of its workspace.
func (s *stage) task(ordinal int) task {
	trial := s.suite.Trial(ordinal)
	pin := s.pins[sourceOf(trial.Workspace)]
	if pin.digest != "" {
		trial.Digest = digestOf(trial.Digest + pin.digest)
	}
	return task{fleet.Task{Trial: trial, Source: pin.digest, Digests: manifest.Digests{Answer: trial.Digest, Grade: trial.GradeDigest}}, pin.source}
}

func digestOf(text string) string { return fmt.Sprintf("%.16x", sha256.Sum256([]byte(text))) }
