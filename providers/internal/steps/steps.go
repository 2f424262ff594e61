// Package steps decodes the events of OpenCode and of its fork, the agent CLI.
package steps

import (
	"cmp"
	"strings"

	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/providers/internal/driver"
)

var refusals = []string{"Permission denied:", "No tool named", "unavailable tool", "rejected permission"}

// Decoder reads one turn. The zero value is ready.
type Decoder struct {
	result    providers.Result
	subagents providers.Result
	model     string
	messageID string
	text      string // of the current step
	continued string // of the steps before it that were cut short
	reason    string // why the last step ended
	failure   *providers.Error
	// The plugin's records may be ahead of the CLI's own, or behind. So these remember what is over.
	saying             strings.Builder
	sayingID, lastSaid string
	said               map[string]bool // by message
	ended              map[string]bool // by call, from when it begins
}

// Decode implements [driver.Decoder].
func (d *Decoder) Decode(r *Record, emit func(providers.Event)) *providers.Error {
	if d.said == nil {
		d.said, d.ended = map[string]bool{}, map[string]bool{}
	}
	d.result.SessionID = cmp.Or(r.SessionID, d.result.SessionID)
	switch r.Type {
	case "model":
		d.model = r.Model
	case "step_start":
		d.model = cmp.Or(r.Model, d.model)
		d.startStep(r.Part)
	case "delta":
		if r.Part.Text == "" {
			emit(providers.Event{Kind: providers.EventThinking})
		} else if !d.said[r.Part.MessageID] {
			d.sayingID = r.Part.MessageID
			d.saying.WriteString(r.Part.Text)
			emit(providers.Event{Kind: providers.EventDelta, Text: r.Part.Text})
		}
	case "text":
		if d.text += r.Part.Text; !d.said[r.Part.MessageID] || d.lastSaid != r.Part.Text {
			d.say(r.Part, emit)
		}
	case "tool_use":
		d.tool(r.Part, emit)
	case "step_finish":
		d.reason = r.Part.Reason
		d.result.Usage = d.result.Usage.Plus(d.charge(r.Part))
	case "subagent_step":
		d.subagents.Spend(r.Model, d.charge(r.Part))
	case "error":
		d.failure = providers.Errorf(classify(r.Error.Type, r.Error.Status, r.Error.Message), "%s", r.Error.Message)
		if d.failure.Kind == providers.KindSessionNotFound || d.failure.Kind == providers.KindMCP {
			return d.failure
		}
		d.result.Warn(r.Error.Message)
	case "retry":
		d.result.Warn(r.Error.Message)
		emit(providers.Event{Kind: providers.EventRetry, Text: r.Error.Message})
	}
	return nil
}

func (d *Decoder) say(message part, emit func(providers.Event)) {
	d.said[message.MessageID], d.lastSaid = true, message.Text
	d.saying.Reset()
	emit(providers.Event{Kind: providers.EventMessage, Text: message.Text})
}

func (d *Decoder) startStep(step part) {
	// After the output cap or a dropped connection, the model is told to go on from where it was.
	if d.reason == "length" || d.reason == "" && step.MessageID != d.messageID {
		d.continued += d.text
	} else if d.reason != "" {
		d.continued = ""
	}
	d.messageID, d.text, d.reason = step.MessageID, "", ""
}

func (d *Decoder) tool(call part, emit func(providers.Event)) {
	id, state := cmp.Or(call.CallID, call.ID), call.State
	ended, begun := d.ended[id]
	if ended || state.Status == "pending" {
		return
	}
	if !begun {
		if d.saying.Len() > 0 { // its own record comes only at the end of the step
			d.say(part{MessageID: d.sayingID, Text: d.saying.String()}, emit)
		}
		emit(providers.Event{Kind: providers.EventToolUse, CallID: id, Tool: call.Tool, Input: state.Input, Subagent: call.Tool == "subagent" || call.Tool == "task"})
	}
	if d.ended[id] = state.Status != "running"; d.ended[id] {
		emit(driver.ToolEnd(id, cmp.Or(state.Error, state.Output), state.Status == "error", refusals))
	}
}

// charge adds a step's cost, and returns its usage. Zeros stand for an endpoint that sends no usage, and for a model with no price.
func (d *Decoder) charge(step part) *providers.Usage {
	if step.Cost > 0 {
		d.result.CostUSD = providers.Sum(d.result.CostUSD, &step.Cost)
	}
	tokens := step.Tokens
	if tokens == (Tokens{}) {
		return nil
	}
	return &providers.Usage{
		Input: &tokens.Input, Output: new(tokens.Output + tokens.Reasoning), Reasoning: &tokens.Reasoning,
		CacheRead: &tokens.Cache.Read, CacheWrite: &tokens.Cache.Write,
	}
}

// Done implements [driver.Decoder].
func (d *Decoder) Done() bool { return d.reason == "stop" }

// Conclude implements [driver.Decoder].
func (d *Decoder) Conclude(exit *providers.Exit) (providers.Result, *providers.Error) {
	result := d.result
	if d.reason != "" || result.Usage != nil {
		result.Model = d.model
	}
	result.Usage, result.UsageByModel = d.subagents.Usage, d.subagents.UsageByModel
	result.Spend(d.model, d.result.Usage)
	switch {
	case d.reason == "stop": // outranks earlier errors, and the exit code that they leave behind
		result.Text = d.continued + d.text
		return result, nil
	case d.failure != nil:
		return result, d.failure
	case d.reason == "length":
		return result, providers.Errorf(providers.KindOutputLimit, "the model ran out of output tokens")
	case exit == nil:
		return result, providers.Errorf(providers.KindProtocol, "the turn ended without an answer")
	default:
		return result, driver.Unfinished(*exit, driver.CommonPhrases...)
	}
}

var kindByType = map[string]providers.ErrorKind{
	"agentbatch.session":             providers.KindSessionNotFound,
	"agentbatch.mcp":                 providers.KindMCP,
	"provider.auth":                  providers.KindAuth,
	"provider.rate-limit":            providers.KindRateLimit,
	"provider.quota":                 providers.KindUsageLimit,
	"provider.content-filter":        providers.KindRefusal,
	"provider.invalid-request":       providers.KindInvalidRequest,
	"provider.unsupported-operation": providers.KindInvalidRequest,
	"provider.no-route":              providers.KindInvalidRequest,
}

func classify(errorType string, status int, message string) providers.ErrorKind {
	switch kind, known := kindByType[errorType]; {
	case strings.HasPrefix(message, "No model is available"):
		return providers.KindAuth
	case strings.HasPrefix(message, "Agent not found"): // our plugin did not load
		return providers.KindSetup
	case strings.Contains(message, "did not load the tools of MCP server"): // our plugin, in a shared process
		return providers.KindMCP
	case known:
		return kind
	case strings.HasSuffix(errorType, "-limit"):
		return providers.KindUsageLimit
	case strings.HasPrefix(errorType, "provider."):
		return providers.KindOfStatus(status)
	default:
		return providers.KindExit
	}
}
