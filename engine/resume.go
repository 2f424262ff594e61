package engine

import (
	"crypto/sha256"
	"fmt"

	"github.com/tidwall/gjson"

	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/engine/suite"
	"github.com/agentbatch/agentbatch/internal/terminal"
)

// fate is what becomes of a trial in a resumed run.
type fate int

const (
	toRun fate = iota
	toRegrade
	toKeep
	// toKeepOutOfDate is a trial that has changed, and toSkip one with no result, that the filters leave out.
	toKeepOutOfDate
	toSkip
	// toOmit is no part of the run.
	toOmit
)

// fateOf also returns the stored result that stands for the trial, if one does.
func (p *Past) fateOf(trial suite.Trial, b *bench) (fate, manifest.Stored) {
	stored, current := p.history.ByDigest(trial.Digest)
	found := current
	if !current && (!trial.Chosen || b.Regrade) { // a filter never takes a result away, even one that is out of date
		stored, found = p.history.ByID(b.masker.Text(trial.ID))
	}
	switch {
	case !trial.Planned, b.Regrade && !found:
		return toOmit, stored
	case stored.Answered && (b.Regrade || trial.Chosen && !stored.Stranded && (!stored.Measured || !stored.GradedAs(trial.GradeDigest))):
		return toRegrade, stored
	case trial.Chosen && !stored.Measured && !b.Regrade:
		return toRun, stored
	case !found:
		return toSkip, stored
	case !current:
		return toKeepOutOfDate, stored
	default:
		return toKeep, stored
	}
}

// resumed returns a task with the result, if there is one, that an earlier invocation has left for it.
func (r *run) resumed(ordinal int) (t task, err error) {
	t = r.task(ordinal)
	if _, stored := r.past.fateOf(t.Trial, r.bench); stored.Length > 0 {
		t.Digests.Answer = stored.Digest
		t.Earlier, err = r.past.history.Read(stored)
	}
	return t, err
}

// settlement is what becomes of the trials.
type settlement struct {
	kept                                             []manifest.Kept
	leftOut                                          []int
	toRun, toRegrade, outOfDate, changed, unanswered int
	// whole covers every trial, those of the other shards too.
	whole string
}

// settle takes the trials that are not to run out of the schedule, and those that are no part of the run out of the arms.
func (r *run) settle(arms []manifest.Arm) (s settlement) {
	whole := sha256.New()
	for i, arm := range r.suite.Arms() {
		for n := range arm.Len() {
			ordinal := arm.Ordinal(n/arm.Repeat, n%arm.Repeat)
			trial := r.task(ordinal).Trial
			if r.suite.Shard.Count > 0 {
				fmt.Fprint(whole, trial.Digest, trial.GradeDigest)
			}
			switch fate, stored := r.past.fateOf(trial, r.bench); fate {
			case toRun:
				if old, _ := r.past.history.ByID(r.masker.Text(trial.ID)); old.Measured {
					s.changed++
				}
				s.toRun++
				continue
			case toOmit:
				if trial.Planned {
					s.unanswered++
				}
				arms[i].Trials--
			case toSkip:
				s.leftOut = append(s.leftOut, ordinal)
			case toRegrade:
				s.toRegrade++
				r.regrading.Add(ordinal)
				r.scheduleRegrade(i, ordinal)
			case toKeepOutOfDate:
				s.outOfDate++
				fallthrough
			case toKeep:
				s.kept = append(s.kept, manifest.Kept{Ordinal: ordinal, Span: stored.Span})
			}
			r.schedule.Settled.Add(ordinal)
		}
	}
	s.whole = fmt.Sprintf("%.16x", whole.Sum(nil))
	return s
}

// refuseOrphans keeps a regrade from dropping the answers whose trials the job file no longer has.
func (r *run) refuseOrphans() error {
	view, err := manifest.Open(r.past.Dir())
	if err != nil {
		return err
	}
	defer view.Close()
	planned := map[string]bool{}
	for ordinal := range r.suite.Len() {
		if trial := r.suite.Trial(ordinal); trial.Planned {
			planned[r.masker.Text(trial.ID)] = true
		}
	}
	var orphans []string
	err = view.EachJSON(func(result []byte) error {
		if id := gjson.GetBytes(result, "id").Str; !planned[id] {
			orphans = append(orphans, id)
		}
		return nil
	})
	if err != nil || len(orphans) == 0 {
		return err
	}
	return fmt.Errorf(`%s has %s that the job file no longer has, such as %s. A case with no "id" field gets a new id when any of its values changes. `+
		"To drop those results and run what is new, use run --resume", r.past.Dir(), terminal.Count(len(orphans), "result"), orphans[0])
}
