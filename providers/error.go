package providers

import (
	"fmt"
	"time"
)

// Error is an attempt that ended without an answer.
type Error struct {
	Provider string
	Kind     ErrorKind
	Message  string
	// ExitCode is nil if the process did not start, or a signal ended it.
	ExitCode   *int
	StderrTail string
	// ResetsAt is when a limit lifts, if the provider said.
	ResetsAt time.Time
	// Collided says that the CLI lost a race with another of its processes, before it reached its model.
	Collided bool
}

// Errorf returns an error of the given kind. [Client.Call] fills in the rest.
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
	KindCheck       ErrorKind = "check"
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
	KindCheckError      ErrorKind = "check_error"
	KindSetup           ErrorKind = "setup"
)

// What the caller cut short, or never began.
const (
	KindCancelled    ErrorKind = "cancelled"
	KindBudget       ErrorKind = "budget"
	KindProviderDown ErrorKind = "provider_down"
)

// IsLimit reports whether the kind passes with time.
func (k ErrorKind) IsLimit() bool { return k == KindRateLimit || k == KindUsageLimit }

// AgentsFault reports whether the kind counts against the agent.
func (k ErrorKind) AgentsFault() bool {
	switch k {
	case KindSchema, KindCheck, KindTimeout, KindAgentLimit, KindOutputLimit, KindRefusal:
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
