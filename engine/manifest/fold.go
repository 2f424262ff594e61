package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"github.com/agentbatch/agentbatch/internal/stats"
)

type armKey struct{ job, provider string }

// fold sums up the latest plan's results.
type fold struct {
	// plan has only the arms that have trials, and planned has all.
	plan     *Plan
	planned  []Arm
	endedAt  *time.Time
	handover Handover
	spans    []Span // by ordinal
	summary  Summary
	groups   map[armKey]*Group // with no job for a provider's own
	arms     map[armKey]*armFold

	// planAt is where the plan stands in the journal. The results after it are its invocation's.
	planAt   int64
	progress Progress
	// starts are the entries of the attempts that have no result, by ordinal.
	starts map[int64][]byte
}

// locate finds where each trial's last result is.
func (f *fold) locate(l line) error {
	switch {
	case l.is(startEntry) && f.plan != nil:
		if f.starts[gjson.GetBytes(l.text, "ordinal").Int()] = slices.Clone(l.text); f.progress.Since.IsZero() {
			f.progress.Since = gjson.GetBytes(l.text, "at").Time()
		}
		return nil
	case l.is(resultEntry):
		span, head := l.result()
		ordinal := gjson.GetBytes(head, "ordinal").Int()
		f.place(Kept{int(ordinal), span})
		delete(f.starts, ordinal)
		return nil
	}
	e, err := l.decode()
	if e.Plan != nil && err == nil {
		f.begin(e.Plan, l.offset)
	}
	if e.Handover != nil {
		f.handover = *e.Handover
	}
	if e.Pause != nil {
		f.progress.Pause(*e.Pause)
	}
	for _, kept := range e.Kept {
		f.place(kept)
	}
	if e.Type == endEntry {
		f.endedAt = e.At
	}
	return err
}

// place passes over a result of a plan whose own line was deleted.
func (f *fold) place(kept Kept) {
	if kept.Ordinal >= 0 && kept.Ordinal < len(f.spans) {
		f.spans[kept.Ordinal] = kept.Span
	}
}

func (f *fold) begin(plan *Plan, offset int64) {
	*f = fold{
		plan: plan, planAt: offset, spans: make([]Span, plan.Ordinals), starts: map[int64][]byte{}, progress: Progress{Pauses: f.progress.Pauses},
		groups: map[armKey]*Group{}, arms: map[armKey]*armFold{},
	}
	f.planned, plan.Arms = plan.Arms, slices.DeleteFunc(slices.Clone(plan.Arms), func(arm Arm) bool { return arm.Trials == 0 })
	f.summary.Groups = []*Group{}
	var jobs []*Group
	for _, arm := range plan.Arms {
		if key := (armKey{provider: arm.Provider}); f.groups[key] == nil {
			f.groups[key] = &Group{Provider: arm.Provider}
			f.summary.Groups = append(f.summary.Groups, f.groups[key])
		}
		key := armKey{arm.Job, arm.Provider}
		f.groups[key] = &Group{Job: arm.Job, Provider: arm.Provider, Policy: arm.Policy, Gate: &arm.Gate, Settings: arm.Settings}
		f.arms[key] = &armFold{Arm: arm, groups: [2]*Group{f.groups[key], f.groups[armKey{provider: arm.Provider}]}}
		for _, group := range f.arms[key].groups {
			group.Graded = group.Graded || arm.Graded
		}
		jobs = append(jobs, f.groups[key])
		f.progress.expect(arm)
	}
	f.summary.Groups = append(f.summary.Groups, jobs...)
}

