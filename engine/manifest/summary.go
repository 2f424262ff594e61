package manifest

import (
	"maps"
	"slices"

	"github.com/agentbatch/agentbatch/internal/stats"
	"github.com/agentbatch/agentbatch/providers"
)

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
	// Pending have no result yet. A run that has ended has none.
	Pending int `json:"pending,omitempty"`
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
	// Cases counts the cases behind it, CI95 is its interval, and the two maps are pass@k and pass^k by k.
	Cases    int             `json:"cases"`
	CI95     *[2]float64     `json:"ci95"`
	PassAtK  map[int]float64 `json:"pass_at_k"`
	PassHatK map[int]float64 `json:"pass_hat_k"`
	// Flaky counts the cases that both passed and failed. FlakyCases names the first of a job's.
	Flaky      int      `json:"flaky"`
	FlakyCases []string `json:"flaky_cases,omitempty"`
	// Gate and GateMet are set for a job's group.
	Gate     *Gate             `json:"gate,omitempty"`
	GateMet  *bool             `json:"gate_met,omitempty"`
	Baseline *AgainstBaseline  `json:"baseline,omitempty"`
	Settings map[string]string `json:"settings,omitempty"`

	// Started counts the trials that ran, whatever their status. The sums cover them all.
	Started    int              `json:"started"`
	DurationMS int64            `json:"duration_ms"`
	Usage      *providers.Usage `json:"usage"`
	CostUSD    *float64         `json:"cost_usd"`
	// CostUnknown counts the trials that ran and are missing from CostUSD.
	CostUnknown int `json:"cost_unknown"`
	// Denied counts the trials in which the policy refused a tool call.
	Denied int `json:"denied"`
	// MedianMS and P95MS cover the trials that passed or failed.
	MedianMS *int64 `json:"median_ms"`
	P95MS    *int64 `json:"p95_ms"`
	// CostPerPassUSD is known only if the cost of each trial that passed or failed is.
	CostPerPassUSD *float64 `json:"cost_per_pass_usd"`
	JudgeCostUSD   *float64 `json:"judge_cost_usd,omitempty"`

	graded    Counts
	cases     stats.Cases
	durations []int64
	unpriced  bool
}

// AgainstBaseline compares a job's cases with the same cases in the baseline.
type AgainstBaseline struct {
	Cases int `json:"cases"`
	// Difference is this run's pass rate less the baseline's, over those cases.
	Difference float64 `json:"difference"`
	// Chance is how often so large a drop would come by luck alone.
	Chance  float64 `json:"p_value"`
	Dropped bool    `json:"dropped"`
	// Blind says that there are too few trials for even the worst result to be significant.
	Blind bool `json:"blind,omitempty"`
}

const maxFlakyNamed = 100

func (g *Group) addCase(id string, tally stats.Tally) {
	if g.cases == nil {
		g.cases = stats.Cases{}
	}
	g.cases[tally]++
	if g.Cases++; tally.Flaky() {
		if g.Flaky++; g.Job != "" && g.Flaky <= maxFlakyNamed {
			g.FlakyCases = append(g.FlakyCases, id)
		}
	}
}

func (g *Group) add(outcome Outcome, graded bool) {
	g.Add(outcome.Status)
	if graded {
		g.graded.Add(outcome.Status)
	}
	if outcome.DurationMS == nil {
		return
	}
	if g.Started++; len(outcome.Denials) > 0 {
		g.Denied++
	}
	if outcome.Status == Passed || outcome.Status == Failed {
		g.durations, g.unpriced = append(g.durations, *outcome.DurationMS), g.unpriced || outcome.CostUSD == nil
	}
	g.JudgeCostUSD = providers.Sum(g.JudgeCostUSD, outcome.JudgeCostUSD)
	g.DurationMS += *outcome.DurationMS
	g.Usage = g.Usage.Plus(outcome.Usage)
	g.CostUSD = providers.Sum(g.CostUSD, outcome.CostUSD)
	if outcome.CostUSD == nil {
		g.CostUnknown++
	}
}

// Complete reports whether the group measured as much as its gate asks.
func (g *Group) Complete() bool {
	return g.Skipped+g.Pending == 0 && (g.Gate == nil || g.Errored <= g.Gate.MaxErrors)
}

func (g *Group) close() {
	if g.PassRate = g.graded.rate(); g.PassRate != nil {
		g.estimate()
	}
	if slices.Sort(g.durations); len(g.durations) > 0 {
		g.MedianMS, g.P95MS = new(stats.Percentile(g.durations, 0.5)), new(stats.Percentile(g.durations, 0.95))
	}
	if g.CostUSD != nil && g.Passed > 0 && !g.unpriced {
		g.CostPerPassUSD = new(*g.CostUSD / float64(g.Passed))
	}
	if g.Gate != nil {
		// With nothing measured, only a gate that asks for nothing is met.
		rate := g.rate()
		g.GateMet = new(g.Complete() && (g.Gate.PassRate == 0 || rate != nil && *rate >= g.Gate.PassRate))
		if b := g.Baseline; b != nil && (b.Dropped || b.Cases == 0) {
			g.GateMet = new(false)
		}
	}
}

func (g *Group) estimate() {
	// Where errors have left the cases with unequal numbers of trials, the rate is not quite the mean of the cases'.
	low, high := g.cases.Interval()
	g.CI95, g.PassAtK, g.PassHatK = &[2]float64{min(low, *g.PassRate), max(high, *g.PassRate)}, map[int]float64{}, map[int]float64{}
	most := slices.MaxFunc(slices.Collect(maps.Keys(g.cases)), func(a, b stats.Tally) int { return a.Trials - b.Trials }).Trials
	for _, k := range []int{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 20, 50, 100, most} {
		if k <= most {
			g.PassAtK[k], g.PassHatK[k] = g.cases.PassAt(k), g.cases.PassHat(k)
		}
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
