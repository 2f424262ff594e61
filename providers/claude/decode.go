package claude

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/providers/internal/oneshot"
)

const (
	answerTool = "StructuredOutput"
	// authRetries leaves room to refresh a token. The CLI would retry a bad key for three minutes.
	authRetries = 2
)

type decoder struct {
	result     providers.Result
	final      *record
	errorClass string

	text      string // of the current message
	continued string // of the messages before it that hit the output cap, which the result leaves out

	// The CLI rounds big integers in a structured answer and turns "5" into 5,
	// so the answer is taken from the stream, as the model wrote it.
	streamedCall string
	streamed     strings.Builder
	offered      map[string]string // by call
	lastOffered  string
	accepted     string
}

func (d *decoder) Decode(r *record, emit func(providers.Event)) *providers.Error {
	d.result.SessionID = cmp.Or(r.SessionID, d.result.SessionID)
	switch r.Type {
	case "system":
		return d.system(r, emit)
	case "stream_event":
		d.stream(r, emit)
	case "assistant":
		d.assistant(r, emit)
	case "user":
		for _, b := range r.Message.Content {
			if b.Type == "tool_result" {
				d.toolResult(b, emit)
			}
		}
	case "result":
		d.final = r
	}
	return nil
}

func (d *decoder) system(r *record, emit func(providers.Event)) *providers.Error {
	switch r.Subtype {
	case "api_retry":
		cause := r.Error
		if r.ErrorStatus != 0 {
			cause = fmt.Sprintf("%s (HTTP %d)", r.Error, r.ErrorStatus)
		}
		oneshot.Warn(&d.result.Warnings, "retried after "+cause)
		emit(providers.Event{Kind: providers.EventRetry, Text: cause})
		if r.Error == "authentication_failed" && r.Attempt > authRetries {
			return providers.Errorf(providers.KindAuth, "the API keeps rejecting the login or key: %s", cause)
		}
	case "model_fallback":
		oneshot.Warn(&d.result.Warnings, "the CLI fell back to another model")
	}
	return nil
}

func (d *decoder) stream(r *record, emit func(providers.Event)) {
	switch event := r.Event; event.Type {
	case "message_start":
		d.text = ""
	case "content_block_start":
		d.streamedCall = event.Block.ID
		d.streamed.Reset()
	case "content_block_delta":
		d.streamed.WriteString(event.Delta.PartialJSON)
		emit(providers.Event{Kind: providers.EventDelta, Text: event.Delta.Text})
	case "message_delta":
		if event.Delta.StopReason == "max_tokens" && r.ParentCall == "" {
			d.continued += d.text
		}
	}
}

func (d *decoder) assistant(r *record, emit func(providers.Event)) {
	if d.errorClass = r.Error; r.Message.Model == "<synthetic>" {
		return // the CLI's own words
	}
	if r.ParentCall == "" {
		d.result.Model = cmp.Or(r.Message.Model, d.result.Model)
	}
	for _, b := range r.Message.Content {
		switch {
		case b.Type == "text":
			d.text += b.Text
			emit(providers.Event{Kind: providers.EventMessage, Text: b.Text})
		case b.Type == "tool_use" && b.Name == answerTool:
			d.offer(b)
			emit(providers.Event{Kind: providers.EventMessage, Text: d.lastOffered})
		case b.Type == "tool_use":
			d.text, d.continued = "", ""
			emit(providers.Event{Kind: providers.EventToolUse, CallID: b.ID})
		}
	}
}

func (d *decoder) offer(call block) {
	d.lastOffered = string(call.Input)
	if written := d.streamed.String(); call.ID == d.streamedCall && json.Valid([]byte(written)) {
		d.lastOffered = written
	}
	if d.offered == nil {
		d.offered = map[string]string{}
	}
	d.offered[call.ID] = d.lastOffered
}

func (d *decoder) toolResult(b block, emit func(providers.Event)) {
	answer, isAnswer := d.offered[b.ToolUseID]
	delete(d.offered, b.ToolUseID)
	switch {
	case !isAnswer:
		emit(providers.Event{Kind: providers.EventToolResult, CallID: b.ToolUseID})
	case !b.IsError:
		d.accepted = answer
	}
}

func (d *decoder) Conclude(exit providers.Exit) (providers.Result, *providers.Error) {
	result, final := d.result, d.final
	if final == nil {
		if strings.Contains(exit.StderrTail, "--json-schema") {
			return result, oneshot.ExitError(providers.KindInvalidRequest, exit)
		}
		return result, oneshot.Unfinished(exit)
	}
	result.CostUSD = final.CostUSD
	for _, u := range final.ModelUsage {
		result.Usage = result.Usage.Plus(&providers.Usage{Input: u.Input, Output: u.Output, CacheRead: u.CacheRead, CacheWrite: u.CacheWrite, Reasoning: u.Reasoning})
		if u.CostBasis == "unknown" {
			result.CostUSD = nil
		}
	}

	switch {
	case final.Subtype == "error_max_structured_output_retries" && d.lastOffered != "":
		result.Text = d.lastOffered // for the schema as written to judge
	case final.IsError || strings.HasPrefix(final.Subtype, "error"):
		message := cmp.Or(final.Result, strings.Join(final.Errors, "; "), final.Subtype)
		return result, providers.Errorf(d.errorKind(message), "%s", message)
	case final.Turns != nil && *final.Turns == 0:
		return result, providers.Errorf(providers.KindProtocol, "the CLI answered by itself, without the model: %s", final.Result)
	case !exit.Is(0) && !exit.Stopped:
		return result, oneshot.ExitError(providers.KindExit, exit)
	case len(final.StructuredOutput) > 0 && string(final.StructuredOutput) != "null":
		result.Text = cmp.Or(d.accepted, string(final.StructuredOutput))
	default:
		result.Text = d.continued + final.Result
	}
	return result, nil
}

var (
	kindByCode = map[string]providers.ErrorKind{
		"refusal":                             providers.KindRefusal,
		"usage_limit_reached":                 providers.KindUsageLimit,
		"error_max_turns":                     providers.KindAgentLimit,
		"error_max_budget_usd":                providers.KindAgentLimit,
		"error_max_structured_output_retries": providers.KindSchema,
		"authentication_failed":               providers.KindAuth,
		"billing_error":                       providers.KindUsageLimit,
		"invalid_request":                     providers.KindInvalidRequest,
		"model_not_found":                     providers.KindInvalidRequest,
		"max_output_tokens":                   providers.KindOutputLimit,
		"server_error":                        providers.KindServer,
	}
	// phrases tell the two kinds of limit apart, and serve the releases that give no code.
	phrases = []oneshot.Phrase{
		{Words: "usage limit", Kind: providers.KindUsageLimit},
		{Words: "hit your limit", Kind: providers.KindUsageLimit},
		{Words: "rate limit", Kind: providers.KindRateLimit},
		{Words: "no conversation found", Kind: providers.KindSessionNotFound},
	}
)

func (d *decoder) errorKind(message string) providers.ErrorKind {
	final := d.final
	for _, code := range []string{final.StopReason, final.APIError, final.Subtype, d.errorClass} {
		if kind, ok := kindByCode[code]; ok {
			return kind
		}
	}
	otherwise := providers.KindExit
	if d.errorClass == "rate_limit" {
		otherwise = providers.KindRateLimit
	} else if final.APIErrorStatus != 0 {
		otherwise = providers.KindOfStatus(final.APIErrorStatus)
	}
	return oneshot.Classify(message, phrases, otherwise)
}
