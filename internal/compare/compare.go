// Package compare pairs the cases of two runs, two providers or two jobs.
package compare

import (
	"cmp"
	"errors"
	"fmt"
	"hash/maphash"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/internal/spell"
	"github.com/agentbatch/agentbatch/internal/stats"
)

// Side is a run, narrowed to one job or one provider if those are set.
type Side struct {
	Run string `json:"run"`
	// RunID is set in a comparison.
	RunID    string `json:"run_id"`
	Job      string `json:"job,omitempty"`
	Provider string `json:"provider,omitempty"`
}

// Comparison is the second side against the first.
type Comparison struct {
	First  Side `json:"first"`
	Second Side `json:"second"`
	// Groups has an entry for each job and provider that the sides share, and then one for all of a provider's jobs.
	Groups []*Group `json:"groups"`
	// Unpaired counts the cases that only one side has measured.
	Unpaired [2]int `json:"unpaired"`
}

// Group is the paired cases of one job on one provider. It has no Job or no Provider where the sides differ in that.
type Group struct {
	Job      string `json:"job,omitempty"`
	Provider string `json:"provider,omitempty"`
	// AllJobs marks the sum over a provider's jobs.
	AllJobs bool `json:"all_jobs,omitempty"`

	Cases      int        `json:"cases"`
	Rates      [2]float64 `json:"pass_rates"`
	Errors     [2]int     `json:"errors"`
	Difference float64    `json:"difference"`
	CI95       [2]float64 `json:"ci95"`
	// WithinNoise says that the interval holds 0.
	WithinNoise bool `json:"within_noise"`
	// Flipped are the cases whose rates differ, the largest drop first.
	Flipped []Flip   `json:"flipped"`
	Changes []string `json:"changes"`

	pairs []stats.Pair
}

// Flip is a case that went differently.
type Flip struct {
	Case   string      `json:"case"`
	First  stats.Tally `json:"first"`
	Second stats.Tally `json:"second"`
}

type key struct{ job, provider string }

// arm is what one side has of one job on one provider.
type arm struct {
	job, provider string
	cases         map[string]*measured
	models        map[string]bool
	errors        int
}

type measured struct {
	stats.Tally
	// These are hashes. checks is 0 where none was made.
	prompt, checks, source uint64
}

type side struct {
	*manifest.Overview
	arms  map[key]*arm
	order []key
}

var seed = maphash.MakeSeed()

func read(s Side) (*side, error) {
	all := &side{arms: map[key]*arm{}}
	jobs, labels := map[string]bool{}, map[string]bool{}
	var err error
	all.Overview, err = each(s.Run, func(r *manifest.Result) {
		jobs[r.Job], labels[r.Provider] = true, true
		if cmp.Or(s.Job, r.Job) != r.Job || cmp.Or(s.Provider, r.Provider) != r.Provider {
			return
		}
		k := key{strings.TrimPrefix(r.Job, s.Job), strings.TrimPrefix(r.Provider, s.Provider)}
		if all.arms[k] == nil {
			all.arms[k], all.order = &arm{job: r.Job, provider: r.Provider, cases: map[string]*measured{}, models: map[string]bool{}}, append(all.order, k)
		}
		all.arms[k].add(r)
	})
	switch {
	case err != nil:
		return nil, err
	case s.Job != "" && !jobs[s.Job]:
		return nil, fmt.Errorf("%s: %s", s.Run, spell.Unknown("job", s.Job, slices.Sorted(maps.Keys(jobs))))
	case s.Provider != "" && !labels[s.Provider]:
		return nil, fmt.Errorf("%s: %s", s.Run, spell.Unknown("provider", s.Provider, slices.Sorted(maps.Keys(labels))))
	}
	return all, nil
}

// each reads the journal where there is one, so that a run need not have ended.
func each(run string, visit func(*manifest.Result)) (*manifest.Overview, error) {
	if !manifest.HoldsRun(run) {
		return manifest.Each(run, visit)
	}
	view, err := manifest.Open(run)
	if err != nil {
		return nil, err
	}
	defer view.Close()
	return view.Overview, view.Each(func(r *manifest.Result) error {
		visit(r)
		return nil
	})
}

