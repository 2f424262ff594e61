package providers

import (
	"context"
	"errors"
	"regexp"
	"time"
)

const (
	maxListedInput = 2000
	maxListedCalls = 2000
	// maxCalls is far past any real work, and bounds what is remembered of an agent that has run away.
	maxCalls = 50_000
)

// watch follows a call's events, and holds it to its limits.
type watch struct {
	request Request
	streams bool
	ctx     context.Context
	stop    context.CancelCauseFunc
	started time.Time
	idle    *time.Timer

	calls    []*ToolCall
	unlisted int
	open     map[string]*ToolCall // by id
	failures int
	// streamed and said are the bytes of the deltas and of the messages since the last tool call.
	streamed, said int
	lastOutput     time.Time
	lastRetry      string
	always         map[string]bool
	// unanswered says that the time ran out while the caller was being asked.
	unanswered bool
}

// newWatch returns a watch whose ctx ends when a limit is passed.
func newWatch(ctx context.Context, request Request, streams bool) *watch {
	w := &watch{request: request, streams: streams, started: time.Now()}
	w.ctx, w.stop = context.WithCancelCause(ctx)
	return w
}

func (w *watch) close() {
	w.holdIdle()
	w.stop(nil)
}

func (w *watch) holdIdle() {
	if w.idle != nil {
		w.idle.Stop()
	}
}

// restartIdle starts the idle timeout afresh, unless a tool is at work.
func (w *watch) restartIdle() {
	switch limit := w.request.IdleTimeout; {
	case !w.streams || limit == 0:
	case len(w.open) > 0:
		w.holdIdle()
	case w.idle == nil:
		w.idle = time.AfterFunc(limit, func() { w.stop(errIdle) })
	default:
		w.idle.Reset(limit)
	}
}

func (w *watch) note(event Event) {
	if w.ctx.Err() != nil { // being stopped closes tools and flushes text, which is no progress
		return
	}
	if event.FromModel() {
		w.lastOutput, w.lastRetry = time.Now(), ""
	}
	switch event.Kind {
	case EventRetry: // would keep an outage alive for ever
		w.lastRetry, w.streamed, w.said = event.Text, 0, 0
	case EventDelta:
		w.streamed += len(event.Text)
	case EventMessage:
		w.said += len(event.Text)
	case EventPrompt:
		w.streamed, w.said = 0, 0
	case EventToolUse:
		w.streamed, w.said = 0, 0
		w.begin(event)
	case EventToolResult, EventDenial:
		event.Tool = w.end(event)
	default:
	}
	if max(w.streamed, w.said) > w.request.MaxOutput {
		w.stop(OutputLimit(w.request))
	}
	if event.Kind != EventRetry {
		w.restartIdle()
	}
	if w.request.OnEvent != nil {
		w.request.OnEvent(event)
	}
}

func (w *watch) begin(use Event) {
	call := &ToolCall{ID: use.CallID, Tool: use.Tool, Status: CallUnfinished, Subagent: use.Subagent}
	if len(use.Input) <= maxListedInput && w.unlisted == 0 {
		call.Input = use.Input
	}
	if w.open == nil {
		w.open = map[string]*ToolCall{}
	}
	if w.open[use.CallID] = call; len(w.calls) < maxListedCalls {
		w.calls = append(w.calls, call)
	} else if w.unlisted++; w.unlisted+len(w.calls) >= maxCalls {
		w.stop(Errorf(KindAgentLimit, "it made %d tool calls", maxCalls))
	}
}

func (w *watch) end(event Event) (tool string) {
	call, known := w.open[event.CallID]
	if !known {
		return event.Tool
	}
	delete(w.open, event.CallID)
	switch w.failures++; {
	case event.Kind == EventDenial:
		call.Status = CallDenied
	case event.Failed:
		call.Status = CallFailed
	default:
		call.Status, w.failures = CallOK, 0
	}
	if limit := w.request.MaxToolFailures; limit > 0 && w.failures >= limit {
		w.stop(Errorf(KindAgentLimit, "%d tool calls in a row failed, which is max_tool_failures", w.failures))
	}
	return call.Tool
}

// approve asks the caller, who gets as long as the model would.
func (w *watch) approve(ctx context.Context, permission Permission) Decision {
	if w.always[permission.Tool] {
		return Once
	}
	if w.request.Approve == nil || w.request.Policy != PolicyAsk {
		return Reject
	}
	w.holdIdle()
	defer w.restartIdle()
	if limit := w.request.IdleTimeout; limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, limit)
		defer cancel()
	}
	decision := w.request.Approve(ctx, permission)
	w.unanswered = w.ctx.Err() != nil
	if decision == Always {
		if w.always == nil {
			w.always = map[string]bool{}
		}
		w.always[permission.Tool] = true
	}
	return decision
}

var (
	errTimedOut = errors.New("timed out")
	errIdle     = errors.New("idle")
	rateLimited = regexp.MustCompile(`(?i)\b429\b|rate.?limit`)
)

// interruption says why the call was stopped, or returns nil if it was not.
func (w *watch) interruption() *Error {
	cause := context.Cause(w.ctx)
	if limit, ok := errors.AsType[*Error](cause); ok {
		return limit
	}
	switch {
	case cause == nil:
		return nil
	case errors.Is(cause, errIdle):
		return w.stalled("nothing came from the model for %v, which is idle_timeout", w.request.IdleTimeout)
	case !errors.Is(cause, errTimedOut):
		return Errorf(KindCancelled, "stopped before it answered")
	case w.unanswered:
		return w.stalled("timed out after %v, waiting for an approval", w.request.Timeout)
	case !w.streams || len(w.open) > 0 || w.lastRetry == "" && w.lastOutput.After(w.started.Add(w.request.Timeout/2)):
		return Errorf(KindTimeout, "no answer within %v", w.request.Timeout)
	default: // several CLIs retry an outage in silence for minutes
		return w.stalled("timed out after %v, and the model had stopped answering", w.request.Timeout)
	}
}

func (w *watch) stalled(format string, limit time.Duration) *Error {
	stalled := Errorf(KindStalled, format, limit)
	if w.lastRetry != "" {
		stalled.Message += "; the CLI was retrying: " + w.lastRetry
	}
	if rateLimited.MatchString(w.lastRetry) {
		stalled.Kind = KindRateLimit
	}
	return stalled
}
