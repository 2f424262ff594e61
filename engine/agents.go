package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/engine/suite"
	"github.com/agentbatch/agentbatch/internal/isolation"
	"github.com/agentbatch/agentbatch/internal/secret"
	"github.com/agentbatch/agentbatch/providers"
)

// armKey has no job for a judge.
type armKey struct{ job, provider string }

func keyOf(arm *suite.Arm) armKey { return armKey{arm.Job.ID, arm.Label} }

func keyOfTrial(trial suite.Trial) armKey { return armKey{trial.Job, trial.Provider} }

// role is what an arm needs of a machine.
type role struct {
	provider providers.Provider
	// sample is its first trial.
	sample suite.Trial
	prices suite.Prices
	images []string
}

// rolesOf returns those of a suite's arms, and then those of its judges.
func rolesOf(s *suite.Suite) (roles []role) {
	for _, arm := range append(s.Arms(), s.Judges...) {
		sample := suite.Trial{Provider: arm.Label, Agent: arm.Agent, Request: arm.Request}
		if arm.Len() > 0 {
			sample = s.Trial(arm.Ordinal(0, 0))
		}
		roles = append(roles, role{arm.Provider, sample, arm.Prices, slices.Compact(slices.Sorted(arm.Images()))})
	}
	return roles
}

// agents are a run's providers, bound to this machine.
type agents struct {
	byArm   map[armKey]*boundArm
	secrets []string
	masker  secret.Masker
}

func (a *agents) of(trial suite.Trial) *boundArm { return a.byArm[keyOfTrial(trial)] }

// close ends the processes that trials have shared.
func (a *agents) close() {
	var closing sync.WaitGroup
	for _, arm := range a.byArm {
		if arm.Client != nil && arm.Capabilities.Sharing != nil {
			closing.Go(arm.Close)
		}
	}
	closing.Wait()
}

// probed is a client that arms with the same set-up share. It is nil if it could not even be made.
type probed struct {
	*providers.Client
	failure error
	// env is the job's environment, before the CLI's adapter has changed it.
	env providers.Env
}

func (p *probed) probe(ctx context.Context, provider providers.Provider, setup providers.Setup) (err error) {
	if p.Client, err = providers.NewClient(provider, setup); err == nil && setup.Isolation != nil {
		err = isolation.Check(ctx, setup.Isolation, setup.Env)
	}
	if err != nil {
		return err
	}
	return p.Probe(ctx)
}

type boundArm struct {
	*probed
	servers   map[string]providers.MCPServer
	inProcess bool
	prices    suite.Prices
	// lane is set where its trials should follow each other in the same directories.
	lane    string
	program manifest.Program
	// problem is why the arm cannot run here.
	problem error
}

// bind probes each distinct agent once, and plans each arm. inherited says what an agent gets of environ besides the values that it names.
func bind(ctx context.Context, roles []role, environ []string, inherited func(providers.Provider) []string) *agents {
	all, resolver := &agents{byArm: map[armKey]*boundArm{}}, suite.Resolver{Environ: environ}
	bySetup := map[string]*probed{}
	var probes errgroup.Group
	probes.SetLimit(2 * runtime.GOMAXPROCS(0))
	for _, role := range roles {
		trial, can := role.sample, role.provider.Capabilities()
		isolated, _ := json.Marshal(trial.Request.Isolation) // plain data
		key := trial.Agent.Key() + string(isolated)
		if bySetup[key] == nil {
			agent, setup := &probed{}, resolver.Setup(trial.Agent)
			setup.Launcher, setup.Isolation, setup.Env.Inherited = isolation.Launcher{}, trial.Request.Isolation, inherited(role.provider)
			bySetup[key], agent.env = agent, setup.Env
			probes.Go(func() error {
				agent.failure = agent.probe(ctx, role.provider, setup)
				return nil
			})
		}
		arm := &boundArm{probed: bySetup[key], prices: role.prices, inProcess: can.InProcess, servers: resolver.Servers(trial.Request.MCPServers)}
		if all.byArm[keyOfTrial(trial)] = arm; can.ReusesDirectories(trial.Request) {
			arm.lane = trial.Job + "/" + trial.Provider
		}
	}
	_ = probes.Wait()

	all.secrets = slices.Concat(resolver.Secrets, secret.InEnvironment(environ))
	for _, role := range roles {
		all.secrets = append(all.secrets, all.of(role.sample).check(ctx, role)...)
	}
	all.masker = secret.NewMasker(all.secrets)
	for _, arm := range all.byArm {
		if arm.problem != nil {
			arm.problem = errors.New(all.masker.Text(arm.problem.Error()))
		}
	}
	return all
}

// check plans the arm's first trial, and returns the secrets that its CLI holds.
func (b *boundArm) check(ctx context.Context, role role) []string {
	installed := cmp.Or(b.Client, &providers.Client{}).Installation
	b.program = manifest.Program{
		Use: role.sample.Agent.Use, Executable: manifest.Known(installed.Executable), Version: manifest.Known(installed.Version), Billing: manifest.Known(string(installed.Billing)),
	}
	if b.problem = b.failure; len(role.images) > 0 {
		b.problem = cmp.Or(isolation.CheckImages(ctx, role.sample.Request.Isolation, b.env, role.images), b.problem)
	}
	if b.Client == nil || b.Capabilities.InProcess {
		return nil
	}
	plan, _, err := b.Plan(role.sample.Request)
	if _, ofOneTrial := errors.AsType[*providers.Error](err); !ofOneTrial {
		b.problem = cmp.Or(b.problem, err)
	}
	// The CLI's own configuration may have added keys.
	return append(secret.InEnvironment(plan.Command.Env.Pairs()), installed.Secrets...)
}

// problemOf says why an arm cannot run, if it cannot.
func (a *agents) problemOf(arm *suite.Arm) error {
	if problem := a.byArm[keyOf(arm)].problem; problem != nil {
		return fmt.Errorf("provider %s: %w", arm.Label, problem)
	}
	return nil
}

// problems has each once, of the arms that are needed.
func (a *agents) problems(s *suite.Suite, judgesOnly bool) error {
	var all []error
	said := map[string]bool{}
	for _, arm := range append(s.Arms(), s.Judges...) {
		if problem := a.problemOf(arm); problem != nil && arm.Chosen() && (!judgesOnly || arm.Len() == 0) && !said[problem.Error()] {
			said[problem.Error()], all = true, append(all, problem)
		}
	}
	return errors.Join(all...)
}
