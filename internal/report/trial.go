package report

import (
	"fmt"
	"io"
	"math"
	"path/filepath"
	"strings"

	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/internal/terminal"
)

// Trial writes one result, whole. All text of the user's or the agent's is indented, so that none can pass for a heading.
func Trial(w io.Writer, view *manifest.View, r *manifest.Result, style terminal.Style) {
	d := detailOf(view, r, math.MaxInt32)
	fmt.Fprintf(w, "%s %s\n", style.Paint(colourOf(d.Status), string(d.Status)), terminal.Line(d.ID))
	if len(d.Facts) > 0 {
		fmt.Fprintln(w, indent(strings.Join(d.Facts, ", "), 1))
	}
	section := func(title, text string) {
		fmt.Fprintf(w, "\n%s\n%s\n", style.Paint(terminal.Grey, title), indent(text, 1))
	}
	list := func(title string, items []string) {
		for i, item := range items { // its later lines stand further in
			items[i] = strings.TrimLeft(indent(item, 2), " ")
		}
		if len(items) > 0 {
			section(title, strings.Join(items, "\n"))
		}
	}
	var checks, steps []string
	for _, check := range d.Checks {
		checks = append(checks, strings.TrimSuffix(fmt.Sprintf("%s %s: %s", check.Status, check.Name, check.Message), ": "))
	}
	for _, step := range d.Steps {
		steps = append(steps, fmt.Sprintf("%s %s: %s", step.At, step.Title, step.Text))
	}

	if d.Reason != nil && len(checks) == 0 {
		section("Reason", string(d.Reason.Kind)+": "+d.Reason.Message)
	}
	if section("Prompt", d.Prompt); d.Answer != nil {
		section("Answer", *d.Answer)
	}
	list("Checks", checks)
	list("Warnings", d.Warnings)
	list("Transcript", steps)
	if d.Patch != "" {
		section("Patch", d.Patch)
	}
	if r.Workspace != "" {
		section("Workspace", filepath.Join(view.Dir, r.Workspace))
	}
	list("Attempts", d.Attempts)
}

func indent(text string, levels int) string {
	margin := strings.Repeat("  ", levels)
	return margin + strings.ReplaceAll(terminal.Text(strings.TrimRight(text, "\n")), "\n", "\n"+margin)
}
