package report

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/internal/terminal"
	"github.com/agentbatch/agentbatch/providers"
)

const unknown = "-"

// column is one figure of a group, in every table of groups.
type column struct {
	title string
	of    func(*manifest.Group) string
}

// columns leaves out those that would be empty for all the groups.
func columns(groups []*manifest.Group) []column {
	count := func(of func(*manifest.Group) int) func(*manifest.Group) string {
		return func(g *manifest.Group) string { return strconv.Itoa(of(g)) }
	}
	all := []column{
		{"Job", func(g *manifest.Group) string { return cmp.Or(g.Job, "(all)") }},
		{"Provider", func(g *manifest.Group) string { return g.Provider }},
		{"Passed", count(func(g *manifest.Group) int { return g.Passed })},
		{"Failed", count(func(g *manifest.Group) int { return g.Failed })},
		{"Error", count(func(g *manifest.Group) int { return g.Errored })},
		{"Skipped", count(func(g *manifest.Group) int { return g.Skipped })},
		{"Pending", func(g *manifest.Group) string { return cmp.Or(strings.TrimLeft(strconv.Itoa(g.Pending), "0"), unknown) }},
		{"Pass rate", passRate},
		{"95% interval", interval},
		{"Median", func(g *manifest.Group) string { return duration(g.MedianMS) }},
		{"p95", func(g *manifest.Group) string { return duration(g.P95MS) }},
		{"Tokens", func(g *manifest.Group) string { return tokens(g.Usage) }},
		{"Cost", cost},
		{"Per pass", func(g *manifest.Group) string { return dollars(g.CostPerPassUSD) }},
		{"Gate", gate},
	}
	return slices.DeleteFunc(all, func(c column) bool {
		return !slices.ContainsFunc(groups, func(g *manifest.Group) bool { return c.of(g) != unknown })
	})
}

func passRate(g *manifest.Group) string {
	switch {
	case !g.Graded:
		return strconv.Itoa(g.Passed) + " answered"
	case g.PassRate == nil:
		return unknown
	}
	return percent(*g.PassRate)
}

func interval(g *manifest.Group) string {
	if g.CI95 == nil {
		return unknown
	}
	return fmt.Sprintf("%.0f-%.0f%%", math.Floor(100*g.CI95[0]), math.Ceil(100*g.CI95[1]))
}

func percent(share float64) string {
	percent := share * 100
	if percent > 0 && percent < 100 { // never rounded to all or none
		percent = math.Min(math.Max(percent, 0.1), 99.9)
	}
	return strings.TrimSuffix(strconv.FormatFloat(percent, 'f', 1, 64), ".0") + "%"
}

func duration(milliseconds *int64) string {
	if milliseconds == nil {
		return unknown
	}
	d := time.Duration(*milliseconds) * time.Millisecond
	if d >= time.Minute {
		d = d.Round(time.Second)
	} else if d >= time.Second {
		d = d.Round(100 * time.Millisecond)
	}
	return d.String()
}

func tokens(usage *providers.Usage) string {
	if usage == nil {
		return unknown
	}
	switch total := float64(usage.Total()); {
	case total >= 1e6:
		return fmt.Sprintf("%.1fM", total/1e6)
	case total >= 1e4:
		return fmt.Sprintf("%.0fk", total/1e3)
	default:
		return fmt.Sprint(total)
	}
}

func dollars(usd *float64) string {
	switch {
	case usd == nil:
		return unknown
	case *usd < 1:
		return fmt.Sprintf("$%.4f", *usd)
	default:
		return fmt.Sprintf("$%.2f", *usd)
	}
}

func cost(g *manifest.Group) string {
	if g.CostUSD != nil && g.CostUnknown > 0 {
		return ">=" + dollars(g.CostUSD)
	}
	return dollars(g.CostUSD)
}

// notes are what a row of the table has no room for.
func notes(g *manifest.Group) (all []string) {
	if k := slices.Max(append(slices.Collect(maps.Keys(g.PassAtK)), 1)); k > 1 && g.Job != "" {
		note := fmt.Sprintf("pass@%d %s, pass^%d %s, %s", k, percent(g.PassAtK[k]), k, percent(g.PassHatK[k]), terminal.Count(g.Flaky, "flaky case"))
		const mostNamed = 4
		if g.Flaky > mostNamed {
			note += " such as " + strings.Join(g.FlakyCases[:mostNamed], ", ")
		} else if g.Flaky > 0 {
			note += ": " + strings.Join(g.FlakyCases, ", ")
		}
		all = append(all, note)
	}
	if b := g.Baseline; b != nil && b.Cases == 0 {
		all = append(all, "not compared with the baseline, since none of its cases was measured")
	} else if b != nil {
		meaning := map[bool]string{true: "a significant drop", false: "no significant drop"}[b.Dropped]
		all = append(all, fmt.Sprintf("%s points against the baseline over %s, %s (p = %.2g)", points(b.Difference), terminal.Count(b.Cases, "case"), meaning, b.Chance))
		if b.Blind {
			all = append(all, "with so few trials no drop could be significant, so add cases or repeats, or set gate.pass_rate")
		}
		if g.Cases > b.Cases {
			all = append(all, "the baseline lacks "+terminal.Count(g.Cases-b.Cases, "case")+", which only gate.pass_rate can hold to account")
		}
	}
	if g.Job != "" && g.Denied > 0 {
		all = append(all, "the policy denied a tool call in "+terminal.Count(g.Denied, "trial"))
	}
	if g.Job != "" && g.JudgeCostUSD != nil {
		all = append(all, "its judges cost "+dollars(g.JudgeCostUSD))
	}
	return all
}

func gate(g *manifest.Group) string {
	switch {
	case g.GateMet == nil:
		return unknown
	case *g.GateMet:
		return "met"
	case !g.Complete():
		return "incomplete"
	default:
		return "missed"
	}
}

func verdict(overview *manifest.Overview) string {
	s := overview.Summary
	passed := "answered"
	if slices.ContainsFunc(s.Groups, func(g *manifest.Group) bool { return g.Graded }) {
		passed = "passed"
	}
	counts := fmt.Sprintf("%s: %d %s, %d failed, %s, %d skipped.",
		terminal.Count(s.Total, "trial"), s.Passed, passed, s.Failed, terminal.Count(s.Errored, "error"), s.Skipped)
	if stale := overview.Run.OutOfDate; stale > 0 {
		counts += fmt.Sprintf(" %d of them answered an earlier version of the job file.", stale)
	}
	switch {
	case s.Pending > 0:
		return fmt.Sprintf("%s The run is incomplete, with %d to go.", counts, s.Pending)
	case !overview.Run.Complete:
		return counts + " The run is incomplete."
	case !s.GateMet():
		return counts + " The gate is not met."
	default:
		return counts + " The gate is met."
	}
}
