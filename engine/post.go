package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/agentbatch/agentbatch/engine/check"
	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/engine/suite"
	"github.com/agentbatch/agentbatch/internal/fleet"
	"github.com/agentbatch/agentbatch/internal/reaper"
	"github.com/agentbatch/agentbatch/internal/terminal"
	"github.com/agentbatch/agentbatch/internal/workspace"
	"github.com/agentbatch/agentbatch/providers"
)

// post is a worker's part in one run. It takes nothing that the submitter says on trust.
type post struct {
	host *Worker
	// The worker's lock guards these.
	users, visits int
	idle          *time.Timer

	preparing sync.Mutex
	// bench is nil until it is set up.
	*bench
	mirror   *fleet.Mirror
	roles    map[armKey]role
	verdicts []fleet.Verdict
	orders   *fleet.Orders
}

// setUp does its work once, and again only after a failure.
func (p *post) setUp(ctx context.Context, digest manifest.Digest) error {
	p.preparing.Lock()
	defer p.preparing.Unlock()
	if p.bench != nil {
		return nil
	}
	outline, err := fleet.Get[fleet.Outline](p.host.Store, digest)
	if outline == nil || err != nil {
		return fmt.Errorf("the run's outline: %w", err)
	}
	dir, err := reaper.TempDir()
	if err != nil {
		return err
	}
	p.mirror = &fleet.Mirror{Dir: filepath.Join(dir, "files"), Store: p.host.Store, SuiteDir: outline.SuiteDir}
	suiteDir := p.mirror.Local(outline.SuiteDir)
	if err := os.MkdirAll(suiteDir, 0o700); err != nil {
		return errors.Join(err, reaper.Remove(dir))
	}
	b := &bench{
		Options: Options{Keep: outline.Keep, Environ: p.host.Environ}, arms: len(outline.Arms) - outline.Judges, judges: outline.Judges,
		worker: p.host.Name, store: p.host.Store, runDir: dir, hidden: []string{dir},
		root: workspace.Root{Environ: p.host.Environ, SuiteDir: suiteDir, OpenArchive: func(name string) (io.ReadCloser, error) { return p.host.Store.Open(manifest.Digest(name)) }},
	}
	for _, path := range outline.Hidden {
		b.hidden = append(b.hidden, p.mirror.Local(path))
	}
	b.agents = p.cast(context.WithoutCancel(ctx), outline.Arms) // every later step has what this finds
	p.bench = b
	return nil
}

// cast binds the arms that the worker accepts, and gives its verdict on each.
func (p *post) cast(ctx context.Context, arms []fleet.Arm) *agents {
	p.roles, p.verdicts = map[armKey]role{}, make([]fleet.Verdict, len(arms))
	keys, refusals := make([]armKey, len(arms)), make([]error, len(arms))
	for i, arm := range arms {
		keys[i] = keyOfTrial(arm.Sample.Trial)
		accepted, refusal := p.consider(arm)
		if refusals[i] = refusal; refusal == nil {
			p.roles[keys[i]] = accepted
		}
	}
	bound := bind(ctx, slices.Collect(maps.Values(p.roles)), p.host.Environ, p.host.Inherited)
	for i, key := range keys {
		if refusals[i] == nil {
			arm := bound.byArm[key]
			p.verdicts[i], refusals[i] = fleet.Verdict{Login: p.host.Logins[arm.program.Use], Program: arm.program}, arm.problem
		}
		if refusals[i] != nil {
			p.verdicts[i] = fleet.Verdict{Problem: terminal.Shorten(refusals[i].Error(), fleet.MaxMessage)}
		}
	}
	return bound
}

func (p *post) consider(arm fleet.Arm) (r role, err error) {
	use := arm.Sample.Trial.Agent.Use
	i := slices.IndexFunc(p.host.Providers, func(provider providers.Provider) bool { return provider.Capabilities().Name == use })
	if i < 0 {
		return r, fmt.Errorf("it does not offer %s", use)
	}
	r.provider, r.prices = p.host.Providers[i], arm.Prices
	can := r.provider.Capabilities()
	received, err := p.mirror.Receive(arm.Sample, func(judge string) providers.Capabilities { return onlyFor("", judge, can) })
	if err != nil {
		return r, err
	}
	if r.sample = received.Trial; r.sample.Request.Isolation.Is(providers.Container) {
		r.images = []string{r.sample.Request.Isolation.Image}
	}
	if err := p.host.Terms.Refusal(r.sample, can, p.mirror); err != nil {
		return r, err
	}
	for _, name := range fleet.SecretsOf(r.sample) {
		if _, set := (providers.Env{Inherited: p.host.Environ}).Lookup(name); !set {
			return r, fmt.Errorf("its environment variable %s is not set", name)
		}
	}
	return r, p.mirror.Fetch(arm.Sample)
}

// onlyFor returns the abilities for the one request of a trial that will be made here. The agent's has no label.
func onlyFor(wanted, judge string, can providers.Capabilities) providers.Capabilities {
	if judge != wanted {
		return providers.Capabilities{}
	}
	return can
}

var (
	trialDigest = regexp.MustCompile(`^[0-9a-f]{32}$`)
	errNoSense  = errors.New("the step makes no sense")
)

// accept returns a step's task, if the worker's terms cover it, and the role that is to take it.
func (p *post) accept(step fleet.Step, last *manifest.Result) (t task, r role, err error) {
	order, err := p.order(step)
	if err != nil {
		return t, r, err
	}
	key, judge := keyOfTrial(order.Trial), check.Check{}
	switch {
	case !trialDigest.MatchString(order.Trial.Digest), step.Arm >= p.arms+p.judges && (order.Earlier == nil || order.Earlier.Text == nil):
		return t, r, errNoSense
	case !p.isJudge(step.Arm):
	case last == nil || last.Text == nil || len(last.Checks) != len(order.Trial.Checks) || toBeJudged(last) < 0:
		return t, r, errNoSense
	default:
		judge = order.Trial.Checks[toBeJudged(last)]
		key = armKey{provider: judge.Provider}
	}
	r, accepted := p.roles[key]
	if !accepted || p.byArm[key].problem != nil {
		return t, r, fmt.Errorf("it does not serve %s", key.provider)
	}
	can := r.provider.Capabilities()
	if t.Task, err = p.mirror.Receive(order, func(label string) providers.Capabilities { return onlyFor(judge.Provider, label, can) }); err != nil {
		return t, r, err
	}
	t.Trial.Agent, t.source = r.sample.Agent, workspace.Source{Archive: string(order.Workspace)}
	if p.isJudge(step.Arm) {
		return t, r, p.host.Terms.Refusal(suite.Trial{Agent: r.sample.Agent, Request: t.Trial.JudgeOf(judge).Request}, can, p.mirror)
	}
	if err := p.host.Terms.Refusal(t.Trial, can, p.mirror); err != nil {
		return t, r, err
	}
	return t, r, p.mirror.Fetch(order)
}

func (p *post) order(step fleet.Step) (_ fleet.Order, err error) {
	p.preparing.Lock()
	if p.orders == nil {
		p.orders, err = fleet.OpenOrders(p.host.Store, step.Trials)
	}
	orders := p.orders
	p.preparing.Unlock()
	if err != nil {
		return fleet.Order{}, err
	}
	return orders.Order(step.Ordinal)
}

func (p *post) close(ctx context.Context) {
	if p.bench != nil {
		p.bench.close(ctx)
		_ = reaper.Remove(p.runDir) // or else by the watchdog
	}
}
