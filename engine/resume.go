package engine

import "github.com/agentbatch/agentbatch/engine/manifest"

// settlement is what becomes of each trial in a resumed run.
type settlement struct {
	kept []manifest.Kept
	// regraded are kept, with other grounds for their verdict. leftOut have no result, and are not chosen.
	regraded, leftOut []int
	toRun, outOfDate  int
}

// settle takes the trials that are not to run out of the schedule, and those that are not planned out of the arms.
func (r *run) settle(arms []manifest.Arm) (s settlement) {
	for i, arm := range r.arms {
		for n := range arm.Len() {
			ordinal := arm.Ordinal(n/arm.Repeat, n%arm.Repeat)
			trial := r.suite.Trial(ordinal)
			stored, runs := r.past.match(trial, r.masker)
			switch _, current := r.past.history.ByDigest(trial.Digest); {
			case runs:
				s.toRun++
				continue
			case !trial.Planned:
				arms[i].Trials--
			case stored.Length == 0:
				s.leftOut = append(s.leftOut, ordinal)
			case trial.Chosen && !stored.GradedAs(trial.GradeDigest):
				s.regraded = append(s.regraded, ordinal)
			case !current:
				s.outOfDate++
				fallthrough
			default:
				s.kept = append(s.kept, manifest.Kept{Ordinal: ordinal, Span: stored.Span})
			}
			r.schedule.Settled.Add(ordinal)
		}
	}
	return s
}

// regrade records a stored answer again, with the case's variables as they are now.
func (r *run) regrade(ordinal int) error {
	trial := r.suite.Trial(ordinal)
	result, err := r.past.unfinished(trial)
	if err != nil {
		return err
	}
	result.Vars = maskJSON(r.masker, trial.Vars)
	return r.journal.Record(ordinal, digestsOf(trial), result)
}
