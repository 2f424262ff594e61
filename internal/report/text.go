// Package report presents stored runs.
package report

import (
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/internal/terminal"
)

const (
	// maxJobRows is the most jobs a table lists one by one. Past it, it lists the first that missed their gate.
	maxJobRows    = 40
	maxReasonSize = 300
	unknown       = "-"
)

// Text writes a run's summary for a terminal.
func Text(w io.Writer, overview *manifest.Overview) {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "JOB\tPROVIDER\tPASSED\tFAILED\tERROR\tSKIPPED\tPASS RATE\t95% INTERVAL\tMEDIAN\tP95\tTOKENS\tCOST\tPER PASS\tGATE")
	for _, group := range rows(overview.Summary.Groups) {
		job := terminal.Line(group.Job)
		if job == "" {
			job = "(all)"
		}
		fmt.Fprintf(table, "%s\t%s\t%d\t%d\t%d\t%d\t%s\n", job, terminal.Line(group.Provider),
			group.Passed, group.Failed, group.Errored, group.Skipped, strings.Join([]string{
				passRate(group), interval(group), duration(group.MedianMS), duration(group.P95MS), tokens(group), cost(group), dollars(group.CostPerPassUSD), gate(group),
			}, "\t"))
	}
	_ = table.Flush()
	for _, group := range rows(overview.Summary.Groups) {
		if all := notes(group); len(all) > 0 {
			fmt.Fprintln(w, terminal.Line(group.Job+" on "+group.Provider+": "+strings.Join(all, "; ")+"."))
		}
	}

	if len(overview.Examples) > 0 {
		fmt.Fprintln(w)
	}
	for _, example := range overview.Examples {
		fmt.Fprintf(w, "%s %s: %s: %s\n", example.Status, terminal.Line(example.ID), example.Reason.Kind,
			terminal.Line(terminal.Shorten(example.Reason.Message, maxReasonSize)))
	}
	fmt.Fprintf(w, "\n%s\n", verdict(overview))
}

func rows(groups []*manifest.Group) []*manifest.Group {
	split := slices.IndexFunc(groups, func(g *manifest.Group) bool { return g.Job != "" })
	byProvider, byJob := groups[:split], groups[split:]
	if len(byJob) == len(byProvider) {
		return byJob
	}
	if len(byJob) > maxJobRows {
		byJob = slices.DeleteFunc(slices.Clone(byJob), func(g *manifest.Group) bool { return *g.GateMet })
		byJob = byJob[:min(len(byJob), maxJobRows)]
	}
	return slices.Concat(byJob, byProvider)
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
	if d >= time.Second {
		d = d.Round(100 * time.Millisecond)
	}
	return d.String()
}

func tokens(g *manifest.Group) string {
	if g.Usage == nil {
		return unknown
	}
	return strconv.FormatInt(g.Usage.Total(), 10)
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
		if g.Flaky > 0 {
			note += ": " + terminal.Shorten(strings.Join(g.FlakyCases, ", "), 80)
		}
		all = append(all, note)
	}
	if b := g.Baseline; b != nil {
		meaning := map[bool]string{true: "a significant drop", false: "no significant drop"}[b.Dropped]
		all = append(all, fmt.Sprintf("%s points against the baseline over %s, %s (p = %.2g)", points(b.Difference), terminal.Count(b.Cases, "case"), meaning, b.Chance))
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
	switch {
	case !overview.Run.Complete:
		return counts + " The run is incomplete."
	case !s.GateMet():
		return counts + " The gate is not met."
	default:
		return counts + " The gate is met."
	}
}
