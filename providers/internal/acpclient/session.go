// Package acpclient is a client of the Agent Client Protocol, version 1: https://agentclientprotocol.com.
package acpclient

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/agentbatch/agentbatch/internal/rawjson"
	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/providers/internal/driver"
)

// codeAuthRequired is the protocol's error for an agent that is not logged in.
const codeAuthRequired = -32000

// Session is one conversation.
type Session struct {
	Request providers.Request
	// Start is for an agent that is started for it, and Seat for one that is shared.
	Start driver.Starter
	Seat  *driver.Seat
	Quirks

	peer  driver.Peer
	id    string
	model string
	// pending is the id of a prompt that has had no reply.
	pending int
}

// Recorded is what an agent's own files say of a tool call: its input, or else why it was refused.
type Recorded struct {
	ID, Refusal string
	Input       json.RawMessage
}

// Quirks is what is known of one agent, beyond the protocol.
type Quirks struct {
	// Allows, if set, says which tools the policy has. Another that works ends the call.
	Allows func(tool string) bool
	// Decides says that Request.Approve answers under a policy other than ask, too.
	Decides bool
	// Name, if set, tells the tool of a call that names none.
	Name func(kind string, input gjson.Result) string
	// Recorded, if set, returns the calls that the agent has newly put on record in a session, up to the update of a kind that has just come.
	Recorded func(session, update string) []Recorded
	// Explain, if set, corrects how a turn has ended.
	Explain func(reply gjson.Result, result *providers.Result, failure *providers.Error) *providers.Error
}

// Turn implements [providers.Session].
func (s *Session) Turn(ctx context.Context, prompt string, emit func(providers.Event)) (providers.Result, error) {
	if s.peer.Process == nil {
		if err := s.start(ctx); err != nil {
			return providers.Result{}, typed(err)
		}
		prompt = s.Request.WithSystemPromptFirst().Prompt
	}
	var warnings []string
	if start := strings.TrimSpace(prompt); strings.HasPrefix(start, "/") || strings.HasPrefix(start, "$") {
		prompt, warnings = "\u200b"+prompt, []string{"so that the agent would not take it for a command, a zero-width space was put before the prompt"}
	}

	asked := s.peer.Request("session/prompt", s.params(`"prompt":[{"type":"text","text":`+rawjson.Quote(prompt)+`}]`))
	s.pending = asked
	d := &decoder{Quirks: s.Quirks, request: asked, maxOutput: s.Request.MaxOutput, result: providers.Result{SessionID: s.id, Model: s.model, Warnings: warnings}, calls: map[string]*toolCall{}, inputs: map[string]json.RawMessage{}}
	return driver.ReadTurn(ctx, s.peer.Process, s.Request, d, emit, func(m *driver.RPC) bool {
		if m.IsRequest() {
			s.peer.Reply(m, s.answer(ctx, m, d))
		}
		if m.Answers(asked) {
			s.pending = 0
		}
		return s.pending == 0
	})
}

func (s *Session) params(more string) string {
	return `{"sessionId":` + rawjson.Quote(s.id) + "," + more + "}"
}

// connect returns what the agent can do.
func (s *Session) connect(ctx context.Context) (able gjson.Result, err error) {
	if s.Seat != nil {
		s.peer = driver.Peer{Process: s.Seat.Connect(ctx), Seat: s.Seat}
		return gjson.Parse(s.Seat.Host().Greeting), nil
	}
	if s.peer.Process, err = s.Start(ctx); err != nil {
		return able, err
	}
	return initialize(&s.peer)
}

func initialize(peer *driver.Peer) (able gjson.Result, err error) {
	hello, err := peer.Call("initialize", `{"protocolVersion":1,"clientCapabilities":{},"clientInfo":{"name":"agentbatch","version":"1"}}`)
	if version := hello.Get("protocolVersion"); err == nil && version.Int() != 1 {
		err = providers.Errorf(providers.KindProtocol, "the agent speaks ACP version %s, not 1", version.Raw)
	}
	return hello.Get("agentCapabilities"), err
}

