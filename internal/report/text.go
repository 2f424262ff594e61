// Package report presents stored runs.
package report

import (
	"fmt"
	"io"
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
	fmt.Fprintln(table, "JOB\tPROVIDER\tPASSED\tFAILED\tERROR\tSKIPPED\tPASS RATE\tAVG TIME\tTOKENS\tCOST\tGATE")
	for _, group := range rows(overview.Summary.Groups) {
		job := terminal.Line(group.Job)
		if job == "" {
			job = "(all)"
		}
		fmt.Fprintf(table, "%s\t%s\t%d\t%d\t%d\t%d\t%s\t%s\t%s\t%s\t%s\n", job, terminal.Line(group.Provider),
			group.Passed, group.Failed, group.Errored, group.Skipped, passRate(group), averageTime(group), tokens(group), cost(group), gate(group))
	}
	_ = table.Flush()

	if len(overview.Examples) > 0 {
		fmt.Fprintln(w)
	}
	for _, example := range overview.Examples {
		fmt.Fprintf(w, "%s %s: %s: %s\n", example.Status, terminal.Line(example.ID), example.Reason.Kind,
			terminal.Line(terminal.Shorten(example.Reason.Message, maxReasonSize)))
	}
	for _, group := range overview.Summary.Groups {
		if group.Job == "" && group.Denied > 0 {
			fmt.Fprintf(w, "%s: the policy denied a tool call in %s.\n", terminal.Line(group.Provider), terminal.Count(group.Denied, "trial"))
		}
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
	percent := *g.PassRate * 100
	if percent > 0 && percent < 100 { // never rounded to all or none
		percent = math.Min(math.Max(percent, 0.1), 99.9)
	}
	return strings.TrimSuffix(strconv.FormatFloat(percent, 'f', 1, 64), ".0") + "%"
}

func averageTime(g *manifest.Group) string {
	if g.Started == 0 {
		return unknown
	}
	average := time.Duration(g.DurationMS/int64(g.Started)) * time.Millisecond
	if average >= time.Second {
		average = average.Round(100 * time.Millisecond)
	}
	return average.String()
}

func tokens(g *manifest.Group) string {
	if g.Usage == nil {
		return unknown
	}
	return strconv.FormatInt(g.Usage.Total(), 10)
}

func cost(g *manifest.Group) string {
	if g.CostUSD == nil {
		return unknown
	}
	text := fmt.Sprintf("$%.4f", *g.CostUSD)
	if *g.CostUSD >= 1 {
		text = fmt.Sprintf("$%.2f", *g.CostUSD)
	}
	if g.CostUnknown > 0 {
		return ">=" + text
	}
	return text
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
