package suite

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/agentbatch/agentbatch/providers"
)

// Budget stops a run from starting trials, in each invocation anew. A zero field is no limit.
type Budget struct {
	USD    float64
	Tokens int64
	Time   time.Duration
}

// Limit bounds the trials under one provider entry. A zero field is no bound.
type Limit struct {
	Entry       string
	Concurrency int
	// Gap is the least time between two starts.
	Gap time.Duration
}

// Price is what a model costs, in USD per million tokens.
type Price struct{ Input, Output, CacheRead, CacheWrite float64 }

// Prices are by model.
type Prices map[string]Price

// Cost prices each model's usage under its own name, or else under the name that was asked for. It is nil if one has no price.
func (p Prices) Cost(asked string, byModel map[string]*providers.Usage) *float64 {
	var cost *float64
	for model, usage := range byModel {
		price, known := p[model]
		if !known {
			if price, known = p[asked]; !known {
				return nil
			}
		}
		millions := func(tokens *int64) float64 { return float64(*cmp.Or(tokens, new(int64))) / 1e6 }
		cost = providers.Sum(cost, new(price.Input*millions(usage.Input)+price.Output*millions(usage.Output)+
			price.CacheRead*millions(usage.CacheRead)+price.CacheWrite*millions(usage.CacheWrite)))
	}
	return cost
}

func (l *loader) budget(n node) {
	budget := &l.suite.Budget
	l.fields(n, map[string]func(node){
		"usd":  func(n node) { budget.USD, _ = l.amount(n); l.usdAt = n.at() },
		"time": func(n node) { budget.Time, _ = l.timeout(n) },
		"tokens": func(n node) {
			tokens, _ := l.amount(n)
			l.tokensAt = n.at()
			budget.Tokens = int64(math.Ceil(min(tokens, 1e18)))
		},
	})
}

// checkBudget refuses a budget that could not be kept.
func (l *loader) checkBudget() {
	counts := func(arm *Arm) bool { return arm.Provider.Capabilities().CountsTokens }
	if l.suite.Budget.Tokens > 0 && !slices.ContainsFunc(append(l.suite.Arms(), l.suite.Judges...), counts) {
		l.fault(l.tokensAt, "no provider here counts its tokens, so this budget cannot be kept")
	}
	for _, arm := range append(l.suite.Arms(), l.suite.Judges...) {
		can, model := arm.Provider.Capabilities(), arm.Request.Model.Name
		_, priced := arm.Prices[model]
		switch {
		case l.suite.Budget.USD == 0, can.ReportsCost, can.InProcess:
		case !can.CountsTokens:
			l.fault(l.usdAt, "provider %q has no known cost, so this budget cannot be kept", arm.Label)
		case !priced && (model != "" || len(arm.Prices) == 0):
			l.fault(l.usdAt, `provider %q reports no cost, so this budget needs a "price" for its model`, arm.Label)
		}
	}
}

func (l *loader) prices(n node) Prices {
	prices := Prices{}
	for model, rates := range l.pairs(n) {
		price := Price{Input: -1, Output: -1, CacheRead: -1, CacheWrite: -1}
		into := func(rate *float64) func(node) {
			return func(n node) {
				if value, err := strconv.ParseFloat(n.Value, 64); err == nil && value == 0 {
					*rate = 0
				} else {
					*rate, _ = l.amount(n)
				}
			}
		}
		before := len(l.faults)
		l.fields(rates, map[string]func(node){
			"input": into(&price.Input), "output": into(&price.Output), "cache_read": into(&price.CacheRead), "cache_write": into(&price.CacheWrite),
		})
		if len(l.faults) == before && min(price.Input, price.Output) < 0 {
			l.fault(model.at(), `a price needs "input" and "output", in USD per million tokens`)
		}
		for _, rate := range []*float64{&price.CacheRead, &price.CacheWrite} {
			if *rate < 0 {
				*rate = price.Input
			}
		}
		prices[model.Value] = price
	}
	return prices
}

var rateSyntax = regexp.MustCompile(`^(\d+(?:\.\d+)?) ?/ ?(\d*) ?(s|sec|second|m|min|minute|h|hour|d|day)s?$`)

// rate returns the time between two starts.
func (l *loader) rate(n node) time.Duration {
	if match := rateSyntax.FindStringSubmatch(n.Value); match != nil {
		count, _ := strconv.ParseFloat(match[1], 64)
		periods, _ := strconv.ParseFloat(cmp.Or(match[2], "1"), 64)
		unit := map[byte]time.Duration{'s': time.Second, 'm': time.Minute, 'h': time.Hour, 'd': 24 * time.Hour}[match[3][0]]
		if gap := periods * float64(unit) / count; gap > 0 && gap < math.MaxInt64 {
			return time.Duration(gap)
		}
	}
	l.mismatch(n, "a rate such as 30/m, 2/s or 500/h")
	return 0
}
