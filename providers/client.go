package providers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/agentbatch/agentbatch/internal/reaper"
	"github.com/agentbatch/agentbatch/schema"
)

// Client makes calls to one agent. It is safe for concurrent use.
type Client struct {
	Capabilities Capabilities
	Installation Installation

	agent Agent
	setup Setup
}

// NewClient binds a provider to this machine. Call [Client.Probe] next.
func NewClient(provider Provider, setup Setup) (*Client, error) {
	can := provider.Capabilities()
	if setup.Auth = cmp.Or(setup.Auth, AuthAuto); setup.Auth != AuthAuto && !can.ChoosesAuth {
		return nil, fmt.Errorf("%s cannot be held to auth %q", can.Name, setup.Auth)
	}
	agent, err := provider.Agent(setup)
	if err != nil {
		return nil, err
	}
	return &Client{Capabilities: can, agent: agent, setup: setup}, nil
}

// Probe checks the agent's presence, version and login, at no cost.
func (c *Client) Probe(ctx context.Context) (err error) {
	c.Installation, err = c.agent.Probe(ctx)
	return err
}

// Plan returns what a call would start. Paths under /TMP stand for temporary
// ones. An error is a request that cannot be served here.
func (c *Client) Plan(request Request) (Plan, Delivery, error) {
	request.Dir, request.Scratch = cmp.Or(request.Dir, filepath.FromSlash("/TMP/work")), filepath.FromSlash("/TMP/scratch")
	request, delivery, err := c.fit(request)
	if err != nil {
		return Plan{}, delivery, err
	}
	request.MCPServers = behindGateway(request.MCPServers, func(name string) (string, []string) { return "http://127.0.0.1:PORT/" + name, nil })
	plan, err := c.agent.Plan(request)
	return plan, delivery, err
}

// Call makes one attempt, and validates the answer against the request's
// schema. The error is always an [*Error]. With it, the result still says what
// is known: the cost, the tool calls, and an answer that broke the schema.
func (c *Client) Call(ctx context.Context, request Request) (Result, error) {
	started := time.Now()
	result, failure := c.call(ctx, request)
	result.Elapsed = time.Since(started)
	if failure == nil {
		return result, nil
	}
	failure.Provider, failure.ExitCode, failure.StderrTail = c.Capabilities.Name, result.Exit.Code, result.Exit.StderrTail
	return result, failure
}

func (c *Client) call(ctx context.Context, request Request) (Result, *Error) {
	if request.Scratch == "" && !c.Capabilities.InProcess {
		root, err := provideDirectories(&request)
		defer reaper.Remove(root) //nolint:errcheck // the answer stands
		if err != nil {
			return Result{}, Errorf(KindSetup, "%v", err)
		}
	}
	request, delivery, err := c.fit(request)
	if err != nil {
		return Result{}, Errorf(KindSetup, "%v", err)
	}
	gateway, failure := c.openGateway(ctx, &request)
	if failure != nil {
		return Result{}, failure
	}
	defer gateway.Close()

	if request.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, request.Timeout, errTimedOut)
		defer cancel()
	}
	talk := &conversation{watch: newWatch(ctx, request, c.Capabilities.Streams), delivery: delivery}
	defer talk.close()
	request.Approve = talk.approve
	talk.session = c.agent.Open(request)
	failure = talk.hold()
	talk.result.Exit, talk.result.ToolCalls, talk.result.SchemaMode = talk.session.Close(), talk.calls, delivery.Mode

	// Whatever the agent made of it, it did not have the tools it was to be judged with.
	if err := gateway.Fault(); err != nil && (failure == nil || failure.Kind.AgentsFault()) {
		failure = Errorf(KindMCP, "%v", err)
	}
	return talk.result, failure
}

func provideDirectories(request *Request) (root string, err error) {
	if root, err = reaper.TempDir(); err != nil {
		return "", err
	}
	if request.Scratch = filepath.Join(root, "scratch"); request.Dir == "" {
		request.Dir = filepath.Join(root, "work")
		err = os.Mkdir(request.Dir, 0o700)
	}
	if err == nil {
		request.Dir, err = filepath.Abs(request.Dir)
	}
	if err == nil {
		request.Dir, err = filepath.EvalSymlinks(request.Dir)
	}
	return root, err
}

// conversation is the turns of one call.
type conversation struct {
	*watch
	session  Session
	delivery Delivery
	result   Result
}

func (c *conversation) hold() *Error {
	for _, prompt := range slices.Concat([]string{c.request.Prompt}, c.request.Followups) {
		if failure := c.turn(prompt); failure != nil {
			return failure
		}
	}
	for c.delivery.schema != nil {
		var err error
		switch c.result.JSON, err = c.delivery.schema.Check(c.result.Text); {
		case err == nil:
			return nil
		case errors.Is(err, schema.ErrValidator):
			return Errorf(KindCheckError, "%v", err)
		case c.result.Repairs == c.request.Repair:
			return Errorf(KindSchema, "%v", err)
		}
		c.result.Repairs++
		if failure := c.turn(fmt.Sprintf("That answer does not fit the schema: %v\n\nGive the whole answer again, corrected.", err)); failure != nil {
			return failure
		}
	}
	return nil
}

func (c *conversation) turn(prompt string) *Error {
	c.note(Event{Kind: EventPrompt, Text: prompt})
	turn, err := c.session.Turn(c.ctx, prompt, c.note)
	c.result.add(turn)

	failure, typed := errors.AsType[*Error](err)
	switch stopped := c.interruption(); {
	case stopped != nil && (stopped.Kind == KindAgentLimit || stopped.Kind == KindOutputLimit || err != nil && !typed):
		return stopped
	case typed:
		return failure
	case err != nil:
		return Errorf(KindSetup, "%v", err)
	case len(turn.Text) > c.request.MaxOutput:
		return OutputLimit(c.request)
	}

	c.result.Text, c.result.Answered = strings.ToValidUTF8(turn.Text, "\uFFFD"), true
	if c.delivery.form != nil {
		c.result.Text = c.delivery.form.Restore(c.result.Text)
	}
	if strings.TrimSpace(turn.Text) == "" {
		c.result.Warn("the answer is empty")
	}
	return nil
}

// OutputLimit is the error for an answer that is too long.
func OutputLimit(request Request) *Error {
	return Errorf(KindOutputLimit, "the answer is longer than max_output, %d bytes", request.MaxOutput)
}