func (s *Session) start(ctx context.Context) error {
	able, err := s.connect(ctx)
	if err != nil {
		return err
	}
	var servers []string
	for _, name := range driver.ServerNames(s.Request) {
		if !able.Get("mcpCapabilities.http").Bool() {
			return providers.Errorf(providers.KindMCP, "the agent cannot reach an MCP server over HTTP")
		}
		servers = append(servers, `{"type":"http","headers":[],"name":`+rawjson.Quote(name)+`,"url":`+rawjson.Quote(s.Request.MCPServers[name].URL)+`}`)
	}
	place := `"cwd":` + rawjson.Quote(s.Request.Dir) + `,"mcpServers":` + rawjson.Array(servers...)

	// Sessions that Gemini opens at once contend for a lock file, and back off for minutes.
	defer s.Seat.Queue(ctx)()
	var opened gjson.Result
	switch s.id = s.Request.Session; {
	case s.id == "":
		opened, err = s.peer.Call("session/new", "{"+place+"}")
		if s.id = opened.Get("sessionId").Str; err == nil {
			s.Seat.Listen(s.id)
		}
	case !able.Get("loadSession").Bool():
		return providers.Errorf(providers.KindSessionNotFound, "the agent cannot load sessions")
	default:
		opened, err = s.load(place)
	}
	if err != nil {
		return err
	}
	return s.chooseModel(opened)
}

// load relies on the replay of the conversation, because some agents start afresh under an id that they do not know.
func (s *Session) load(place string) (gjson.Result, error) {
	replayed := false
	s.peer.Overhear = func(m *driver.RPC) {
		replayed = replayed || gjson.GetBytes(m.Params, "update.sessionUpdate").Str == "user_message_chunk"
	}
	opened, err := s.peer.Call("session/load", s.params(place))
	if refusal, ok := errors.AsType[*driver.RPCError](err); ok && refusal.Code != codeAuthRequired || err == nil && !replayed {
		return opened, driver.SessionNotFound(s.id)
	}
	return opened, err
}

func (s *Session) chooseModel(opened gjson.Result) (err error) {
	setting := opened.Get(`configOptions.#(category=="model")`)
	switch s.model = s.Request.Model.Name; {
	case s.model == "":
		s.model = cmp.Or(setting.Get("currentValue").Str, opened.Get("models.currentModelId").Str)
	case setting.Exists():
		_, err = s.peer.Call("session/set_config_option", s.params(`"configId":`+setting.Get("id").Raw+`,"value":`+rawjson.Quote(s.model)))
	default:
		_, err = s.peer.Call("session/set_model", s.params(`"modelId":`+rawjson.Quote(s.model)))
	}
	if refusal, ok := errors.AsType[*driver.RPCError](err); ok {
		return providers.Errorf(providers.KindInvalidRequest, "the agent cannot take model %q: %v", s.model, refusal)
	}
	return err
}

// answer replies to the agent's request. It is offered no files and no terminal, so it can only ask for permission.
func (s *Session) answer(ctx context.Context, m *driver.RPC, d *decoder) string {
	var asked struct {
		Call    toolCall `json:"toolCall"`
		Options []option `json:"options"`
	}
	if m.Method != "session/request_permission" || json.Unmarshal(m.Params, &asked) != nil {
		return ""
	}
	call := d.calls[asked.Call.ID]
	allowed := s.Request.Policy == providers.PolicyFull
	if s.Request.Policy == providers.PolicyAsk || s.Decides {
		allowed = s.Request.Approve(ctx, providers.Permission{SessionID: s.id, CallID: call.ID, Tool: call.approvalName(), Input: asked.Call.details(call.input())}).Allows()
	}
	kinds := []string{"allow_once"}
	if !allowed {
		kinds, call.rejected = []string{"reject_once", "reject_always"}, true
	}
	for _, kind := range kinds {
		if i := slices.IndexFunc(asked.Options, func(o option) bool { return o.Kind == kind }); i >= 0 {
			return `{"outcome":{"outcome":"selected","optionId":` + rawjson.Quote(asked.Options[i].ID) + `}}`
		}
	}
	return `{"outcome":{"outcome":"cancelled"}}`
}

type option struct {
	ID   string `json:"optionId"`
	Kind string `json:"kind"`
}

// Close implements [providers.Session]. An agent need not exit when its input ends.
func (s *Session) Close() providers.Exit {
	if s.peer.Process == nil || s.Request.Keeps() {
		return s.peer.Process.Close()
	}
	return s.peer.Process.Kill()
}

// typed classifies the agent's error. Some agents use an HTTP status as its code.
func typed(err error) error {
	if refusal, ok := errors.AsType[*driver.RPCError](err); ok {
		return classify(refusal)
	}
	return err
}

func classify(refusal *driver.RPCError) *providers.Error {
	kind := driver.Classify(refusal.Error(), driver.CommonPhrases, providers.KindServer)
	if refusal.Code == codeAuthRequired {
		kind = providers.KindAuth
	} else if refusal.Code >= 400 && refusal.Code < 500 {
		kind = providers.KindOfStatus(refusal.Code)
	}
	return providers.Errorf(kind, "%v", refusal)
}
