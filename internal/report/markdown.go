package report

import (
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/internal/compare"
	"github.com/agentbatch/agentbatch/internal/terminal"
)

// maxMarkdownRows keeps a summary within the 1 MiB that GitHub allows a step.
const maxMarkdownRows = 100

// Markdown writes a run's summary, with the comparison if there is one.
func Markdown(w io.Writer, overview *manifest.Overview, comparison *compare.Comparison) {
	fmt.Fprintf(w, "## %s\n\n**%s**\n\n", markdownText(overview.Run.Suite), verdict(overview))
	groups := rows(overview.Summary.Groups)
	groups = groups[:min(len(groups), maxMarkdownRows)]
	shown := columns(groups)
	row := func(cell func(column) string) {
		for _, c := range shown {
			fmt.Fprint(w, "| ", cell(c), " ")
		}
		fmt.Fprintln(w, "|")
	}
	row(func(c column) string { return c.title })
	row(func(column) string { return "---" })
	for _, group := range groups {
		row(func(c column) string { return markdownText(c.of(group)) })
	}

	list := func(title string, items []string) {
		if len(items) > 0 {
			fmt.Fprintf(w, "\n### %s\n\n", title)
		}
		for _, item := range items[:min(len(items), maxMarkdownRows)] {
			fmt.Fprintln(w, "-", item)
		}
	}
	var notes, compared, examples []string
	for _, remark := range remarks(groups) {
		notes = append(notes, markdownText(remark))
	}
	for _, pair := range pairings(comparison) {
		compared = append(compared, fmt.Sprintf("**%s**: %s %s", markdownText(pair.Title), markdownText(pair.Figures), markdownText(strings.Join(pair.Notes, " "))))
	}
	for _, example := range overview.Examples {
		examples = append(examples, fmt.Sprintf("**%s** %s: %s: %s%s", example.Status, markdownCode(example.ID), markdownText(string(example.Reason.Kind)),
			markdownText(example.Reason.Message), alike(example)))
	}
	list("Notes", notes)
	list("Against the baseline", compared)
	list("The first that did not pass", examples)
}

var (
	markup = regexp.MustCompile("[\\\\`*_\\[\\]|~$#!]|^[-+]")
	// A word joiner is invisible, and keeps an address, a mention or a reference from being made a link.
	linkable = regexp.MustCompile(`(?i):/|www\.|@\w|#\d|:[a-z_+-]+:`)
	entities = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")
)

// markdownText returns text that stays text, on one line.
func markdownText(text string) string {
	text = terminal.Line(terminal.Shorten(strings.TrimSpace(text), maxReasonSize))
	text = linkable.ReplaceAllStringFunc(text, func(start string) string { return start[:1] + "\u2060" + start[1:] })
	return entities.Replace(markup.ReplaceAllString(text, `\$0`))
}

// markdownCode returns text that can be copied as it is.
func markdownCode(text string) string {
	fence := strings.Repeat("`", strings.Count(text, "`")+1)
	return fence + " " + terminal.Line(text) + " " + fence
}
