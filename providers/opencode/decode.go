package opencode

import (
	"cmp"
	"strings"

	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/providers/internal/oneshot"
)

// record is a line of "opencode run --format=json".
type record struct {
	Type      string `json:"type"`
	SessionID string `json:"sessionID"`
	Part      part   `json:"part"`
	Error     struct {
		Type    string `json:"type"`
		Message string `json:"message"`
		Status  int    `json:"status"`
	} `json:"error"`
}

type part struct {
	ID        string  `json:"id"`
	MessageID string  `json:"messageID"`
	Text      string  `json:"text"`
	Reason    string  `json:"reason"`
	Cost      float64 `json:"cost"`
	Tokens    struct {
		Input     int64 `json:"input"`
		Output    int64 `json:"output"`
		Reasoning int64 `json:"reasoning"`
		Cache     struct {
			Read  int64 `json:"read"`
			Write int64 `json:"write"`
		} `json:"cache"`
	} `json:"tokens"`
}

type decoder struct {
	result    providers.Result
	messageID string
	text      string // of the current step
	continued string // of the steps before it that were cut short
	reason    string // why the last step ended
	failure   *providers.Error
}

func (d *decoder) Decode(r *record, emit func(providers.Event)) *providers.Error {
	d.result.SessionID = cmp.Or(r.SessionID, d.result.SessionID)
	switch r.Type {
	case "step_start":
		if r.Part.MessageID == d.messageID && d.failure == nil {
			emit(providers.Event{Kind: providers.EventRetry, Text: "a request that failed"})
		}
		// After the output cap or a dropped connection, the model is told to go on from where it was.
		if d.reason == "length" || d.reason == "" && r.Part.MessageID != d.messageID {
			d.continued += d.text
		} else if d.reason != "" {
			d.continued = ""
		}
		d.messageID, d.text, d.reason = r.Part.MessageID, "", ""
	case "text":
		d.text += r.Part.Text
		emit(providers.Event{Kind: providers.EventMessage, Text: r.Part.Text})
	case "tool_use": // reported once it has ended
		emit(providers.Event{Kind: providers.EventToolUse, CallID: r.Part.ID})
		emit(providers.Event{Kind: providers.EventToolResult, CallID: r.Part.ID})
	case "step_finish":
		d.finishStep(r.Part)
	case "error":
		d.failure = providers.Errorf(classify(r.Error.Type, r.Error.Status, r.Error.Message), "%s", r.Error.Message)
		oneshot.Warn(&d.result.Warnings, r.Error.Message)
		emit(providers.Event{Kind: providers.EventRetry, Text: r.Error.Message})
	}
	return nil
}

func (d *decoder) finishStep(step part) {
	d.reason = step.Reason
	// Zeros stand for an endpoint that sends no usage, and for a model with no price.
	if tokens := step.Tokens; tokens != (part{}).Tokens {
		d.result.Usage = d.result.Usage.Plus(&providers.Usage{
			Input: &tokens.Input, Output: new(tokens.Output + tokens.Reasoning), Reasoning: &tokens.Reasoning,
			CacheRead: &tokens.Cache.Read, CacheWrite: &tokens.Cache.Write,
		})
	}
	if step.Cost > 0 {
		d.result.CostUSD = providers.Sum(d.result.CostUSD, &step.Cost)
	}
}

func (d *decoder) Conclude(exit providers.Exit) (providers.Result, *providers.Error) {
	switch {
	case d.reason == "stop": // outranks earlier errors, and the exit code that they leave behind
		d.result.Text = d.continued + d.text
		return d.result, nil
	case d.failure != nil:
		return d.result, d.failure
	case d.reason == "length":
		return d.result, providers.Errorf(providers.KindOutputLimit, "the model ran out of output tokens")
	default:
		return d.result, oneshot.Unfinished(exit)
	}
}

var kindByType = map[string]providers.ErrorKind{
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
