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
	for _, g := range c.Groups {
		job := g.Job
		if g.AllJobs {
			job = "all jobs"
		}
		title := strings.Join(slices.DeleteFunc([]string{job, g.Provider}, func(part string) bool { return part == "" }), " on ")
		fmt.Fprintf(w, "\n%s: %s -> %s over %s, %s points (95%% interval %s to %s).\n  %s\n", terminal.Line(cmp.Or(title, "Pass rate")),
			percent(g.Rates[0]), percent(g.Rates[1]), terminal.Count(g.Cases, "case"), points(g.Difference), points(g.CI95[0]), points(g.CI95[1]), meaning(g))
		if g.Errors != [2]int{} {
			fmt.Fprintf(w, "  Errors, which are left out: %d and %d.\n", g.Errors[0], g.Errors[1])
		}
		if !g.AllJobs {
			fmt.Fprintf(w, "  What differs: %s.\n", terminal.Line(cmp.Or(strings.Join(g.Changes, "; "), "nothing that is recorded")))
		}
		for _, flip := range g.Flipped[:min(len(g.Flipped), maxFlipsShown)] {
			fmt.Fprintf(w, "  case %s: %d/%d -> %d/%d\n", terminal.Line(flip.Case), flip.First.Passed, flip.First.Trials, flip.Second.Passed, flip.Second.Trials)
		}
		if more := len(g.Flipped) - maxFlipsShown; more > 0 {
			fmt.Fprintf(w, "  and %d more; --json has them all\n", more)
		}
	}
	if c.Unpaired != [2]int{} {
		fmt.Fprintf(w, "\nUnpaired cases: %d only in the first, %d only in the second.\n", c.Unpaired[0], c.Unpaired[1])
	}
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
