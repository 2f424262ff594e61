package engine

import (
	"encoding/json"
	"slices"

	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/engine/suite"
	"github.com/agentbatch/agentbatch/internal/secret"
	"github.com/agentbatch/agentbatch/providers"
)

func newResult(trial suite.Trial) *manifest.Result {
	return &manifest.Result{
		ID: trial.ID, Job: trial.Job, Case: trial.Case, Provider: trial.Provider, Repeat: trial.Repeat,
		Vars: trial.Vars, Prompt: trial.Request.Prompt, RequestedModel: manifest.Known(trial.Request.Model.String()),
		Attempts: []manifest.Attempt{}, Checks: []manifest.Check{},
	}
}

func conclude(result *manifest.Result, reason *manifest.Reason) *manifest.Result {
	result.Reason, result.Status = reason, reason.Status()
	return result
}

func fill(result *manifest.Result, answer providers.Result, seesTools bool) {
	result.DurationMS, result.CostUSD = new(answer.Elapsed.Milliseconds()), answer.CostUSD
	result.Usage, result.UsageByModel = answer.Usage, answer.UsageByModel
	result.Model, result.SessionID = manifest.Known(answer.Model), manifest.Known(answer.SessionID)
	result.SchemaMode, result.JSON, result.Repairs, result.Warnings = answer.SchemaMode, answer.JSON, answer.Repairs, answer.Warnings
	if answer.Answered {
		result.Text = &answer.Text
	}
	if !seesTools && len(answer.ToolCalls) == 0 {
		return
	}
	only := func(keep func(providers.ToolCall) bool) []providers.ToolCall {
		return slices.DeleteFunc(append([]providers.ToolCall{}, answer.ToolCalls...), func(call providers.ToolCall) bool { return !keep(call) })
	}
	result.ToolCalls = only(func(providers.ToolCall) bool { return true })
	result.Denials = only(func(call providers.ToolCall) bool { return call.Status == providers.CallDenied })
	result.SubagentCalls = only(func(call providers.ToolCall) bool { return call.Subagent })
}

// mask comes after grading, which sees the answer as it is.
func mask(masker secret.Masker, result *manifest.Result) {
	result.Masked = result.Masked || result.Text != nil && masker.Text(*result.Text) != *result.Text
	texts := []*string{&result.ID, &result.Case, &result.Prompt, result.Text, result.Model, result.SessionID}
	if result.Reason != nil {
		texts = append(texts, &result.Reason.Message)
	}
	for _, list := range [][]string{result.Warnings, result.Changed, result.Unpatched} {
		for i := range list {
			texts = append(texts, &list[i])
		}
	}
	for i := range result.Checks {
		texts = append(texts, &result.Checks[i].Message)
	}
	for i := range result.Attempts {
		texts = append(texts, &result.Attempts[i].StderrTail)
	}
	for _, text := range texts {
		if text != nil {
			*text = masker.Text(*text)
		}
	}
	result.Vars, result.JSON = maskJSON(masker, result.Vars), maskJSON(masker, result.JSON)
	for _, calls := range [][]providers.ToolCall{result.ToolCalls, result.Denials, result.SubagentCalls} {
		for i := range calls {
			calls[i].Tool, calls[i].Input = masker.Text(calls[i].Tool), maskJSON(masker, calls[i].Input)
		}
	}
}

func maskJSON(masker secret.Masker, value json.RawMessage) json.RawMessage {
	if len(value) == 0 {
		return nil
	}
	return json.RawMessage(masker.JSON(string(value)))
}
