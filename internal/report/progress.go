package report

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/internal/terminal"
)

const (
	barWidth        = 16
	maxLabel        = 24
	maxInFlightRows = 10
)

// Bars writes a line for each provider, and one for each account that is paused. A zero now is for a run that has stopped.
func Bars(w io.Writer, progress *manifest.Progress, now time.Time, style terminal.Style) {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', tabwriter.DiscardEmptyColumns)
	var pauses []string
	for _, one := range progress.Providers {
		cells := []string{
			terminal.Line(terminal.Shorten(one.Provider, maxLabel)), bar(one.Counts, style), fmt.Sprintf("%d/%d", one.Total-one.Pending, one.Total),
			fmt.Sprintf("%d passed", one.Passed), fmt.Sprintf("%d failed", one.Failed), terminal.Count(one.Errored, "error"), "", "", "",
		}
		if one.Skipped > 0 {
			cells[6] = fmt.Sprintf("%d skipped", one.Skipped)
		}
		if one.CostUSD != nil {
			cells[7] = dollars(one.CostUSD)
		}
		if left, known := progress.TimeLeft(one, now); known && one.Pending > 0 && !now.IsZero() {
			cells[8] = Roughly(left) + " left"
		}
		fmt.Fprintln(table, strings.Join(cells, "\v"))
		if pause, paused := progress.PauseOf(one, now); paused && !now.IsZero() {
			line := fmt.Sprintf("%s is paused until %s (%s)", terminal.Line(one.Provider), clock(pause.Until, now), pause.Reason.Kind)
			pauses = append(pauses, style.Paint(terminal.Yellow, line)+"\n")
		}
	}
	_ = table.Flush()
	fmt.Fprint(w, strings.Join(pauses, ""))
}

func bar(counts manifest.Counts, style terminal.Style) string {
	var text strings.Builder
	done, drawn := 0, 0
	part := func(colour terminal.Colour, mark string, trials int) {
		done += trials
		width := done*barWidth/max(counts.Total, 1) - drawn
		drawn += width
		text.WriteString(style.Paint(colour, strings.Repeat(mark, width)))
	}
	part(terminal.Green, "█", counts.Passed)
	part(terminal.Red, "▓", counts.Failed)
	part(terminal.Yellow, "▒", counts.Errored+counts.Skipped)
	part(terminal.Grey, "░", counts.Pending)
	return text.String()
}

// Roughly returns a duration to the second, or to the minute if it is long.
func Roughly(d time.Duration) string {
	if d < 10*time.Minute {
		return max(d.Round(time.Second), time.Second).String()
	}
	return strings.TrimSuffix(d.Round(time.Minute).String(), "0s")
}

func clock(at, now time.Time) string {
	if at = at.Local(); at.Format(time.DateOnly) != now.Local().Format(time.DateOnly) {
		return at.Format("Mon 2 Jan 15:04")
	}
	return at.Format(time.TimeOnly)
}

// Status writes how a run stands.
func Status(w io.Writer, view *manifest.View, now time.Time, style terminal.Style) {
	state, moment := "was cut short", time.Time{}
	if view.Live {
		state, moment = "is running", now
	} else if view.Run.EndedAt != nil {
		state = "ended at " + clock(*view.Run.EndedAt, now)
	}
	fmt.Fprintf(w, "%s began at %s, and %s.\n\n", terminal.Line(view.Dir), clock(view.Run.StartedAt, now), state)
	Bars(w, view.Progress, moment, style)
	if inFlight := view.Progress.InFlight; view.Live && len(inFlight) > 0 {
		fmt.Fprintf(w, "\n%d in flight:\n", len(inFlight))
		for _, attempt := range inFlight[:min(len(inFlight), maxInFlightRows)] {
			fmt.Fprintf(w, "  %s, for %s\n", terminal.Line(attempt.Trial), Roughly(now.Sub(attempt.Since)))
		}
	}
	writeExamples(w, view.Overview, style)
	if !view.Live {
		writeVerdict(w, view.Overview, style)
	}
}