func (a *arm) add(r *manifest.Result) {
	if a.cases[r.Case] == nil {
		a.cases[r.Case] = &measured{prompt: maphash.String(seed, r.Prompt)}
	}
	c := a.cases[r.Case]
	if c.Tally = r.Status.AddTo(c.Tally); r.Status == manifest.Errored {
		a.errors++
	}
	if len(r.Attempts) > 0 {
		c.source = maphash.String(seed, r.Source)
	}
	if r.Model != nil {
		a.models[*r.Model] = true
	}
	if r.Status == manifest.Passed || len(r.Checks) > 0 {
		c.checks = 1
		for _, check := range r.Checks {
			c.checks += maphash.String(seed, check.Digest)
		}
	}
}

// Of pairs the sides by case id.
func Of(first, second Side) (*Comparison, error) {
	var sides [2]*side
	var reading errgroup.Group
	for i, s := range []Side{first, second} {
		reading.Go(func() (err error) {
			sides[i], err = read(s)
			return err
		})
	}
	if err := reading.Wait(); err != nil {
		return nil, err
	}

	first.RunID, second.RunID = sides[0].Run.ID, sides[1].Run.ID
	c := &Comparison{First: first, Second: second}
	var sums []*Group
	for _, k := range sides[0].order {
		group := pair(k, sides)
		if group == nil {
			continue
		}
		c.Groups = append(c.Groups, group)
		i := slices.IndexFunc(sums, func(sum *Group) bool { return sum.Provider == k.provider })
		if i < 0 {
			i, sums = len(sums), append(sums, &Group{Provider: k.provider, AllJobs: true, Flipped: []Flip{}, Changes: []string{}})
		}
		sums[i].pairs = append(sums[i].pairs, group.pairs...)
		sums[i].Errors = [2]int{sums[i].Errors[0] + group.Errors[0], sums[i].Errors[1] + group.Errors[1]}
	}
	if len(c.Groups) == 0 {
		return nil, errors.New("the two have measured no case in common; to pair different providers or jobs, name them with --provider a,b or --job a,b")
	}
	c.countUnpaired(sides)
	if len(sums) < len(c.Groups) {
		c.Groups = append(c.Groups, sums...)
	}
	for _, group := range c.Groups {
		group.estimate()
	}
	return c, nil
}

func (c *Comparison) countUnpaired(sides [2]*side) {
	for i, s := range sides {
		for _, a := range s.arms {
			for _, one := range a.cases {
				c.Unpaired[i] += min(one.Trials, 1)
			}
		}
		for _, group := range c.Groups {
			c.Unpaired[i] -= len(group.pairs)
		}
	}
}

func pair(k key, sides [2]*side) *Group {
	a, b := sides[0].arms[k], sides[1].arms[k]
	if b == nil {
		return nil
	}
	group := &Group{Job: k.job, Provider: k.provider, Errors: [2]int{a.errors, b.errors}, Flipped: []Flip{}}
	differing := map[string]int{}
	for _, id := range slices.Sorted(maps.Keys(a.cases)) {
		x, y := a.cases[id], b.cases[id]
		if y == nil || x.Trials == 0 || y.Trials == 0 {
			continue
		}
		if group.pairs = append(group.pairs, stats.Pair{First: x.Tally, Second: y.Tally}); x.Rate() != y.Rate() {
			group.Flipped = append(group.Flipped, Flip{id, x.Tally, y.Tally})
		}
		if x.prompt != y.prompt {
			differing["prompt"]++
		}
		if x.checks != y.checks && x.checks != 0 && y.checks != 0 {
			differing["checks"]++
		}
		if x.source != y.source {
			differing["workspace"]++
		}
	}
	if len(group.pairs) == 0 {
		return nil
	}
	slices.SortStableFunc(group.Flipped, func(f, g Flip) int {
		return cmp.Compare(f.Second.Rate()-f.First.Rate(), g.Second.Rate()-g.First.Rate())
	})
	group.Changes = changes(describe(sides[0], a), describe(sides[1], b), differing)
	return group
}

func (g *Group) estimate() {
	g.Cases = len(g.pairs)
	for _, pair := range g.pairs {
		g.Rates[0], g.Rates[1] = g.Rates[0]+pair.First.Rate(), g.Rates[1]+pair.Second.Rate()
	}
	g.Rates[0], g.Rates[1] = g.Rates[0]/float64(g.Cases), g.Rates[1]/float64(g.Cases)
	g.Difference, g.CI95[0], g.CI95[1] = stats.Difference(g.pairs)
	g.WithinNoise = g.CI95[0] <= 0 && g.CI95[1] >= 0
}
