package providers

import "encoding/json"

// Event is one step of a call, in the same terms for every CLI.
type Event struct {
	Kind EventKind `json:"type"`
	// Text is a prompt, a delta, a message, a tool's output, or the cause of a denial or a retry.
	Text string `json:"text,omitempty"`
	// CallID ties together the events of one tool call.
	CallID string `json:"call_id,omitempty"`
	// Tool is the CLI's own name for it.
	Tool  string          `json:"tool,omitempty"`
	Input json.RawMessage `json:"input,omitempty"`
	// Failed marks a tool's result that is an error.
	Failed bool `json:"failed,omitempty"`
	// Subagent marks a tool use that starts another agent.
	Subagent bool `json:"subagent,omitempty"`
}

// EventKind tells events apart.
type EventKind string

// The kinds of event. A tool's use is followed by its result or by a denial.
const (
	EventPrompt     EventKind = "prompt"
	EventDelta      EventKind = "text_delta"
	EventMessage    EventKind = "message"
	EventToolUse    EventKind = "tool_use"
	EventToolResult EventKind = "tool_result"
	EventDenial     EventKind = "denial"
	EventRetry      EventKind = "retry"
	// EventThinking is output of the model that is not part of a message. It has no text.
	EventThinking EventKind = "thinking"
)

// FromModel reports whether the event shows that the model is answering.
func (e Event) FromModel() bool {
	return e.Kind == EventDelta || e.Kind == EventThinking || e.Kind == EventMessage || e.Kind == EventToolUse
}

// ToolCall is a tool call as a result lists it.
type ToolCall struct {
	ID   string `json:"id"`
	Tool string `json:"tool"`
	// Input is left out when it is large. The events hold it whole.
	Input    json.RawMessage `json:"input,omitempty"`
	Status   CallStatus      `json:"status"`
	Subagent bool            `json:"-"`
}

// CallStatus is how a tool call ended.
type CallStatus string

// The ends of a tool call.
const (
	CallOK         CallStatus = "ok"
	CallFailed     CallStatus = "failed"
	CallDenied     CallStatus = "denied"
	CallUnfinished CallStatus = "unfinished"
)
