package streamjson

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/providers/internal/driver"
)

const (
	answerTool = "StructuredOutput"
	// authRetries leaves room to refresh a token. The CLI would retry a bad key for three minutes.
	authRetries = 2
)

// refusals are the words with which the CLIs answer a call to a tool that the policy has taken away.
var refusals = []string{"No such tool available", "requires permission", "permission was declined", "not found in registry"}

type decoder struct {
	allows func(tool string) bool
	denied map[string]bool
	// before is the session's total before this turn, if that is known.
	before *tokens
	// metered says that the last message reported its tokens.
	metered, unpriced bool
	result            providers.Result
	final             *record
	errorClass        string
	// With background tasks a result may come early, and the CLI go on to another.
	tasks    map[string]bool
	wentOn   bool
	resetsAt time.Time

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

func newDecoder(allows func(string) bool) *decoder {
	return &decoder{allows: allows, denied: map[string]bool{}, tasks: map[string]bool{}, offered: map[string]string{}}
}

func (d *decoder) Decode(r *record, emit func(providers.Event)) *providers.Error {
	d.result.SessionID = cmp.Or(r.SessionID, d.result.SessionID)
	switch r.Type {
	case "system":
		return d.system(r, emit)
	case "stream_event":
		d.stream(r, emit)
	case "assistant":
		d.wentOn = d.final != nil
		d.assistant(r, emit)
	case "user":
		for _, b := range r.Message.Content {
			if b.Type == "tool_result" {
				d.toolResult(b, emit)
			}
		}
	case "rate_limit_event":
		if r.Limit.Status == "rejected" && r.Limit.ResetsAt > 0 {
			d.resetsAt = time.Unix(r.Limit.ResetsAt, 0)
		}
	case "result":
		d.final, d.wentOn = r, false
		d.account(r.outcome)
	}
	return nil
}

func (d *decoder) account(o outcome) {
	if o.Usage.Total > 0 { // unlike its messages, Qwen's total has its sub-agents and its side requests
		if d.before != nil {
			d.result.Usage, d.result.UsageByModel = o.Usage.since(*d.before), nil
		}
		d.before = &o.Usage
		return
	}
	spent := o.SinceLast
	if spent == nil && o.CostUSD != nil { // an older release, which has only the session's totals
		spent, d.result.Usage, d.result.UsageByModel, d.result.CostUSD = o.ModelUsage, nil, nil, nil
	}
	if o.CostUSD != nil {
		d.result.CostUSD = providers.Sum(d.result.CostUSD, new(0.0))
	}
	for model, usage := range spent {
		d.result.Spend(model, usage.tokens())
		d.result.CostUSD = providers.Sum(d.result.CostUSD, usage.CostUSD)
		d.unpriced = d.unpriced || usage.CostBasis == "unknown"
	}
	if o.SinceLast == nil {
		d.result.CostUSD = o.CostUSD
	}
}

func (d *decoder) system(r *record, emit func(providers.Event)) *providers.Error {
	switch r.Subtype {
	case "init":
		d.wentOn = d.final != nil
		if extra := slices.DeleteFunc(r.Tools, d.allows); len(extra) > 0 {
			return driver.PolicyBreach(extra...)
		}
	case "task_started":
		d.tasks[r.TaskID] = true
	case "task_notification":
		delete(d.tasks, r.TaskID)
	case "permission_denied":
		d.denied[r.ToolUseID] = true
	case "api_retry":
		class := gjson.ParseBytes(r.Error).Str
		cause := class
		if r.ErrorStatus != 0 {
			cause = fmt.Sprintf("%s (HTTP %d)", class, r.ErrorStatus)
		}
		d.result.Warn("retried after " + cause)
		emit(providers.Event{Kind: providers.EventRetry, Text: cause})
		if class == "authentication_failed" && r.Attempt > authRetries {
			return providers.Errorf(providers.KindAuth, "the API keeps rejecting the login or key: %s", cause)
		}
	case "model_fallback":
		d.result.Warn("the CLI fell back to another model")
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
		if d.streamed.Len() < providers.DefaultMaxOutput { // past that, the CLI's own copy will do
			d.streamed.WriteString(event.Delta.PartialJSON)
		}
		if event.Delta.Text == "" || r.ParentCall != "" {
			emit(providers.Event{Kind: providers.EventThinking})
		} else if !strings.HasPrefix(event.Delta.Text, "[API Error: ") { // Qwen's own words
			emit(providers.Event{Kind: providers.EventDelta, Text: event.Delta.Text})
		}
	case "message_delta":
		if event.Delta.StopReason == "max_tokens" && r.ParentCall == "" {
			d.continued += d.text
		}
	}
}

func (d *decoder) assistant(r *record, emit func(providers.Event)) {
	if d.errorClass = gjson.ParseBytes(r.Error).Str; r.Message.Model == "<synthetic>" {
		return // the CLI's own words
	}
	if r.ParentCall == "" {
		d.result.Model = cmp.Or(r.Message.Model, d.result.Model)
	}
	if d.metered = r.Message.Usage.Total > 0; d.metered {
		d.result.Spend(r.Message.Model, r.Message.Usage.since(tokens{}))
	}
	for _, b := range r.Message.Content {
		switch {
		case b.Type == "text" && (r.ParentCall != "" || !d.metered && apiError.MatchString(b.Text)):
		case b.Type == "text":
			d.text += b.Text
			emit(providers.Event{Kind: providers.EventMessage, Text: b.Text})
		case b.Type == "tool_use" && b.Name == answerTool:
			d.offer(b)
			emit(providers.Event{Kind: providers.EventMessage, Text: d.lastOffered})
		case b.Type == "tool_use":
			d.text, d.continued = "", ""
			subagent := b.Name == "Task" || strings.EqualFold(b.Name, "agent")
			emit(providers.Event{Kind: providers.EventToolUse, CallID: b.ID, Tool: b.Name, Input: b.Input, Subagent: subagent})
		}
	}
}

func (d *decoder) offer(call block) {
	d.lastOffered = string(call.Input)
	if written := d.streamed.String(); call.ID == d.streamedCall && json.Valid([]byte(written)) {
		d.lastOffered = written
	}
	d.offered[call.ID] = d.lastOffered
}

func (d *decoder) toolResult(b block, emit func(providers.Event)) {
	answer, isAnswer := d.offered[b.ToolUseID]
	delete(d.offered, b.ToolUseID)
	switch {
	case d.denied[b.ToolUseID]:
		emit(providers.Event{Kind: providers.EventDenial, CallID: b.ToolUseID, Text: driver.TextOf(b.Content)})
	case !isAnswer:
		emit(driver.ToolEnd(b.ToolUseID, driver.TextOf(b.Content), b.IsError, refusals))
	case !b.IsError:
		d.accepted = answer
	}
}
