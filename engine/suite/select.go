package suite

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/agentbatch/agentbatch/internal/spell"
)

// Selection narrows a suite. Each list that is not empty keeps what matches any of its names.
type Selection struct {
	Jobs  []string `json:"jobs,omitempty"`
	Cases []string `json:"cases,omitempty"`
	Tags  []string `json:"tags,omitempty"`
	// Limit keeps each job's first cases.
	Limit int `json:"limit,omitempty"`
}

// Scope is the trials that one invocation asks for.
type Scope struct {
	Selection
	Providers []string          `json:"providers,omitempty"`
	Repeat    int               `json:"repeat,omitempty"`
	Vars      map[string]string `json:"vars,omitempty"`
	// Taken are the cases that Limit came to, by job, so that the order of the rows no longer matters.
	Taken map[string][]string `json:"taken,omitempty"`
}

func (s Scope) labels(job *Job) []string {
	labels := s.Providers
	if len(labels) == 0 {
		for _, label := range job.written {
			labels = append(labels, label.text)
		}
	}
	return labels
}

// apply notes in each job and arm what the scope takes in, and reports whether that is anything.
func (s *Scope) apply(all []*Job, jobs, tags, cases *filter) (some bool) {
	for _, job := range all {
		taken, count := s.casesOf(job, cases)
		job.inScope = append(job.inScope, taken)
		wanted := jobs.keeps(job.ID) && count > 0
		for _, arm := range job.Arms {
			repeats := 0
			if arm.selected = tags.keeps(arm.settings.tags...) && wanted; arm.selected && slices.Contains(s.labels(job), arm.Label) {
				repeats, some = cmp.Or(s.Repeat, arm.settings.repeat), true
			}
			arm.reach = append(arm.reach, repeats)
			arm.Repeat = slices.Max(arm.reach)
		}
	}
	return some
}

// casesOf says which of a job's cases the scope takes in, or nil for all, and how many those are.
func (s *Scope) casesOf(job *Job, cases *filter) (taken []bool, count int) {
	if len(s.Cases) == 0 && s.Limit == 0 {
		return nil, len(job.cases)
	}
	ids, fixed := s.Taken[job.ID]
	if fixed {
		cases, ids = newFilter(slices.Concat(ids, []string{""})), nil // never an empty list, which would keep all
	}
	taken = make([]bool, len(job.cases))
	for i, row := range job.cases {
		if taken[i] = cases.keeps(row.id) && (s.Limit == 0 || count < s.Limit); taken[i] {
			count++
			ids = append(ids, row.id)
		}
	}
	if s.Limit > 0 && !fixed {
		s.Taken = merged(s.Taken, map[string][]string{job.ID: ids})
	}
	return taken, count
}

// prune drops the arms and the cases that no scope takes in.
func (j *Job) prune() {
	j.Arms = slices.DeleteFunc(j.Arms, func(arm *Arm) bool { return arm.Repeat == 0 })
	if slices.ContainsFunc(j.inScope, func(taken []bool) bool { return taken == nil }) {
		return
	}
	var kept []testCase
	inScope := make([][]bool, len(j.inScope))
	for i, row := range j.cases {
		if slices.ContainsFunc(j.inScope, func(taken []bool) bool { return taken[i] }) {
			kept = append(kept, row)
			for scope, taken := range j.inScope {
				inScope[scope] = append(inScope[scope], taken[i])
			}
		}
	}
	j.cases, j.inScope = kept, inScope
}

// choose applies the scopes. A name in this invocation's that matches nothing is a fault.
func (l *loader) choose() {
	before, some := len(l.faults), false
	var jobs, tags, cases *filter
	for i := range l.suite.Scopes {
		scope := &l.suite.Scopes[i]
		jobs, tags, cases = newFilter(scope.Jobs), newFilter(scope.Tags), newFilter(scope.Cases)
		some = scope.apply(l.suite.Jobs, jobs, tags, cases)
	}
	for _, arm := range l.suite.Arms() { // what the run already has is chosen too, unless a flag leaves it out
		if arm.selected && (len(l.asked.Providers) == 0 || slices.Contains(l.asked.Providers, arm.Label)) {
			arm.chosenRepeats = cmp.Or(l.asked.Repeat, arm.Repeat)
		}
	}
	scopes := l.suite.Scopes
	own := scopes[len(scopes)-1]
	if slices.ContainsFunc(scopes[:len(scopes)-1], func(s Scope) bool { return reflect.DeepEqual(s, own) }) {
		l.suite.Scopes = scopes[:len(scopes)-1]
	}
	l.suite.Jobs = slices.DeleteFunc(l.suite.Jobs, func(job *Job) bool {
		job.prune()
		return len(job.Arms) == 0
	})

	for kind, f := range map[string]*filter{"job": jobs, "tag": tags, "case": cases} {
		for name, matched := range f.wanted {
			if !matched {
				l.fault(flag("--"+kind), "%s", spell.Unknown(kind, name, sortedKeys(f.others)))
			}
		}
	}
	if !some && len(l.faults) == before {
		l.fault(flag(l.suite.Path), "no trial matches all of --job, --tag and --case")
	}
}

type filter struct {
	wanted map[string]bool // true once matched
	others map[string]bool
}

func newFilter(names []string) *filter {
	f := &filter{wanted: map[string]bool{}, others: map[string]bool{}}
	for _, name := range names {
		f.wanted[name] = false
	}
	return f
}

func (f *filter) keeps(names ...string) bool {
	if len(f.wanted) == 0 {
		return true
	}
	kept := false
	for _, name := range names {
		if _, wanted := f.wanted[name]; wanted {
			f.wanted[name], kept = true, true
		} else {
			f.others[name] = true
		}
	}
	return kept
}
