package suite

import (
	"slices"

	"github.com/agentbatch/agentbatch/internal/spell"
)

// Selection narrows a suite. Each list that is not empty keeps what matches any of its names.
type Selection struct {
	Jobs, Cases, Tags []string
	// Limit keeps each job's first cases.
	Limit int
}

// choose applies the selection. A name that matches nothing is a fault.
func (l *loader) choose() {
	before := len(l.faults)
	jobs, tags, cases := newFilter(l.Select.Jobs), newFilter(l.Select.Tags), newFilter(l.Select.Cases)
	l.suite.Jobs = slices.DeleteFunc(l.suite.Jobs, func(job *Job) bool {
		job.Arms = slices.DeleteFunc(job.Arms, func(arm *Arm) bool { return !tags.keeps(arm.settings.tags...) })
		if len(l.Select.Cases) > 0 {
			job.cases = slices.DeleteFunc(slices.Clone(job.cases), func(row testCase) bool { return !cases.keeps(row.id) })
		}
		if limit := l.Select.Limit; limit > 0 && limit < len(job.cases) {
			job.cases = job.cases[:limit]
		}
		return !jobs.keeps(job.ID) || len(job.Arms) == 0 || len(job.cases) == 0
	})

	for kind, f := range map[string]*filter{"job": jobs, "tag": tags, "case": cases} {
		for name, matched := range f.wanted {
			if !matched {
				l.fault(flag("--"+kind), "%s", spell.Unknown(kind, name, sortedKeys(f.others)))
			}
		}
	}
	if len(l.suite.Jobs) == 0 && len(l.faults) == before {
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
