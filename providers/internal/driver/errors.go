package driver

import (
	"cmp"
	"encoding/json"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/agentbatch/agentbatch/providers"
)

// escapes matches a terminal's control sequences and operating system commands.
var escapes = regexp.MustCompile(`\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\a\x1b]*(?:\a|\x1b\\)`)

// StripEscapes removes colours and cursor movements from text meant for a terminal.
func StripEscapes(text string) string { return escapes.ReplaceAllString(text, "") }

// ExitError describes a process that ended badly and gave no reason but its stderr.
func ExitError(kind providers.ErrorKind, exit providers.Exit) *providers.Error {
	if complaint := Complaint(exit.StderrTail); complaint != "" {
		return providers.Errorf(kind, "%s: %s", exit.Status, complaint)
	}
	return providers.Errorf(kind, "%s", exit.Status)
}

// Unfinished describes a stream that has no final event. The phrases are looked for on stderr.
func Unfinished(exit providers.Exit, phrases ...Phrase) *providers.Error {
	if exit.Is(0) {
		return providers.Errorf(providers.KindProtocol, "the output ended before the final event")
	}
	return ExitError(Classify(exit.StderrTail, phrases, providers.KindExit), exit)
}

// Complaint picks the line of stderr most likely to say what went wrong: the
// last that starts with "error", else the last.
func Complaint(stderr string) string {
	var last, lastError string
	for line := range strings.Lines(StripEscapes(stderr)) {
		if line = strings.TrimSpace(line); line != "" && !strings.HasPrefix(line, "at ") { // not a stack frame
			last = line
		}
		if strings.HasPrefix(strings.ToLower(line), "error") {
			lastError = line
		}
	}
	return cmp.Or(lastError, last)
}

// Phrase ties words in a CLI's error message to what they mean.
type Phrase struct {
	Words string
	Kind  providers.ErrorKind
}

// Classify returns the kind of the first phrase that an error message holds, in any case.
func Classify(message string, phrases []Phrase, otherwise providers.ErrorKind) providers.ErrorKind {
	message = strings.ToLower(message)
	for _, phrase := range phrases {
		if strings.Contains(message, phrase.Words) {
			return phrase.Kind
		}
	}
	return otherwise
}

// CommonPhrases are the usual words, for a CLI whose own are not known.
var CommonPhrases = []Phrase{
	{"usage limit", providers.KindUsageLimit}, // first, because its message may suggest another login
	{"login", providers.KindAuth},
	{"refresh token", providers.KindAuth},
	{"logged in", providers.KindAuth},
	{"unauthorized", providers.KindAuth},
	{"authentication", providers.KindAuth},
	{"api key", providers.KindAuth},
	{"no auth type", providers.KindAuth},
	{"rate limit", providers.KindRateLimit},
	{"quota", providers.KindUsageLimit},
	{"limit reached", providers.KindUsageLimit},
	{"limit will reset", providers.KindUsageLimit},
	{"unknown model", providers.KindInvalidRequest},
	{"does not exist", providers.KindInvalidRequest},
	{"too long", providers.KindInvalidRequest},
	{"no saved session", providers.KindSessionNotFound},
	{"session not found", providers.KindSessionNotFound},
}

// ToolEnd returns the event that ends a tool call. A failure that holds one of the refusals is a denial.
func ToolEnd(id, output string, failed bool, refusals []string) providers.Event {
	for _, words := range refusals {
		if failed && strings.Contains(output, words) {
			return providers.Event{Kind: providers.EventDenial, CallID: id, Text: output}
		}
	}
	return providers.Event{Kind: providers.EventToolResult, CallID: id, Text: output, Failed: failed}
}

// PolicyBreach is the error for a CLI that offers a tool that the policy does not allow.
func PolicyBreach(tools ...string) *providers.Error {
	return providers.Errorf(providers.KindSetup, `the CLI offers tools that the policy does not allow (%s), so it was stopped; run "agentbatch doctor --verify"`,
		strings.Join(tools, ", "))
}

// TextOf returns the text of content that is a string or a list of parts.
func TextOf(content json.RawMessage) string {
	value := gjson.ParseBytes(content)
	if !value.IsArray() {
		return value.Str
	}
	var text strings.Builder
	for part := range value.Values() {
		text.WriteString(cmp.Or(part.Get("text").Str, part.Get("content.text").Str))
	}
	return text.String()
}
