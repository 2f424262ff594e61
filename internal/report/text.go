// Package report presents stored runs.
package report

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/internal/terminal"
)

const (
	// maxJobRows is the most jobs a table lists one by one. Past it, it lists the first that missed their gate.
	maxJobRows    = 40
	maxReasonSize = 300
)

// Text writes a run's summary for a terminal.
func Text(w io.Writer, overview *manifest.Overview, style terminal.Style) {
	groups := rows(overview.Summary.Groups)
	table, shown := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0), columns(groups)
	row := func(cell func(column) string) {
		var cells []string
		for _, c := range shown {
			cells = append(cells, terminal.Line(cell(c)))
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	row(func(c column) string { return strings.ToUpper(c.title) })
	for _, group := range groups {
		row(func(c column) string { return c.of(group) })
	}
	_ = table.Flush()
	for _, remark := range remarks(groups) {
		fmt.Fprintln(w, terminal.Line(remark))
	}
	writeExamples(w, overview, style)
	writeVerdict(w, overview, style)
}

func writeExamples(w io.Writer, overview *manifest.Overview, style terminal.Style) {
	if len(overview.Examples) > 0 {
		fmt.Fprintln(w)
	}
	for _, example := range overview.Examples {
		fmt.Fprintf(w, "%s %s: %s: %s%s\n", style.Paint(colourOf(example.Status), string(example.Status)), terminal.Line(example.ID), example.Reason.Kind,
			terminal.Line(terminal.Shorten(example.Reason.Message, maxReasonSize)), alike(example))
	}
}

func alike(example manifest.Example) string {
	if example.Alike == 0 {
		return ""
	}
	return fmt.Sprintf(" (and %d more like it)", example.Alike)
}

func writeVerdict(w io.Writer, overview *manifest.Overview, style terminal.Style) {
	colour := terminal.Green
	if !overview.Summary.GateMet() {
		colour = terminal.Red
	}
	fmt.Fprintf(w, "\n%s\n", style.Paint(colour, verdict(overview)))
}

func rows(groups []*manifest.Group) []*manifest.Group {
	split := slices.IndexFunc(groups, func(g *manifest.Group) bool { return g.Job != "" })
	byProvider, byJob := groups[:max(split, 0)], groups[max(split, 0):]
	if len(byJob) == len(byProvider) {
		return byJob
	}
	if len(byJob) > maxJobRows {
		byJob = slices.DeleteFunc(slices.Clone(byJob), func(g *manifest.Group) bool { return *g.GateMet })
		byJob = byJob[:min(len(byJob), maxJobRows)]
	}
	return slices.Concat(byJob, byProvider)
}

// remarks are the notes of each group, as sentences.
func remarks(groups []*manifest.Group) (all []string) {
	for _, group := range groups {
		if notes := notes(group); len(notes) > 0 {
			all = append(all, group.Job+" on "+group.Provider+": "+strings.Join(notes, "; ")+".")
		}
	}
	return all
}

func colourOf(status manifest.Status) terminal.Colour {
	return map[manifest.Status]terminal.Colour{
		manifest.Passed: terminal.Green, manifest.Failed: terminal.Red, manifest.Errored: terminal.Yellow, manifest.Skipped: terminal.Grey,
	}[status]
}
