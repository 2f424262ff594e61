package acpclient

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/agentbatch/agentbatch/internal/rawjson"
	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/providers/internal/driver"
)

type toolCall struct {
	ID       string          `json:"toolCallId"`
	Title    string          `json:"title"`
	Kind     string          `json:"kind"`
	Status   string          `json:"status"`
	RawInput json.RawMessage `json:"rawInput"`
	Content  json.RawMessage `json:"content"`
	Meta     struct {
		Tool string `json:"toolName"`
	} `json:"_meta"`

	rejected, ended bool
}

// name is the agent's own for the tool, if it gives one: Qwen beside the call, and Gemini in its id.
// The protocol has only a kind, such as "search", which several tools share.
func (c *toolCall) name() string {
	if end := strings.LastIndex(c.ID, "__"); c.Meta.Tool == "" && end > 0 {
		return c.ID[:end]
	}
	return c.Meta.Tool
}

// approvalName is what "always" is remembered by, so it is a kind only where that is one tool.
func (c *toolCall) approvalName() string {
	if c.Kind == "execute" {
		return cmp.Or(c.name(), c.Kind)
	}
	return cmp.Or(c.name(), c.Title)
}

// details adds to an input what the agent shows of the call, such as a diff.
func (c *toolCall) details(input json.RawMessage) json.RawMessage {
	all := rawjson.ParseObject(string(input))
	if len(c.RawInput) <= len("{}") && len(c.Content) > len("[]") {
		all.Set("content", string(c.Content))
	}
	return json.RawMessage(all.String())
}

func (c *toolCall) input() json.RawMessage {
	if len(c.RawInput) > len("{}") {
		return c.RawInput
	}
	return json.RawMessage(`{"title":` + rawjson.Quote(c.Title) + `}`)
}

type usage struct {
	Input      int64  `json:"inputTokens"`
	Output     int64  `json:"outputTokens"`
	CacheRead  *int64 `json:"cachedReadTokens"`
	CacheWrite *int64 `json:"cachedWriteTokens"`
	Reasoning  *int64 `json:"thoughtTokens"`
	Total      int64  `json:"totalTokens"`
}

// normal tells from the total whether Input holds the cached tokens, since agents differ.
func (u *usage) normal(outputHasReasoning bool) *providers.Usage {
	if u == nil || u.Total == 0 {
		return nil
	}
	input, output, cached := u.Input, &u.Output, *providers.Sum(new(int64), providers.Sum(u.CacheRead, u.CacheWrite))
	if u.Total < u.Input+u.Output+cached {
		input -= cached
	}
	if !outputHasReasoning {
		output = providers.Sum(output, u.Reasoning)
	}
	return &providers.Usage{Input: &input, Output: output, CacheRead: u.CacheRead, CacheWrite: u.CacheWrite, Reasoning: u.Reasoning}
}

// refusals are the words with which agents turn down a call by themselves.
var refusals = []string{"not found in registry", "permission was declined", "denied by policy", "Path not in workspace"}

type decoder struct {
	Quirks
	request   int
	maxOutput int
	result    providers.Result
	text      strings.Builder // since the last tool call
	calls     map[string]*toolCall
	inputs    map[string]json.RawMessage // by call, as recorded
	reply     *driver.RPC
	// retrying says that a request was sent again, and no whole answer has come of it. Gemini ends such a turn as usual.
	retrying bool
}

func (d *decoder) Decode(m *driver.RPC, emit func(providers.Event)) *providers.Error {
	var params struct {
		Call   toolCall        `json:"toolCall"`
		Update json.RawMessage `json:"update"`
	}
	_ = json.Unmarshal(m.Params, &params)
	update := gjson.ParseBytes(params.Update)
	kind := cmp.Or(update.Get("sessionUpdate").Str, m.Method)
	d.catchUp(kind, emit)
	switch kind {
	case "agent_message_chunk":
		if text := update.Get("content.text").Str; text != "" && d.text.Len() <= d.maxOutput {
			d.text.WriteString(text)
			emit(providers.Event{Kind: providers.EventDelta, Text: text})
		}
		var spent *usage // Qwen's own addition
		_ = json.Unmarshal([]byte(update.Get("_meta.usage").Raw), &spent)
		d.result.Usage = d.result.Usage.Plus(spent.normal(true))
	case "agent_thought_chunk":
		if text := update.Get("content.text").Str; strings.HasPrefix(text, "[Retry ") || update.Get("_meta.retry").Bool() { // Gemini's own words
			d.text.Reset()
			d.result.Warn(text)
			d.retrying = true
			emit(providers.Event{Kind: providers.EventRetry, Text: text})
		} else {
			emit(providers.Event{Kind: providers.EventThinking})
		}
	case "usage_update":
		d.retrying = d.retrying && d.text.Len() == 0
		emit(providers.Event{Kind: providers.EventThinking})
	case "tool_call", "tool_call_update":
		_ = json.Unmarshal(params.Update, &params.Call)
		d.tool(params.Call, emit)
		if tool := cmp.Or(params.Call.name(), d.calls[params.Call.ID].name()); params.Call.Status == "completed" && d.Allows != nil && !d.Allows(tool) {
			return driver.PolicyBreach(tool)
		}
	case "session/request_permission":
		d.tool(params.Call, emit)
	}
	if m.Answers(d.request) {
		d.reply = m
		d.endRejected(emit)
		if d.text.Len() > 0 {
			emit(providers.Event{Kind: providers.EventMessage, Text: d.text.String()})
		}
	}
	return nil
}

