package devin

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/providers/internal/driver"
)

const rejectedCall = "rejected a tool call"

// trajectory is the ATIF file that --export writes.
type trajectory struct {
	SessionID string `json:"session_id"`
	Agent     struct {
		Model string `json:"model_name"`
	} `json:"agent"`
	Steps  []step `json:"steps"`
	Totals struct {
		Prompt     *int64   `json:"total_prompt_tokens"`
		Completion *int64   `json:"total_completion_tokens"`
		Cached     *int64   `json:"total_cached_tokens"`
		CostUSD    *float64 `json:"total_cost_usd"`
	} `json:"final_metrics"`
}

type step struct {
	Source string `json:"source"`
	Model  string `json:"model_name"`
	// Message is a string or a list of parts.
	Message json.RawMessage `json:"message"`
	Calls   []struct {
		ID    string          `json:"tool_call_id"`
		Tool  string          `json:"function_name"`
		Input json.RawMessage `json:"arguments"`
	} `json:"tool_calls"`
	Observation struct {
		Results []struct {
			CallID  string          `json:"source_call_id"`
			Content json.RawMessage `json:"content"`
		} `json:"results"`
	} `json:"observation"`
	Metrics struct {
		Prompt     *int64   `json:"prompt_tokens"`
		Completion *int64   `json:"completion_tokens"`
		Cached     *int64   `json:"cached_tokens"`
		CostUSD    *float64 `json:"cost_usd"`
	} `json:"metrics"`
}

// Devin's wording for limits is unconfirmed, so these are the usual words.
var phrases = append([]driver.Phrase{{Words: "untrusted workspace", Kind: providers.KindSetup}}, driver.CommonPhrases...)

func conclude(output driver.Output, export []byte, emit func(providers.Event)) (providers.Result, *providers.Error) {
	result, answered := readExport(export, emit)
	result.Exit = output.Exit
	if !output.Exit.Is(0) {
		result.Text = ""
		kind := driver.Classify(driver.Complaint(output.Exit.StderrTail), phrases, providers.KindExit)
		return result, driver.ExitError(kind, output.Exit)
	}
	if !answered {
		result.Text = strings.TrimSpace(driver.StripEscapes(output.Text))
		result.Warn("Devin exported no answer, so this is all that it printed")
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
		result.Warn(rejection)
	}
	return result, nil
}

// readExport reads the last turn of a session.
func readExport(export []byte, emit func(providers.Event)) (result providers.Result, answered bool) {
	var t trajectory
	if json.Unmarshal(export, &t) != nil {
		return result, false
	}
	result.SessionID, result.Model = t.SessionID, t.Agent.Model
	first := 0
	for i, step := range t.Steps {
		if step.Source == "user" {
			first = i
		}
	}
	resumed := slices.ContainsFunc(t.Steps[:first], func(s step) bool { return s.Source == "agent" })
	for _, step := range t.Steps[first:] {
		if step.Source == "agent" {
			result.Text, result.Model, answered = replay(step, emit), cmp.Or(step.Model, result.Model), true
			result.Usage = result.Usage.Plus(usageOf(step.Metrics.Prompt, step.Metrics.Completion, step.Metrics.Cached))
			result.CostUSD = providers.Sum(result.CostUSD, step.Metrics.CostUSD)
		}
	}
	if totals := t.Totals; !resumed { // whether they span the earlier turns is not documented
		result.Usage = cmp.Or(usageOf(totals.Prompt, totals.Completion, totals.Cached), result.Usage)
		result.CostUSD = cmp.Or(totals.CostUSD, result.CostUSD)
	}
	return result, answered
}

// replay emits a step's events, and returns its text unless that is narration.
func replay(s step, emit func(providers.Event)) string {
	text := driver.TextOf(s.Message)
	if text != "" {
		emit(providers.Event{Kind: providers.EventMessage, Text: text})
	}
	for _, call := range s.Calls {
		text = ""
		emit(providers.Event{Kind: providers.EventToolUse, CallID: call.ID, Tool: call.Tool, Input: call.Input})
	}
	for _, result := range s.Observation.Results {
		emit(providers.Event{Kind: providers.EventToolResult, CallID: result.CallID, Text: driver.TextOf(result.Content)})
	}
	return text
}

func usageOf(prompt, completion, cached *int64) *providers.Usage {
	if prompt == nil {
		return nil
	}
	return &providers.Usage{Input: new(*prompt - *cmp.Or(cached, new(int64))), Output: completion, CacheRead: cached}
}
