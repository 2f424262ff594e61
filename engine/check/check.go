// Package check decides whether an answer is right.
package check

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/internal/rawjson"
	"github.com/agentbatch/agentbatch/internal/terminal"
)

// Kind is a check's key in a job file.
type Kind string

// The kinds of check.
const (
	Equals    Kind = "equals"
	Contains  Kind = "contains"
	Matches   Kind = "matches"
	JQ        Kind = "jq"
	Run       Kind = "run"
	ToolUsed  Kind = "tool_used"
	SkillUsed Kind = "skill_used"
	Changed   Kind = "changed"
	Judge     Kind = "judge"
)

// Check is one check, for one case.
type Check struct {
	Kind Kind   `json:"kind"`
	Name string `json:"name,omitempty"`
	Not  bool   `json:"not,omitempty"`
	// Value is the text, pattern, expression, shell command, name, glob or rubric.
	Value string `json:"value,omitempty"`
	// At is a jq path to a part of the answer's JSON.
	At         string `json:"at,omitempty"`
	IgnoreCase bool   `json:"ignore_case,omitempty"`

	// Argv is a command that no shell reads.
	Argv    []string      `json:"argv,omitempty"`
	Copy    []Hidden      `json:"copy,omitempty"`
	Timeout time.Duration `json:"timeout,omitempty"`
	// Servers names the job's MCP servers.
	Servers []string `json:"servers,omitempty"`
	// Provider is the judge's label.
	Provider string `json:"provider,omitempty"`

	// Digest covers the check and its files.
	Digest string `json:"digest,omitempty"`
}

// Hidden is a file, or a directory of files, to lay at a relative path in the workspace.
type Hidden struct {
	From string `json:"from,omitempty"`
	To   string `json:"to"`
}

// Subject is what a check looks at.
type Subject struct {
	*manifest.Result
	Place
}

// finding is what a check saw.
type finding struct {
	holds bool
	// expected completes "expected …" and "did not expect …".
	expected, found string
	// hopeless fails the check even when it is negated: there was nothing to look at.
	hopeless bool
}

// Validate reports what is wrong with a check whatever the answer is.
func (c Check) Validate() (err error) {
	if c.At != "" {
		if _, err := compileJQ(c.At); err != nil || !strings.HasPrefix(c.At, ".") {
			return fmt.Errorf(`"at" is a path such as .label or .items[0].name, not %q`, c.At)
		}
	}
	switch {
	case c.Kind == Equals, len(c.Argv) > 0:
	case strings.TrimSpace(c.Value) == "":
		err = fmt.Errorf("%q is empty, so it would say nothing of the answer", c.Kind)
	case c.Kind == Matches:
		_, err = c.pattern()
	case c.Kind == JQ:
		_, err = compileJQ(c.Value)
		err = cmp.Or(err, unknownResultField(c.Value))
	case c.Kind == Changed && !doublestar.ValidatePattern(c.Value):
		err = fmt.Errorf("%q is not a glob", c.Value)
	}
	return err
}

// Apply makes a check of any kind but Judge.
func (c Check) Apply(ctx context.Context, subject Subject) manifest.Check {
	var f finding
	var err error
	switch c.Kind {
	case Equals, Contains, Matches:
		f, err = c.compare(ctx, subject)
	case JQ:
		f, err = c.query(ctx, subject)
	case Run:
		f, err = c.run(ctx, subject)
	case ToolUsed, SkillUsed:
		f, err = c.used(subject)
	case Changed:
		f, err = c.changed(subject)
	default:
		err = fmt.Errorf("a check of kind %q cannot be made here", c.Kind)
	}
	return c.verdict(f, err)
}

// Verdict returns the check's record with a status that was not its own to find.
func (c Check) Verdict(status manifest.Status, message string) manifest.Check {
	return manifest.Check{Name: cmp.Or(c.Name, strings.TrimSpace(string(c.Kind)+" "+c.At)), Kind: string(c.Kind), Status: status, Message: message, Digest: c.Digest}
}

func (c Check) verdict(f finding, err error) manifest.Check {
	switch {
	case err != nil:
		return c.Verdict(manifest.Errored, err.Error())
	case f.holds != c.Not && !f.hopeless:
		return c.Verdict(manifest.Passed, "")
	case c.Not:
		return c.Verdict(manifest.Failed, "did not expect "+f.expected+", and found "+f.found)
	default:
		return c.Verdict(manifest.Failed, "expected "+f.expected+", found "+f.found)
	}
}

// shown is the most of a text that a message holds, in characters.
const shown = 300

func quote(text string) string { return rawjson.Quote(shorten(text)) }

// shorten cuts between words, so that no part of a secret is left to escape masking.
func shorten(text string) string {
	short := terminal.Shorten(text, shown)
	if short != text {
		short = short[:strings.LastIndexAny(short, " \n,\"")+1] + "…"
	}
	return short
}
