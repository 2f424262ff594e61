package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/agentbatch/agentbatch/internal/compare"
	"github.com/agentbatch/agentbatch/internal/terminal"
)

const maxFlipsShown = 20

// Comparison writes a comparison for a terminal.
func Comparison(w io.Writer, c *compare.Comparison) {
	name := func(side compare.Side) string {
		return terminal.Line(strings.Join(strings.Fields(side.Run+" "+side.Job+" "+side.Provider), " "))
	}
	fmt.Fprintf(w, "First:  %s\nSecond: %s\n", name(c.First), name(c.Second))
	for _, pair := range pairings(c) {
		fmt.Fprintf(w, "\n%s: %s\n", terminal.Line(pair.Title), pair.Figures)
		for _, note := range pair.Notes {
			fmt.Fprintf(w, "  %s\n", terminal.Line(note))
		}
		for _, flip := range pair.Flipped[:min(len(pair.Flipped), maxFlipsShown)] {
			fmt.Fprintf(w, "  case %s: %d/%d -> %d/%d\n", terminal.Line(flip.Case), flip.First.Passed, flip.First.Trials, flip.Second.Passed, flip.Second.Trials)
		}
		if more := len(pair.Flipped) - maxFlipsShown; more > 0 {
			fmt.Fprintf(w, "  and %d more; compare --json has them all\n", more)
		}
	}
	if c.Unpaired != [2]int{} {
		fmt.Fprintf(w, "\nUnpaired cases: %d only in the first, %d only in the second.\n", c.Unpaired[0], c.Unpaired[1])
	}
}

// pairing is a group of a comparison, in words.
type pairing struct {
	*compare.Group
	Title   string   `json:"title"`
	Figures string   `json:"figures"`
	Notes   []string `json:"notes"`
}

func pairings(c *compare.Comparison) (all []pairing) {
	for _, g := range cmp.Or(c, &compare.Comparison{}).Groups {
		job := g.Job
		if g.AllJobs {
			job = "all jobs"
		}
		title := strings.Join(slices.DeleteFunc([]string{job, g.Provider}, func(part string) bool { return part == "" }), " on ")
		pair := pairing{Group: g, Title: cmp.Or(title, "Pass rate"), Notes: []string{meaning(g)}}
		pair.Figures = fmt.Sprintf("%s -> %s over %s, %s points (95%% interval %s to %s).",
			percent(g.Rates[0]), percent(g.Rates[1]), terminal.Count(g.Cases, "case"), points(g.Difference), points(g.CI95[0]), points(g.CI95[1]))
		if g.Errors != [2]int{} {
			pair.Notes = append(pair.Notes, fmt.Sprintf("Errors, which are left out: %d and %d.", g.Errors[0], g.Errors[1]))
		}
		if !g.AllJobs {
			pair.Notes = append(pair.Notes, "What differs: "+cmp.Or(strings.Join(g.Changes, "; "), "nothing that is recorded")+".")
		}
		all = append(all, pair)
	}
	return all
}

func meaning(g *compare.Group) string {
	switch {
	case g.WithinNoise:
		return "The difference is within noise."
	case g.Difference > 0:
		return "The second is better."
	default:
		return "The second is worse."
	}
}

func points(difference float64) string { return fmt.Sprintf("%+.1f", 100*difference) }
