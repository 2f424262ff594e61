package manifest

import (
	"cmp"
	"slices"
)

// examplesKept is how many trials of each status other than passed an overview names.
const examplesKept = 5

// Example is a trial that did not pass.
type Example struct {
	ID       string `json:"id"`
	Job      string `json:"job"`
	Case     string `json:"case"`
	Provider string `json:"provider"`
	Outcome
	// Alike counts the other trials that are known to have the same reason.
	Alike int `json:"-"`
}

func withExample(examples []Example, trial Example) []Example {
	ofItsStatus := 0
	for i, example := range examples {
		if *example.Reason == *trial.Reason {
			examples[i].Alike += 1 + trial.Alike
			return examples
		} else if example.Status == trial.Status {
			ofItsStatus++
		}
	}
	if ofItsStatus < examplesKept {
		examples = append(examples, trial)
	}
	return examples
}

// examples prefers those of the jobs that missed their gate, which are what a reader has come for.
func (f *fold) examples() (all []Example) {
	for _, met := range []bool{false, true} {
		start := len(all)
		for _, planned := range f.plan.Arms {
			if arm := f.arms[armKey{planned.Job, planned.Provider}]; *arm.groups[0].GateMet == met {
				for _, example := range arm.examples {
					all = withExample(all, example)
				}
			}
		}
		order := []Status{Errored, Failed, Skipped}
		slices.SortStableFunc(all[start:], func(a, b Example) int {
			return cmp.Compare(slices.Index(order, a.Status), slices.Index(order, b.Status))
		})
	}
	return all
}
