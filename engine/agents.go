package engine

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/agentbatch/agentbatch/engine/suite"
	"github.com/agentbatch/agentbatch/internal/process"
	"github.com/agentbatch/agentbatch/internal/secret"
	"github.com/agentbatch/agentbatch/providers"
)

type armKey struct{ job, provider string }

// agents are a suite's providers, bound to this machine.
type agents struct {
	byArm  map[armKey]*boundAgent
	masker secret.Masker
}

func (a *agents) of(arm *suite.Arm) *boundAgent { return a.byArm[armKey{arm.Job.ID, arm.Label}] }

type boundAgent struct {
	providers.Agent
	can          providers.Capabilities
	installation providers.Installation
	secrets      []string
	// problem is why it cannot run here. It may still be able to plan.
	problem error
}

// bind probes each distinct agent once, and reports all that cannot run here.
func bind(ctx context.Context, s *suite.Suite, environ []string) (*agents, error) {
	all := &agents{byArm: map[armKey]*boundAgent{}}
	byKey := map[string]*boundAgent{}
	var distinct []*boundAgent
	var probes errgroup.Group
	probes.SetLimit(2 * runtime.GOMAXPROCS(0))
	for _, arm := range s.Arms() {
		key := arm.Agent.Key()
		if byKey[key] == nil {
			agent := &boundAgent{can: arm.Provider.Capabilities()}
			byKey[key], distinct = agent, append(distinct, agent)
			probes.Go(func() error {
				if err := agent.probe(ctx, arm, environ); err != nil {
					agent.problem = fmt.Errorf("provider %s: %w", arm.Label, err)
				}
				return nil
			})
		}
		all.byArm[armKey{arm.Job.ID, arm.Label}] = byKey[key]
	}
	_ = probes.Wait()

	secrets := secret.InEnvironment(environ)
	for _, agent := range distinct {
		secrets = append(secrets, agent.secrets...)
	}
	all.masker = secret.NewMasker(secrets)

	var problems []error
	for _, agent := range distinct {
		if agent.problem == nil {
			continue
		}
		agent.problem = errors.New(all.masker.Text(agent.problem.Error()))
		if !slices.ContainsFunc(problems, func(known error) bool { return known.Error() == agent.problem.Error() }) {
			problems = append(problems, agent.problem)
		}
	}
	return all, errors.Join(problems...)
}

func (b *boundAgent) probe(ctx context.Context, arm *suite.Arm, environ []string) (err error) {
	var setup providers.Setup
	setup, b.secrets = arm.Agent.Setup(environ)
	setup.Launcher = process.Launcher{}
	if b.Agent, err = arm.Provider.Agent(setup); err != nil {
		return err
	}
	b.installation, err = b.Probe(ctx)
	b.secrets = append(b.secrets, b.installation.Secrets...)
	// The CLI's own configuration may have added keys.
	plan, _, _ := b.sketch(arm.Request)
	b.secrets = append(b.secrets, secret.InEnvironment(plan.Command.Env.Pairs())...)
	return err
}

// sketch plans a request, with stand-ins for the directories that a run would make.
func (b *boundAgent) sketch(request providers.Request) (providers.Plan, providers.Delivery, error) {
	request, delivery, err := b.can.Fit(request)
	if err != nil {
		return providers.Plan{}, delivery, err
	}
	if request.Scratch = filepath.FromSlash("/TMP/scratch"); request.Dir == "" {
		request.Dir = filepath.FromSlash("/TMP/work")
	}
	plan, err := b.Plan(request)
	return plan, delivery, err
}