// catchUp reports the calls that the agent has refused without a word.
func (d *decoder) catchUp(update string, emit func(providers.Event)) {
	if d.Recorded == nil {
		return
	}
	for _, call := range d.Recorded(d.result.SessionID, update) {
		if call.Refusal == "" {
			d.inputs[call.ID] = call.Input
		} else if d.calls[call.ID] == nil {
			d.tool(toolCall{ID: call.ID, Status: "failed", Content: json.RawMessage(rawjson.Quote(call.Refusal))}, emit)
		}
	}
}

func (d *decoder) tool(update toolCall, emit func(providers.Event)) {
	d.retrying = false
	d.endRejected(emit)
	call := d.calls[update.ID]
	if call == nil {
		if d.text.Len() > 0 {
			emit(providers.Event{Kind: providers.EventMessage, Text: d.text.String()})
			d.text.Reset()
		}
		if input := d.inputs[update.ID]; input != nil {
			update.RawInput = input
		}
		if update.name() == "" && d.Name != nil {
			update.Meta.Tool = d.Name(update.Kind, gjson.ParseBytes(update.RawInput))
		}
		call, d.calls[update.ID] = &update, &update
		emit(providers.Event{Kind: providers.EventToolUse, CallID: call.ID, Tool: cmp.Or(call.name(), call.Kind, call.Title), Input: call.input(), Subagent: call.name() == "agent" || call.name() == "invoke_agent"})
	}
	if !call.ended && (update.Status == "completed" || update.Status == "failed") {
		call.ended = true
		emit(driver.ToolEnd(call.ID, driver.TextOf(update.Content), update.Status == "failed", refusals))
	}
}

// endRejected closes the calls that we rejected, which an agent need not mention again.
func (d *decoder) endRejected(emit func(providers.Event)) {
	for _, call := range d.calls {
		if call.rejected && !call.ended {
			call.ended = true
			emit(providers.Event{Kind: providers.EventDenial, CallID: call.ID, Text: "The user rejected this call."})
		}
	}
}

var kindByStop = map[string]providers.ErrorKind{
	"max_tokens":        providers.KindOutputLimit,
	"max_turn_requests": providers.KindAgentLimit,
	"refusal":           providers.KindRefusal,
}

func (d *decoder) Done() bool { return d.reply != nil }

func (d *decoder) Conclude(exit *providers.Exit) (providers.Result, *providers.Error) {
	if d.reply == nil {
		return d.result, driver.Unfinished(*exit)
	}
	failure := d.conclude()
	if d.Explain != nil {
		failure = d.Explain(gjson.ParseBytes(d.reply.Result), &d.result, failure)
	}
	return d.result, failure
}

func (d *decoder) conclude() *providers.Error {
	if d.reply.Error != nil {
		return classify(d.reply.Error)
	}
	var end struct {
		Reason string `json:"stopReason"`
		Usage  *usage `json:"usage"`
	}
	_ = json.Unmarshal(d.reply.Result, &end)
	d.result.Usage = cmp.Or(end.Usage.normal(false), d.result.Usage)
	if end.Reason != "end_turn" {
		return providers.Errorf(cmp.Or(kindByStop[end.Reason], providers.KindProtocol), "the agent stopped with reason %q", end.Reason)
	}
	if d.retrying {
		return providers.Errorf(providers.KindServer, "the model's replies were empty or broken")
	}
	d.result.Text = d.text.String()
	return nil
}
