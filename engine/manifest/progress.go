package manifest

import (
	"slices"
	"time"

	"github.com/agentbatch/agentbatch/providers"
)

// Progress is how far a run has come.
type Progress struct {
	// Since is when the latest invocation started its first trial.
	Since     time.Time           `json:"since,omitzero"`
	Providers []*ProviderProgress `json:"providers"`
	// Pauses are the latest of each account, over or not.
	Pauses   []Pause    `json:"pauses,omitempty"`
	InFlight []InFlight `json:"in_flight,omitempty"`
}

// ProviderProgress is one provider's part, over all jobs.
type ProviderProgress struct {
	Provider string `json:"provider"`
	Account  string `json:"account"`
	Counts
	// CostUSD includes the judges'.
	CostUSD *float64 `json:"cost_usd"`
	// recent counts the results since Progress.Since, which set the pace.
	recent int
}

// InFlight is an attempt that has begun and has no result.
type InFlight struct {
	Trial string    `json:"trial"`
	Since time.Time `json:"since"`
}

func (p *Progress) of(label string) *ProviderProgress {
	i := slices.IndexFunc(p.Providers, func(one *ProviderProgress) bool { return one.Provider == label })
	if i < 0 {
		i, p.Providers = len(p.Providers), append(p.Providers, &ProviderProgress{Provider: label})
	}
	return p.Providers[i]
}

func (p *Progress) expect(arm Arm) {
	one := p.of(arm.Provider)
	one.Account, one.Total, one.Pending = arm.Account, one.Total+arm.Trials, one.Pending+arm.Trials
}

// Add counts a new result.
func (p *Progress) Add(result *Result) { p.add(result.Provider, result.Outcome, true) }

func (p *Progress) add(label string, outcome Outcome, recent bool) {
	one := p.of(label)
	one.Total, one.Pending = one.Total-1, one.Pending-1
	one.Add(outcome.Status)
	one.CostUSD = providers.Sum(one.CostUSD, providers.Sum(outcome.CostUSD, outcome.JudgeCostUSD))
	if recent && outcome.Status != Skipped {
		one.recent++
	}
}

// Pause notes that an account is paused.
func (p *Progress) Pause(pause Pause) {
	p.Pauses = append(slices.DeleteFunc(p.Pauses, func(earlier Pause) bool { return earlier.Account == pause.Account }), pause)
}

// PauseOf returns the pause that holds a provider back, if one does.
func (p *Progress) PauseOf(one *ProviderProgress, now time.Time) (Pause, bool) {
	for _, pause := range p.Pauses {
		if pause.Account == one.Account && pause.Until.After(now) && one.Pending > 0 {
			return pause, true
		}
	}
	return Pause{}, false
}

// TimeLeft estimates how long a provider needs at its pace so far. It is not known before a first result.
func (p *Progress) TimeLeft(one *ProviderProgress, now time.Time) (left time.Duration, known bool) {
	worked := now.Sub(p.Since)
	if pause, paused := p.PauseOf(one, now); paused {
		worked, left = max(pause.Since.Sub(p.Since), 0), pause.Until.Sub(now)
	}
	if one.recent == 0 {
		return 0, one.Pending == 0
	}
	return left + worked/time.Duration(one.recent)*time.Duration(one.Pending), true
}
