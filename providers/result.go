package providers

import (
	"fmt"
	"time"
)

// Result is what one attempt produced and cost.
type Result struct {
	// Text is the final answer. Under a native schema it is mapped back to the schema as written.
	Text      string
	Elapsed   time.Duration
	SessionID string
	// Model is the model that answered, which may not be the one asked for.
	Model string
	// Usage and CostUSD are nil when the CLI does not report them.
	Usage   *Usage
	CostUSD *float64
	// SchemaMode is how the request's schema was sent, if it had one.
	SchemaMode SchemaMode
	// Warnings are troubles that the agent got past.
	Warnings []string
	Exit     Exit
}

// Usage counts tokens the same way for every CLI: Input, CacheRead and
// CacheWrite do not overlap, and Output includes Reasoning. Nil means unknown.
type Usage struct {
	Input      *int64 `json:"input"`
	Output     *int64 `json:"output"`
	CacheRead  *int64 `json:"cache_read"`
	CacheWrite *int64 `json:"cache_write"`
	Reasoning  *int64 `json:"reasoning"`
}

// Plus returns the sum of two usages, either of which may be nil.
func (u *Usage) Plus(other *Usage) *Usage {
	if u == nil {
		return other
	}
	if other == nil {
		return u
	}
	return &Usage{
		Input:      Sum(u.Input, other.Input),
		Output:     Sum(u.Output, other.Output),
		CacheRead:  Sum(u.CacheRead, other.CacheRead),
		CacheWrite: Sum(u.CacheWrite, other.CacheWrite),
		Reasoning:  Sum(u.Reasoning, other.Reasoning),
	}
}

// Total returns all the tokens that are known.
func (u *Usage) Total() int64 {
	return *Sum(Sum(new(int64), Sum(u.Input, u.Output)), Sum(u.CacheRead, u.CacheWrite))
}

// Sum adds two amounts, and is unknown only if both are.
func Sum[N int64 | float64](a, b *N) *N {
	if a == nil {
		return b
	}
	if b == nil {
		return a
	}
	return new(*a + *b)
}

// Event is one step of an attempt, as it happens.
type Event struct {
	Kind EventKind
	// Text is a delta, a message or the cause of a retry.
	Text string
	// CallID pairs a tool's use with its result.
	CallID string
}

// EventKind tells events apart.
type EventKind string

// The kinds of event.
const (
	EventDelta      EventKind = "text_delta" // with no text: output that is not part of a message
	EventMessage    EventKind = "message"
	EventToolUse    EventKind = "tool_use"
	EventToolResult EventKind = "tool_result"
	EventRetry      EventKind = "retry"
)

// FromModel reports whether the event shows that the model is answering.
func (e Event) FromModel() bool {
	return e.Kind == EventDelta || e.Kind == EventMessage || e.Kind == EventToolUse
}

// Error is an attempt that ended without an answer.
type Error struct {
	Provider string
	Kind     ErrorKind
	Message  string
	// ExitCode is nil if the process did not start, or a signal ended it.
	ExitCode   *int
	StderrTail string
}

// Errorf returns an error of the given kind. [Call] fills in the rest.
func Errorf(kind ErrorKind, format string, args ...any) *Error {
	return &Error{Kind: kind, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string {
	if e.Provider == "" {
		return e.Message
	}
	return fmt.Sprintf("%s: %s: %s", e.Provider, e.Kind, e.Message)
}

// ErrorKind is why an attempt ended without an answer.
type ErrorKind string

// The agent's own faults.
const (
	KindSchema      ErrorKind = "schema"
	KindTimeout     ErrorKind = "timeout"
	KindAgentLimit  ErrorKind = "agent_limit"
	KindOutputLimit ErrorKind = "output_limit"
	KindRefusal     ErrorKind = "refusal"
)

// Faults around the agent, which say nothing of how good it is.
const (
	KindAuth            ErrorKind = "auth"
	KindRateLimit       ErrorKind = "rate_limit"
	KindUsageLimit      ErrorKind = "usage_limit"
	KindServer          ErrorKind = "server"
	KindStalled         ErrorKind = "stalled"
	KindExit            ErrorKind = "exit"
	KindProtocol        ErrorKind = "protocol"
	KindMCP             ErrorKind = "mcp"
	KindSessionNotFound ErrorKind = "session_not_found"
	KindInvalidRequest  ErrorKind = "invalid_request"
	KindSetup           ErrorKind = "setup"
)

// KindCancelled is an attempt that its caller cut short.
const KindCancelled ErrorKind = "cancelled"

// AgentsFault reports whether the kind counts against the agent.
func (k ErrorKind) AgentsFault() bool {
	switch k {
	case KindSchema, KindTimeout, KindAgentLimit, KindOutputLimit, KindRefusal:
		return true
	default:
		return false
	}
}

// KindOfStatus classifies a model API's HTTP error.
func KindOfStatus(status int) ErrorKind {
	switch {
	case status == 401, status == 403:
		return KindAuth
	case status == 402:
		return KindUsageLimit
	case status == 429:
		return KindRateLimit
	case status >= 400 && status < 500 && status != 408:
		return KindInvalidRequest
	default:
		return KindServer
	}
}
