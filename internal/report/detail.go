package report

import (
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tidwall/gjson"
	"github.com/tidwall/pretty"

	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/internal/terminal"
	"github.com/agentbatch/agentbatch/providers"
)

// detail is one trial, ready to be shown.
type detail struct {
	ID       string           `json:"id"`
	Status   manifest.Status  `json:"status"`
	Reason   *manifest.Reason `json:"reason"`
	Facts    []string         `json:"facts"`
	Vars     [][2]string      `json:"vars"`
	Prompt   string           `json:"prompt"`
	Answer   *string          `json:"answer"`
	Checks   []manifest.Check `json:"checks"`
	Warnings []string         `json:"warnings"`
	Steps    []step           `json:"steps"`
	Patch    string           `json:"patch"`
	Attempts []string         `json:"attempts"`
	// Cut says that some text was too long.
	Cut bool `json:"cut"`
}

type step struct {
	At    string `json:"at"`
	Title string `json:"title"`
	Text  string `json:"text"`
}

// shortText is the limit of a variable, and the least of one step of a transcript.
const shortText = 2000

// textLimit is the most characters of each prompt, answer, transcript and patch that a page holds, so that it still opens.
func textLimit(trials int) int { return min(max(200_000_000/max(trials, 1), 1000), 500_000) }

// detailOf turns a transcript or a patch that cannot be read into a warning, since the rest still stands.
func detailOf(view *manifest.View, r *manifest.Result, limit int) *detail {
	d := &detail{ID: r.ID, Status: r.Status, Reason: r.Reason, Facts: factsOf(r), Checks: r.Checks, Warnings: r.Warnings}
	fit := func(text string, limit int) string {
		short := terminal.Shorten(text, limit)
		d.Cut = d.Cut || short != text
		return short
	}
	if d.Prompt = fit(r.Prompt, limit); r.Text != nil {
		d.Answer = new(fit(laidOut(*r.Text, limit), limit))
	}
	for name, value := range gjson.ParseBytes(r.Vars).All() {
		d.Vars = append(d.Vars, [2]string{name.Str, terminal.Shorten(value.String(), min(limit, shortText))})
	}
	for _, attempt := range attemptsOf(r) {
		d.Attempts = append(d.Attempts, fit(attempt, limit))
	}
	patch, err := view.Patch(r, int64(limit)*utf8.UTFMax+1)
	if d.Patch = fit(patch, limit); err != nil {
		d.Warnings = append(d.Warnings, err.Error())
	}

	room := limit
	for event, err := range view.Transcript(r) {
		if err != nil {
			d.Warnings = append(d.Warnings, err.Error())
		} else if d.Cut = d.Cut || room <= 0; room <= 0 {
			break
		} else if event.Kind != providers.EventPrompt || len(d.Steps) > 0 {
			title, text := describe(event)
			d.Steps = append(d.Steps, step{duration(&event.AtMS), title, fit(text, max(limit/10, shortText))})
			room -= len(title) + len(d.Steps[len(d.Steps)-1].Text)
		}
	}
	if len(d.Steps) == 1 && r.Text != nil { // it is only the answer again
		d.Steps = nil
	}
	return d
}

// laidOut indents an answer that is JSON on one line.
func laidOut(text string, limit int) string {
	if len(text) < limit/4 && !strings.Contains(strings.TrimSpace(text), "\n") && gjson.Valid(text) {
		return string(pretty.Pretty([]byte(text)))
	}
	return text
}

func factsOf(r *manifest.Result) (facts []string) {
	add := func(known bool, fact func() string) {
		if known {
			facts = append(facts, fact())
		}
	}
	add(r.Model != nil, func() string { return *r.Model })
	add(r.DurationMS != nil, func() string { return duration(r.DurationMS) })
	add(r.Usage != nil, func() string { return tokens(r.Usage) + " tokens" })
	add(r.CostUSD != nil, func() string { return dollars(r.CostUSD) })
	add(r.Repairs > 0, func() string { return terminal.Count(r.Repairs, "repair") })
	return facts
}

func attemptsOf(r *manifest.Result) (all []string) {
	for i, attempt := range r.Attempts {
		text := fmt.Sprintf("%d. %s", i+1, attempt.StartedAt.UTC().Format(time.DateTime+" UTC"))
		if attempt.ExitCode != nil {
			text += fmt.Sprint(", exit code ", *attempt.ExitCode)
		}
		if attempt.Reason != nil {
			text += fmt.Sprintf(", %s: %s", attempt.Reason.Kind, attempt.Reason.Message)
		}
		if attempt.StderrTail != "" {
			text += "\nstderr: " + attempt.StderrTail
		}
		all = append(all, text)
	}
	return all
}

func describe(step manifest.Step) (title, text string) {
	switch {
	case step.Kind == providers.EventToolUse:
		return "calls " + step.Tool, string(step.Input)
	case step.Kind == providers.EventToolResult && step.Failed:
		return step.Tool + " fails", step.Text
	case step.Kind == providers.EventToolResult:
		return step.Tool + " returns", step.Text
	case step.Kind == providers.EventDenial:
		return step.Tool + " is denied", step.Text
	case step.Kind == providers.EventDelta:
		return "unfinished message", step.Text
	default:
		return string(step.Kind), step.Text
	}
}
