package providers

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/agentbatch/agentbatch/schema"
)

var errTimedOut = errors.New("timed out")

// Call makes one attempt within the request's timeout and output limit. It
// sends the schema in the best way the agent has, and does not validate the
// answer. emit may be nil. The error is always an [*Error].
func Call(ctx context.Context, can Capabilities, agent Agent, request Request, emit func(Event)) (Result, error) {
	request, delivery, err := can.Fit(request)
	if err != nil {
		return Result{}, &Error{Provider: can.Name, Kind: KindSetup, Message: err.Error()}
	}
	if request.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, request.Timeout, errTimedOut)
		defer cancel()
	}

	var seen progress
	started := time.Now()
	result, err := agent.Run(ctx, request, func(event Event) {
		if ctx.Err() == nil { // being stopped closes tools and flushes text, which is no progress
			seen.note(event)
		}
		if emit != nil {
			emit(event)
		}
	})
	result.Elapsed, result.SchemaMode = time.Since(started), delivery.Mode
	result.Text = strings.ToValidUTF8(result.Text, "\uFFFD")

	failure, typed := errors.AsType[*Error](err)
	switch {
	case err == nil && len(result.Text) > request.MaxOutput:
		result.Text, failure = "", OutputLimit(request)
	case err == nil:
		if delivery.form != nil {
			result.Text = delivery.form.Restore(result.Text)
		}
		if strings.TrimSpace(result.Text) == "" {
			result.Warnings = append(result.Warnings, "the answer is empty")
		}
		return result, nil
	case typed:
	case errors.Is(context.Cause(ctx), errTimedOut):
		failure = seen.timedOut(can, started, request.Timeout)
	case ctx.Err() != nil:
		failure = Errorf(KindCancelled, "stopped before it answered")
	default:
		failure = Errorf(KindSetup, "%v", err)
	}
	failure.Provider, failure.ExitCode, failure.StderrTail = can.Name, result.Exit.Code, result.Exit.StderrTail
	return result, failure
}

// OutputLimit is the error for an answer that is too long.
func OutputLimit(request Request) *Error {
	return Errorf(KindOutputLimit, "the answer is longer than max_output, %d bytes", request.MaxOutput)
}

// Delivery is how one request's schema reaches an agent.
type Delivery struct {
	Mode SchemaMode
	// WhyNotNative is set when an agent that takes schemas cannot take this one.
	WhyNotNative error
	form         *schema.Form
}

// maxNativeSchema keeps a schema within one command-line argument, which Linux caps at 128 KiB.
const maxNativeSchema = 120_000

// Fit returns the request as the agent is to be given it: with defaults filled
// in, and a schema that it cannot take moved into the prompt.
func (c Capabilities) Fit(request Request) (Request, Delivery, error) {
	request.Policy = cmp.Or(request.Policy, c.Policies[0])
	request.MaxOutput = cmp.Or(request.MaxOutput, DefaultMaxOutput)
	if err := c.CheckPolicy(request.Policy); err != nil || request.Schema == nil {
		return request, Delivery{}, err
	}

	delivery := Delivery{Mode: c.Schema}
	if c.Dialect != "" {
		delivery.form, delivery.WhyNotNative = request.Schema.Adapt(c.Dialect)
		if delivery.form != nil && len(delivery.form.JSON) > maxNativeSchema {
			delivery.form, delivery.WhyNotNative = nil, errors.New("it is too large")
		}
	}
	if c.Schema == SchemaInPrompt || delivery.WhyNotNative != nil {
		request, delivery.Mode = request.WithSchemaInPrompt(), SchemaInPrompt
	}
	return request, delivery, nil
}

// progress tells slow work from an outage, which several CLIs retry in silence for minutes.
type progress struct {
	lastOutput time.Time
	lastRetry  string
	openCalls  map[string]bool
}

func (p *progress) note(event Event) {
	if event.FromModel() {
		p.lastOutput, p.lastRetry = time.Now(), ""
	}
	switch event.Kind {
	case EventToolUse:
		if p.openCalls == nil {
			p.openCalls = map[string]bool{}
		}
		p.openCalls[event.CallID] = true
	case EventToolResult:
		delete(p.openCalls, event.CallID)
	case EventRetry:
		p.lastRetry = event.Text
	default:
	}
}

func (p *progress) timedOut(can Capabilities, started time.Time, timeout time.Duration) *Error {
	if !can.Streams || len(p.openCalls) > 0 || p.lastRetry == "" && p.lastOutput.After(started.Add(timeout/2)) {
		return Errorf(KindTimeout, "no answer within %v", timeout)
	}
	if p.lastRetry != "" {
		return Errorf(KindStalled, "timed out after %v, while the CLI was retrying: %s", timeout, p.lastRetry)
	}
	return Errorf(KindStalled, "timed out after %v, with nothing from the model in the last half", timeout)
}
