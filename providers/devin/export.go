package devin

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/providers/internal/oneshot"
)

const rejectedCall = "rejected a tool call"

// trajectory is the ATIF file that --export writes.
type trajectory struct {
	SessionID string `json:"session_id"`
	Agent     struct {
		Model string `json:"model_name"`
	} `json:"agent"`
	Steps []struct {
		Source string `json:"source"`
		Model  string `json:"model_name"`
		// Message is a string or a list of parts.
		Message json.RawMessage   `json:"message"`
		Calls   []json.RawMessage `json:"tool_calls"`
	} `json:"steps"`
	Totals struct {
		Prompt     *int64   `json:"total_prompt_tokens"`
		Completion *int64   `json:"total_completion_tokens"`
		Cached     *int64   `json:"total_cached_tokens"`
		CostUSD    *float64 `json:"total_cost_usd"`
	} `json:"final_metrics"`
}

// Devin's wording for limits is unconfirmed, so these are the usual words.
var phrases = []oneshot.Phrase{
	{Words: "login", Kind: providers.KindAuth},
	{Words: "logged in", Kind: providers.KindAuth},
	{Words: "unauthorized", Kind: providers.KindAuth},
	{Words: "unknown model", Kind: providers.KindInvalidRequest},
	{Words: "too long", Kind: providers.KindInvalidRequest},
	{Words: "rate limit", Kind: providers.KindRateLimit},
	{Words: "usage limit", Kind: providers.KindUsageLimit},
	{Words: "quota", Kind: providers.KindUsageLimit},
	{Words: "untrusted workspace", Kind: providers.KindSetup},
}

func conclude(output oneshot.Output, export []byte) (providers.Result, *providers.Error) {
	result, answered := readExport(export)
	result.Exit = output.Exit
	if !output.Exit.Is(0) {
		result.Text = ""
		kind := oneshot.Classify(oneshot.Complaint(output.Exit.StderrTail), phrases, providers.KindExit)
		return result, oneshot.ExitError(kind, output.Exit)
	}
	if !answered {
		result.Text = strings.TrimSpace(oneshot.StripEscapes(output.Text))
		oneshot.Warn(&result.Warnings, "Devin exported no answer, so this is all that it printed")
	}

	// A rejected call leaves the exit code at 0.
	const rejection = "Devin rejected a tool call that needed approval"
	rejected := strings.Contains(output.Exit.StderrTail, rejectedCall)
	switch {
	case result.Text == "" && rejected:
		return result, providers.Errorf(providers.KindProtocol, "%s, and stopped without an answer", rejection)
	case result.Text == "":
		return result, providers.Errorf(providers.KindProtocol, "Devin exited without an answer")
	case rejected:
		oneshot.Warn(&result.Warnings, rejection)
	}
	return result, nil
}

func readExport(export []byte) (result providers.Result, answered bool) {
	var t trajectory
	if json.Unmarshal(export, &t) != nil {
		return result, false
	}
	result.SessionID, result.Model, result.CostUSD = t.SessionID, t.Agent.Model, t.Totals.CostUSD
	for _, step := range t.Steps {
		if step.Source == "agent" {
			result.Text, result.Model, answered = textOf(step.Message), cmp.Or(step.Model, result.Model), true
			if len(step.Calls) > 0 { // narration
				result.Text = ""
			}
		}
	}
	if totals := t.Totals; totals.Prompt != nil {
		result.Usage = &providers.Usage{Input: totals.Prompt, Output: totals.Completion, CacheRead: totals.Cached}
		if totals.Cached != nil {
			result.Usage.Input = new(*totals.Prompt - *totals.Cached)
		}
	}
	return result, answered
}

func textOf(message json.RawMessage) string {
	value := gjson.ParseBytes(message)
	if !value.IsArray() {
		return value.Str
	}
	var text strings.Builder
	for part := range value.Values() {
		text.WriteString(part.Get("text").Str)
	}
	return text.String()
}
