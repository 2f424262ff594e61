package providers

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/agentbatch/agentbatch/internal/reaper"
	"github.com/agentbatch/agentbatch/internal/tempdir"
)

// Client makes calls to one agent. It is safe for concurrent use.
type Client struct {
	Capabilities Capabilities
	Installation Installation

	agent   Agent
	setup   Setup
	temp    tempdir.Root
	closing sync.Once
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
	request.Disposable = request.Disposable || request.Dir == ""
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
	if failure.Kind.IsLimit() && failure.ResetsAt.IsZero() {
		failure.ResetsAt = resetTime(failure.Message+"\n"+failure.StderrTail, c.now())
	}
	failure.Collided = c.Capabilities.StartsAlone && !result.heard && !failure.Kind.AgentsFault() && collision.MatchString(failure.Message+failure.StderrTail)
	return result, failure
}

var collision = regexp.MustCompile(`(?i)database (?:table )?is locked|SQLITE_BUSY|server exited before reporting readiness|\.claude\.json\b.* corrupt`)

func (c *Client) call(ctx context.Context, request Request) (Result, *Error) {
	request.Disposable = request.Disposable || request.Dir == ""
	if request.Scratch == "" && !c.Capabilities.InProcess {
		remove, err := c.provideDirectories(&request)
		defer remove()
		if err != nil {
			return Result{}, Errorf(KindSetup, "%v", err)
		}
	}
	request, delivery, err := c.fit(request)
	if err != nil {
		return Result{}, Errorf(KindSetup, "%v", err)
	}
	if request.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, request.Timeout, errTimedOut)
		defer cancel()
	}
	gateway, failure := c.openGateway(ctx, &request)
	if failure != nil {
		return Result{}, failure
	}
	defer gateway.Close()
	closeView, err := c.narrate(&request)
	if err != nil {
		return Result{}, Errorf(KindSetup, "%v", err)
	}
	defer closeView() //nolint:errcheck // nothing depends on it

	talk := &conversation{watch: newWatch(ctx, request, c.Capabilities.Streams), delivery: delivery}
	defer talk.close()
	request.Approve = talk.approve
	talk.session = c.agent.Open(request)
	failure = talk.hold()
	talk.result.Exit, talk.result.SchemaMode = talk.session.Close(), delivery.Mode
	for _, call := range talk.calls {
		talk.result.ToolCalls = append(talk.result.ToolCalls, *call)
	}
	talk.result.heard = !talk.lastOutput.IsZero()
	talk.result.ReachedOut = gateway.Called() || c.reachedOut(request, talk)
	if talk.unlisted > 0 {
		talk.result.Warn(fmt.Sprintf("%d more tool calls are only in the transcript", talk.unlisted))
	}
	if asked, got := request.Model.Name, talk.result.Model; !sameModel(asked, got) {
		talk.result.Warn(fmt.Sprintf("%s was asked for, and %s answered", asked, got))
	}

	// Whatever the agent made of it, it did not have the tools it was to be judged with.
	if err := gateway.Fault(); err != nil && (failure == nil || failure.Kind.AgentsFault()) {
		failure = Errorf(KindMCP, "%v", err)
	}
	return talk.result, failure
}

// reachedOut goes by what the policy allows. Where a provider does not show its tool calls, only a directory of the caller's counts.
func (c *Client) reachedOut(request Request, talk *conversation) bool {
	inPlace := !request.Disposable
	acted := slices.ContainsFunc(talk.calls, func(call *ToolCall) bool { return call.Status != CallDenied })
	switch policy := request.Policy; {
	case c.Capabilities.InProcess:
		return false
	case request.Session != "" && talk.result.heard:
		return true
	case policy.Unrestricted(), policy == PolicyAsk, policy == PolicyWorkspaceWrite && !c.Capabilities.Streams:
		return acted || inPlace && !c.Capabilities.Streams
	default:
		return acted && inPlace && (policy == PolicyEdit || policy == PolicyWorkspaceWrite)
	}
}

// sameModel takes "sonnet" for "claude-sonnet-4-6", and lets the CLI choose where it was asked to.
func sameModel(asked, got string) bool {
	asked, _, _ = strings.Cut(strings.ToLower(asked), "[")
	return got == "" || strings.Contains(strings.ToLower(got), asked) || slices.Contains([]string{"auto", "default", "best", "opusplan"}, asked)
}

// provideDirectories gives a request those that the caller has not. Only what a shared process uses outlives the call.
func (c *Client) provideDirectories(request *Request) (remove func(), err error) {
	root, lane := &c.temp, ""
	if !request.SharedProcess {
		root = &tempdir.Root{}
	} else if c.Capabilities.ReusesDirectories(*request) {
		lane = "calls"
	}
	var loan *tempdir.Loan
	if request.Scratch, err = root.New("scratch"); err == nil && request.Dir == "" {
		loan, err = root.Borrow(lane)
		request.Dir = loan.Dir
	}
	if err == nil {
		request.Dir, err = filepath.Abs(request.Dir)
	}
	if err == nil {
		request.Dir, err = filepath.EvalSymlinks(request.Dir)
	}
	scratch := request.Scratch
	return func() {
		if _ = reaper.RemoveAll(scratch); loan != nil {
			loan.Return()
		}
		if root != &c.temp {
			_ = root.Close() // the answer stands
		}
	}, err
}

// Close ends the processes that calls have shared. It is needed only after one with [Request.SharedProcess].
func (c *Client) Close() {
	if sharer, shares := c.agent.(Sharer); shares {
		sharer.Close()
	}
	c.closing.Do(func() { _ = c.temp.Close() })
}
