package manifest

import "github.com/agentbatch/agentbatch/providers"

// Summary counts a run's trials.
type Summary struct {
	Counts
	// Groups has an entry for each provider, and then one for each job and provider.
	Groups []*Group `json:"groups"`
}

// Counts are trials by status.
type Counts struct {
	Total   int `json:"total"`
	Passed  int `json:"passed"`
	Failed  int `json:"failed"`
	Errored int `json:"error"`
	Skipped int `json:"skipped"`
}

// Add counts one trial.
func (c *Counts) Add(status Status) {
	c.Total++
	switch status {
	case Passed:
		c.Passed++
	case Failed:
		c.Failed++
	case Errored:
		c.Errored++
	case Skipped:
		c.Skipped++
	}
}

// rate is the share of passes among the trials that measured something, if any did.
func (c Counts) rate() *float64 {
	if c.Passed+c.Failed == 0 {
		return nil
	}
	return new(float64(c.Passed) / float64(c.Passed+c.Failed))
}

// Group sums up one provider, on one job or on all.
type Group struct {
	Job      string           `json:"job,omitempty"`
	Provider string           `json:"provider"`
	Policy   providers.Policy `json:"policy,omitempty"`
	Counts
	// Graded says that an answer can be wrong. Where none can, a trial that passed was merely answered.
	Graded bool `json:"graded"`
	// PassRate covers the graded trials that passed or failed.
	PassRate *float64 `json:"pass_rate"`
	// Gate and GateMet are set for a job's group.
	Gate    *Gate `json:"gate,omitempty"`
	GateMet *bool `json:"gate_met,omitempty"`

	// Started counts the trials that ran, whatever their status. The sums cover them all.
	Started    int              `json:"started"`
	DurationMS int64            `json:"duration_ms"`
	Usage      *providers.Usage `json:"usage"`
	CostUSD    *float64         `json:"cost_usd"`
	// CostUnknown counts the trials that ran and are missing from CostUSD.
	CostUnknown int `json:"cost_unknown"`
	// Denied counts the trials in which the policy refused a tool call.
	Denied int `json:"denied"`

	graded Counts
}

func (g *Group) add(outcome Outcome, graded bool) {
	g.Add(outcome.Status)
	if graded {
		g.Graded = true
		g.graded.Add(outcome.Status)
	}
	if outcome.DurationMS == nil {
		return
	}
	if g.Started++; len(outcome.Denials) > 0 {
		g.Denied++
	}
	g.DurationMS += *outcome.DurationMS
	g.Usage = g.Usage.Plus(outcome.Usage)
	g.CostUSD = providers.Sum(g.CostUSD, outcome.CostUSD)
	if outcome.CostUSD == nil {
		g.CostUnknown++
	}
}

// Complete reports whether the group measured as much as its gate asks.
func (g *Group) Complete() bool {
	return g.Skipped == 0 && (g.Gate == nil || g.Errored <= g.Gate.MaxErrors)
}

func (g *Group) close() {
	g.PassRate = g.graded.rate()
	if g.Gate != nil {
		// With nothing measured, only a gate that asks for nothing is met.
		rate := g.rate()
		g.GateMet = new(g.Complete() && (g.Gate.PassRate == 0 || rate != nil && *rate >= g.Gate.PassRate))
	}
}

// GateMet reports whether every job met its gate on every provider.
func (s Summary) GateMet() bool {
	for _, group := range s.Groups {
		if group.GateMet != nil && !*group.GateMet {
			return false
		}
	}
	return true
}
