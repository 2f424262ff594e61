package engine

import (
	"context"
	"crypto/sha256"
	"fmt"
	"sync"

	"github.com/rs/zerolog"

	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/engine/suite"
	"github.com/agentbatch/agentbatch/internal/workspace"
	"github.com/agentbatch/agentbatch/providers"
)

// bench is all that an attempt needs besides its trial.
type bench struct {
	*agents
	Options
	suite *suite.Suite
	root  workspace.Root
	pins  map[workspace.Source]pinned
	// store is nil, and runDir empty, where nothing is kept.
	store  manifest.Store
	runDir string
	// hidden are the paths that no confined command sees.
	hidden      []string
	earlierRuns sync.Map // func() []string, by directory
	telling     sync.Mutex
}

type pinned struct {
	source workspace.Source
	digest string
}

func unboundBench(s *suite.Suite, options Options) *bench {
	return &bench{Options: options, suite: s, hidden: hiddenFromAgents(s, ""), root: workspace.Root{Environ: options.environ(), Hidden: s.Hidden, SuiteDir: s.Dir}}
}

func newBench(ctx context.Context, s *suite.Suite, options Options) (*bench, error) {
	b := unboundBench(s, options)
	var err error
	if b.agents, err = bind(ctx, s, options.environ(), options.Regrade); err != nil {
		return nil, &SetupError{err}
	}
	for _, arm := range s.Arms() {
		if err := b.pin(ctx, arm); err != nil {
			return nil, &SetupError{err}
		}
	}
	return b, nil
}

func sourceOf(w suite.Workspace) workspace.Source {
	return workspace.Source{Dir: w.Dir, Git: w.Git, Ref: w.Ref}
}

// pin checks the arm's workspaces before anything is spent, and fixes each ref to a commit.
func (b *bench) pin(ctx context.Context, arm *suite.Arm) error {
	for w := range b.suite.Workspaces(arm) {
		if _, known := b.pins[sourceOf(w)]; known {
			continue
		}
		source, digest, err := b.root.Pin(ctx, sourceOf(w))
		if err != nil {
			return fmt.Errorf("job %s: %s", arm.Job.ID, b.masker.Text(err.Error()))
		}
		if b.pins == nil {
			b.pins = map[workspace.Source]pinned{}
		}
		b.pins[sourceOf(w)] = pinned{source, digest}
	}
	return nil
}

// trial returns a trial whose digest also covers the content of its workspace.
func (b *bench) trial(ordinal int) suite.Trial {
	trial := b.suite.Trial(ordinal)
	if content := b.pins[sourceOf(trial.Workspace)].digest; content != "" {
		trial.Digest = digestOf(trial.Digest + content)
	}
	return trial
}

func digestOf(text string) string { return fmt.Sprintf("%.16x", sha256.Sum256([]byte(text))) }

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