func (f *fold) sum(journal io.ReaderAt) (err error) {
	if f.plan == nil {
		return errors.New("there is no plan")
	}
	var text []byte
	for ordinal, span := range f.spans {
		if span.Length == 0 {
			continue
		}
		if text, err = span.read(journal, text); err == nil {
			err = f.add(ordinal, text)
		}
		if err != nil {
			return err
		}
	}
	for _, planned := range f.plan.Arms {
		arm := f.arms[armKey{planned.Job, planned.Provider}]
		pending := arm.Trials - arm.groups[0].Total
		if pending < 0 || pending > 0 && f.endedAt != nil {
			return fmt.Errorf("job %s on %s has %d of its %d results", arm.Job, arm.Provider, arm.groups[0].Total, arm.Trials)
		}
		arm.endCase()
		for _, counts := range []*Counts{&f.summary.Counts, &arm.groups[0].Counts, &arm.groups[1].Counts} {
			counts.Total, counts.Pending = counts.Total+pending, counts.Pending+pending
		}
	}
	for _, ordinal := range slices.Sorted(maps.Keys(f.starts)) {
		start := gjson.ParseBytes(f.starts[ordinal])
		f.progress.InFlight = append(f.progress.InFlight, InFlight{start.Get("id").Str, start.Get("at").Time()})
	}
	return nil
}

func (f *fold) add(ordinal int, text []byte) error {
	// The outcome comes first, so the prompt and the answer need not be decoded.
	if end := bytes.Index(text, []byte(`,"vars":`)); end > 0 && gjson.ValidBytes(append(text[:end:end], '}')) {
		text = append(text[:end], '}')
	}
	var result Example
	if err := json.Unmarshal(text, &result); err != nil {
		return err
	}
	key := armKey{result.Job, result.Provider}
	if f.arms[key] == nil {
		return fmt.Errorf("trial %s does not fit the plan", result.ID)
	}
	if f.endedAt == nil && (f.starts[int64(ordinal)] != nil || result.Reason.waits()) { // it is not the last word
		f.spans[ordinal] = Span{}
		return nil
	}
	f.summary.Add(result.Status)
	f.arms[key].add(result)
	f.progress.add(result.Provider, result.Outcome, f.spans[ordinal].Offset > f.planAt)
	return nil
}

func (f *fold) overview() *Overview {
	overview := &Overview{Format: Format, Run: f.plan.Run, Summary: f.summary}
	overview.Run.EndedAt, overview.Run.Complete = f.endedAt, true
	f.compareWithBaseline()
	for _, group := range f.summary.Groups {
		group.close()
		overview.Run.Complete = overview.Run.Complete && group.Complete()
	}
	overview.Examples = f.examples()
	return overview
}

// armFold gathers one arm's results into cases. The results of a case come together.
type armFold struct {
	Arm
	// groups are the job's and the provider's.
	groups   [2]*Group
	caseID   string
	tally    stats.Tally
	pairs    []stats.Pair
	examples []Example
}

func (a *armFold) add(result Example) {
	if result.Reason != nil {
		a.examples = withExample(a.examples, result)
	}
	for _, group := range a.groups {
		group.add(result.Outcome, a.Graded)
	}
	if result.Case != a.caseID {
		a.endCase()
	}
	a.caseID, a.tally = result.Case, result.Status.AddTo(a.tally)
}

func (a *armFold) endCase() {
	if a.tally.Trials == 0 {
		return
	}
	for _, group := range a.groups {
		if a.Graded {
			group.addCase(a.caseID, a.tally)
		}
	}
	if before := a.Baseline[a.caseID]; before.Trials > 0 {
		a.pairs = append(a.pairs, stats.Pair{First: before, Second: a.tally})
	}
	a.tally = stats.Tally{}
}

func (f *fold) compareWithBaseline() {
	var compared []*AgainstBaseline
	var chances []float64
	for _, planned := range f.plan.Arms {
		if arm := f.arms[armKey{planned.Job, planned.Provider}]; len(arm.Baseline) > 0 {
			against := &AgainstBaseline{Cases: len(arm.pairs), Chance: stats.ChanceOfDrop(arm.pairs)}
			if against.Cases > 0 {
				against.Blind = !stats.CanShowDrop(arm.pairs)
				against.Difference, _, _ = stats.Difference(arm.pairs)
			}
			arm.groups[0].Baseline, compared, chances = against, append(compared, against), append(chances, against.Chance)
		}
	}
	for i, dropped := range stats.Significant(chances) {
		compared[i].Dropped = dropped
	}
}
