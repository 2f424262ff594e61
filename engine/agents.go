package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/agentbatch/agentbatch/engine/suite"
	"github.com/agentbatch/agentbatch/internal/isolation"
	"github.com/agentbatch/agentbatch/internal/secret"
	"github.com/agentbatch/agentbatch/providers"
)

type armKey struct{ job, provider string }

// agents are a suite's providers, bound to this machine.
type agents struct {
	byArm   map[armKey]*boundArm
	secrets []string
	masker  secret.Masker
}

func (a *agents) of(arm *suite.Arm) *boundArm { return a.byArm[armKey{arm.Job.ID, arm.Label}] }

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
	lane string
	// problem is why the arm cannot run here.
	problem error
}

// bind probes each distinct agent once, plans each arm, and reports all that cannot run here.
func bind(ctx context.Context, s *suite.Suite, environ []string, judgesOnly bool) (*agents, error) {
	arms := append(s.Arms(), s.Judges...)
	needed := func(arm *suite.Arm) bool { return arm.Chosen() && (!judgesOnly || arm.Len() == 0) }
	all, resolver := &agents{byArm: map[armKey]*boundArm{}}, suite.Resolver{Environ: environ}
	byKey := map[string]*probed{}
	var probes errgroup.Group
	probes.SetLimit(2 * runtime.GOMAXPROCS(0))
	for _, arm := range arms {
		isolated, key := probingIsolation(s, arm)
		if key += arm.Agent.Key(); byKey[key] == nil {
			agent, setup := &probed{}, resolver.Setup(arm.Agent)
			byKey[key], setup.Launcher, setup.Isolation, agent.env = agent, isolation.Launcher{}, isolated, setup.Env
			probes.Go(func() error {
				agent.failure = agent.probe(ctx, arm.Provider, setup)
				return nil
			})
		}
		all.byArm[armKey{arm.Job.ID, arm.Label}] = &boundArm{
			probed: byKey[key], prices: arm.Prices, inProcess: arm.Provider.Capabilities().InProcess,
			servers: resolver.Servers(arm.Request.MCPServers),
		}
		if arm.Provider.Capabilities().ReusesDirectories(arm.Request) {
			all.of(arm).lane = arm.Job.ID + "/" + arm.Label
		}
	}
	_ = probes.Wait()

	all.secrets = slices.Concat(resolver.Secrets, secret.InEnvironment(environ))
	for _, arm := range arms {
		bound := all.of(arm)
		all.secrets = append(all.secrets, bound.check(s, arm)...)
		bound.problem = cmp.Or(checkImages(ctx, arm, bound.env), bound.problem)
	}
	all.masker = secret.NewMasker(all.secrets)

	var problems []error
	said := map[string]bool{}
	for _, arm := range arms {
		if bound := all.of(arm); bound.problem != nil && needed(arm) {
			message := all.masker.Text(fmt.Sprintf("provider %s: %v", arm.Label, bound.problem))
			if bound.problem = errors.New(message); !said[message] {
				said[message], problems = true, append(problems, bound.problem)
			}
		}
	}
	return all, errors.Join(problems...)
}

// check plans the arm's first trial, and returns the secrets that its CLI holds.
func (b *boundArm) check(s *suite.Suite, arm *suite.Arm) []string {
	if b.problem = b.failure; b.Client == nil || b.Capabilities.InProcess {
		return nil
	}
	request := arm.Request
	if arm.Len() > 0 {
		request = s.Trial(arm.Ordinal(0, 0)).Request
	}
	plan, _, err := b.Plan(request)
	if _, ofOneTrial := errors.AsType[*providers.Error](err); !ofOneTrial {
		b.problem = cmp.Or(b.problem, err)
	}
	// The CLI's own configuration may have added keys.
	return append(secret.InEnvironment(plan.Command.Env.Pairs()), b.Installation.Secrets...)
}
