package gemini

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/providers/internal/driver"
)

// record is a line of --output-format=stream-json.
type record struct {
	Type      string          `json:"type"`
	SessionID string          `json:"session_id"`
	Model     string          `json:"model"`
	Role      string          `json:"role"`
	Content   string          `json:"content"`
	Tool      string          `json:"tool_name"`
	CallID    string          `json:"tool_id"`
	Input     json.RawMessage `json:"parameters"`
	Output    string          `json:"output"`
	Status    string          `json:"status"`
	Message   string          `json:"message"`
	Error     struct {
		Type    string `json:"type"`
		Message string `json:"message"`
	} `json:"error"`
	Stats struct {
		Models map[string]usage `json:"models"`
	} `json:"stats"`
}

// usage has Input with the cached tokens in it, and Output without the thinking.
type usage struct {
	Total  int64 `json:"total_tokens"`
	Input  int64 `json:"input_tokens"`
	Output int64 `json:"output_tokens"`
	Cached int64 `json:"cached"`
}

var denials = []string{"tool_not_registered", "policy_violation", "path_not_in_workspace"}

type decoder struct {
	request   providers.Request
	result    providers.Result
	text      strings.Builder   // since the last tool call
	tools     map[string]string // by call
	lastError string
	looped    bool
	final     *record
}

func (d *decoder) Decode(r *record, emit func(providers.Event)) *providers.Error {
	switch r.Type {
	case "init":
		d.result.SessionID, d.result.Model = r.SessionID, r.Model
	case "message":
		if r.Role == "assistant" && d.text.Len() <= d.request.MaxOutput {
			d.text.WriteString(r.Content)
			emit(providers.Event{Kind: providers.EventDelta, Text: r.Content})
		}
	case "tool_use":
		d.endMessage(emit)
		d.text.Reset()
		d.tools[r.CallID] = r.Tool
		emit(providers.Event{Kind: providers.EventToolUse, CallID: r.CallID, Tool: r.Tool, Input: r.Input, Subagent: r.Tool == "invoke_agent"})
	case "tool_result":
		d.text.Reset()
		return d.toolResult(r, emit)
	case "error":
		if strings.HasPrefix(r.Message, "Loop detected") { // it then reports success, with the answer cut short
			d.looped = true
			return nil
		}
		d.lastError = r.Message
		d.result.Warn(r.Message)
		emit(providers.Event{Kind: providers.EventRetry, Text: r.Message})
	case "result":
		d.endMessage(emit)
		d.final = r
	}
	return nil
}

func (d *decoder) endMessage(emit func(providers.Event)) {
	if d.text.Len() > 0 {
		emit(providers.Event{Kind: providers.EventMessage, Text: d.text.String()})
	}
}

// toolResult also checks the policy, which fails open. The CLI lists no tools, so only a call that worked can show it.
func (d *decoder) toolResult(r *record, emit func(providers.Event)) *providers.Error {
	end := driver.ToolEnd(r.CallID, cmp.Or(r.Error.Message, r.Output), r.Status != "success", []string{"Path not in workspace"})
	if slices.Contains(denials, r.Error.Type) {
		end.Kind, end.Failed = providers.EventDenial, false
	}
	emit(end)
	if tool := d.tools[r.CallID]; r.Status == "success" && !allows(d.request, tool) {
		return driver.PolicyBreach(tool)
	}
	return nil
}

func allows(request providers.Request, tool string) bool {
	allowed := toolsFor(request)
	return allowed == nil || slices.Contains(allowed, tool) || len(request.MCPServers) > 0 && strings.HasPrefix(tool, "mcp_")
}

// The exit code is the CLI's own, or an HTTP status less 256.
var kindByExit = map[int]providers.ErrorKind{
	41: providers.KindAuth, 42: providers.KindInvalidRequest, 53: providers.KindAgentLimit, 55: providers.KindSetup,
	144: providers.KindInvalidRequest, 145: providers.KindAuth, 147: providers.KindAuth, 148: providers.KindInvalidRequest, 173: providers.KindRateLimit,
}

var phrases = []driver.Phrase{
	{Words: "resuming session", Kind: providers.KindSessionNotFound},
	{Words: "modelnotfounderror", Kind: providers.KindInvalidRequest},
	{Words: "terminalquotaerror", Kind: providers.KindUsageLimit},
	{Words: "daily quota", Kind: providers.KindUsageLimit},
	{Words: "api key not valid", Kind: providers.KindAuth},
}

func notSent() *providers.Error {
	return providers.Errorf(providers.KindInvalidRequest, "the CLI sent no request, as it does when the prompt is too long for the model")
}

func (d *decoder) Done() bool { return d.final != nil }

func (d *decoder) Conclude(exit *providers.Exit) (providers.Result, *providers.Error) {
	var kind providers.ErrorKind
	if exit.Code != nil {
		kind = kindByExit[*exit.Code]
	}
	if d.final == nil {
		unfinished := driver.Unfinished(*exit)
		unfinished.Kind = driver.Classify(exit.StderrTail, phrases, cmp.Or(kind, unfinished.Kind))
		return d.result, unfinished
	}

	// A routing request may have gone to a small model first, so the one that answered is the one that was sent most.
	var most int64
	for model, u := range d.final.Stats.Models {
		if u.Total > 0 {
			d.result.Spend(model, &providers.Usage{
				Input: new(u.Input - u.Cached), CacheRead: &u.Cached, Output: new(u.Total - u.Input), Reasoning: new(u.Total - u.Input - u.Output),
			})
		}
		if u.Input > most {
			d.result.Model, most = model, u.Input
		}
	}
	switch message := cmp.Or(d.final.Error.Message, d.lastError); {
	case d.looped:
		return d.result, providers.Errorf(providers.KindAgentLimit, "the CLI stopped the model, which was repeating itself")
	case d.final.Status != "success":
		return d.result, providers.Errorf(driver.Classify(message+exit.StderrTail, phrases, cmp.Or(kind, providers.KindServer)), "%s", message)
	case len(d.final.Stats.Models) == 0 && d.text.Len() == 0:
		return d.result, notSent()
	}
	d.result.Text = d.text.String()
	return d.result, nil
}
