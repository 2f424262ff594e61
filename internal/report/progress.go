package report

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
	"unicode/utf8"

	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/internal/terminal"
)

const maxInFlightRows = 10

// barLayout is one way to fit a provider's line. Its formats are those of the passed, failed, errored and skipped.
type barLayout struct {
	bar, label int
	formats    [4]string
}

var (
	inWords    = [4]string{"%d passed", "%d failed", "%d errored", "%d skipped"}
	inMarks    = [4]string{"✓%d", "✗%d", "!%d", "-%d"}
	barLayouts = []barLayout{{16, 24, inWords}, {8, 24, inWords}, {16, 24, inMarks}, {8, 18, inMarks}, {0, 12, inMarks}}
)

// Bars writes a line for each provider, and one for each account that is paused. A zero now is for a run that has stopped.
func Bars(w io.Writer, progress *manifest.Progress, now time.Time, style terminal.Style) {
	tooWide := func(line string) bool { return style.Width > 0 && utf8.RuneCountInString(line) > style.Width }
	var layout barLayout // the first that fits, or else the last
	for _, layout = range barLayouts {
		if !slices.ContainsFunc(strings.Split(layout.table(progress, now, terminal.Style{}), "\n"), tooWide) {
			break
		}
	}
	fmt.Fprint(w, layout.table(progress, now, style))
	for _, one := range progress.Providers {
		for _, pause := range progress.Pauses { // workers may have several logins to one account's CLI
			if login, its := strings.CutPrefix(pause.Account+"@", one.Account+"@"); its && pause.Until.After(now) && one.Pending > 0 && !now.IsZero() {
				who := strings.TrimSuffix(one.Provider+"@"+strings.TrimSuffix(login, "@"), "@")
				fmt.Fprintln(w, style.Paint(terminal.Yellow, fmt.Sprintf("%s is paused until %s (%s)", terminal.Line(who), clock(pause.Until, now), pause.Reason.Kind)))
			}
		}
	}
}

func (l barLayout) table(progress *manifest.Progress, now time.Time, style terminal.Style) string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', tabwriter.DiscardEmptyColumns)
	for _, one := range progress.Providers {
		var skipped, cost, left string
		if one.Skipped > 0 {
			skipped = fmt.Sprintf(l.formats[3], one.Skipped)
		}
		if one.CostUSD != nil {
			cost = dollars(one.CostUSD)
		}
		if d, known := progress.TimeLeft(one, now); known && one.Pending > 0 && !now.IsZero() {
			left = Roughly(d) + " left"
		}
		fmt.Fprintln(table, strings.Join([]string{
			terminal.Line(terminal.Shorten(one.Provider, l.label)), bar(one.Counts, l.bar, style), fmt.Sprintf("%d/%d", one.Passed+one.Failed+one.Errored, one.Total),
			fmt.Sprintf(l.formats[0], one.Passed), fmt.Sprintf(l.formats[1], one.Failed), fmt.Sprintf(l.formats[2], one.Errored), skipped, cost, left,
		}, "\v"))
	}
	_ = table.Flush()
	return text.String()
}

func bar(counts manifest.Counts, length int, style terminal.Style) string {
	var text strings.Builder
	done, drawn := 0, 0
	part := func(colour terminal.Colour, mark string, trials int) {
		done += trials
		width := done*length/max(counts.Total, 1) - drawn
		drawn += width
		text.WriteString(style.Paint(colour, strings.Repeat(mark, width)))
	}
	part(terminal.Green, "█", counts.Passed)
	part(terminal.Red, "▓", counts.Failed)
	part(terminal.Yellow, "▒", counts.Errored)
	part(terminal.Grey, "░", counts.Skipped+counts.Pending)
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
	switch {
	case view.Live:
		state, moment = "is running", now
	case view.OnWorkers:
		state = "was left to its workers; this is what had been recorded by then"
	case view.Run.EndedAt != nil:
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
	if !view.Live && !view.OnWorkers {
		writeVerdict(w, view.Overview, style)
	}
}
