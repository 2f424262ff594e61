package codex

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"reflect"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/agentbatch/agentbatch/internal/rawjson"
	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/providers/internal/driver"
	"github.com/agentbatch/agentbatch/schema"
)

// serverSession is a conversation with "codex app-server", which speaks JSON-RPC.
type serverSession struct {
	*agent
	request      providers.Request
	peer         driver.Peer
	home, thread string
	// turn is the id of the last, and working says that it has not ended.
	turn    string
	working bool
}

func (s *serverSession) Turn(ctx context.Context, prompt string, emit func(providers.Event)) (providers.Result, error) {
	files := newRollouts(s.home, s.request.Policy)
	var images []string
	if s.peer.Process == nil {
		if err := s.start(ctx); err != nil {
			return providers.Result{}, err
		}
		if s.request.Session != "" {
			prompt = s.request.WithSystemPromptFirst().Prompt
		}
		for _, image := range providers.OptionsOf[Options](s.request).Images {
			images = append(images, `{"type":"localImage","path":`+rawjson.Quote(string(image))+`}`)
		}
	}
	params := rawjson.ParseObject(`{"threadId":` + rawjson.Quote(s.thread) + `}`)
	params.Set("input", rawjson.Array(append(images, `{"type":"text","text":`+rawjson.Quote(prompt)+`}`)...))
	if s.request.Schema != nil {
		form, err := s.request.Schema.Adapt(schema.Strict)
		if err != nil {
			return providers.Result{}, err
		}
		params.Set("outputSchema", form.JSON)
	}

	d := &serverDecoder{items: newItems(), request: s.peer.Request("turn/start", params.String())}
	d.result.SessionID = s.thread
	if s.request.Policy != providers.PolicyAsk { // there, each refusal is ours
		d.files = files
	}
	result, err := driver.ReadTurn(ctx, s.peer.Process, s.request, d, emit, func(m *driver.RPC) bool {
		if m.IsRequest() {
			s.peer.Reply(m, s.answer(ctx, m, d))
		}
		return d.ended
	})
	s.turn, s.working = d.turn, !d.ended
	files.complete(&result, func(providers.Event) {})
	return result, err
}

func (s *serverSession) start(ctx context.Context) error {
	method, params := "thread/start", rawjson.ParseObject(`{"approvalPolicy":"never","approvalsReviewer":"user","cwd":`+rawjson.Quote(s.request.Dir)+`}`)
	if err := s.connect(ctx, &params); err != nil {
		return err
	}
	if s.request.Policy == providers.PolicyAsk {
		params.Set("approvalPolicy", `"untrusted"`)
	}
	if s.request.Model.Name != "" {
		params.Set("model", rawjson.Quote(s.request.Model.Name))
	}
	if s.request.Session != "" {
		method = "thread/resume"
		params.Set("threadId", rawjson.Quote(s.request.Session))
	}
	opened, err := s.peer.Call(method, params.String())
	if refusal, ok := errors.AsType[*driver.RPCError](err); ok {
		return providers.Errorf(driver.Classify(refusal.Message, startupPhrases, providers.KindSetup), "%v", refusal)
	}
	if s.thread = opened.Get("thread.id").Str; err == nil {
		s.peer.Seat.Listen(s.thread)
	}
	return err
}

// connect adds to a thread's parameters what the process has not been told.
func (s *serverSession) connect(ctx context.Context, params *rawjson.Object) (err error) {
	if s.peer.Seat != nil {
		s.peer.Process = s.peer.Seat.Connect(ctx)
		params.Set("config", s.overrides())
		return os.MkdirAll(driver.TempOf(s.request), 0o700)
	}
	if s.peer.Process, err = driver.Fresh(s.cli.Launcher, s.Plan, s.request)(ctx); err != nil {
		return err
	}
	return initialize(&s.peer)
}

func initialize(peer *driver.Peer) error {
	_, err := peer.Call("initialize", `{"clientInfo":{"name":"agentbatch","version":"1"}}`)
	peer.Notify("initialized", "")
	return err
}

// answer replies to the server's request. What is not an approval is not supported.
func (s *serverSession) answer(ctx context.Context, m *driver.RPC, d *serverDecoder) string {
	params := gjson.ParseBytes(m.Params)
	use, yes, no := d.open[params.Get("itemId").Str], `{"decision":"accept"}`, `{"decision":"decline"}`
	switch m.Method {
	case "item/commandExecution/requestApproval", "item/fileChange/requestApproval":
	case "mcpServer/elicitation/request":
		use, yes, no = d.mcpCall(params), `{"action":"accept","content":{}}`, `{"action":"decline"}`
	default:
		return ""
	}
	if use.Tool != "" && s.request.Approve(ctx, providers.Permission{SessionID: s.thread, CallID: use.CallID, Tool: use.Tool, Input: use.Input}).Allows() {
		return yes
	}
	return no
}

func (s *serverSession) Close() providers.Exit { return s.peer.Process.Close() }

type serverDecoder struct {
	items
	request int
	turn    string
	files   *rollouts
	ended   bool
	failure *providers.Error
}

// mcpCall finds the open call that an approval is for. The request names its tool only in prose.
func (d *serverDecoder) mcpCall(params gjson.Result) providers.Event {
	for _, use := range d.open {
		tool, ofServer := strings.CutPrefix(use.Tool, "mcp__"+params.Get("serverName").Str+"__")
		arguments := params.Get("_meta.tool_params")
		if ofServer && strings.Contains(params.Get("message").Str, `"`+tool+`"`) && reflect.DeepEqual(arguments.Value(), gjson.ParseBytes(use.Input).Value()) {
			return use
		}
	}
	return providers.Event{}
}

func (d *serverDecoder) Decode(m *driver.RPC, emit func(providers.Event)) *providers.Error {
	if m.Answers(d.request) && m.Error != nil {
		d.ended, d.failure = true, providers.Errorf(providers.KindInvalidRequest, "%v", m.Error)
	}
	if d.files != nil && (m.Method == "item/started" || m.Method == "turn/completed") {
		d.files.catchUp(d.result.SessionID, emit)
	}
	switch params := gjson.ParseBytes(m.Params); m.Method {
	case "turn/started":
		d.turn = params.Get("turn.id").Str
	case "model/rerouted":
		d.result.Model = params.Get("toModel").Str
	case "item/started", "item/completed":
		var it item
		_ = json.Unmarshal([]byte(params.Get("item").Raw), &it) // a field of another type belongs to an item that we pass over
		d.item(it, m.Method == "item/completed", emit)
	case "item/agentMessage/delta":
		emit(providers.Event{Kind: providers.EventDelta, Text: params.Get("delta").Str})
	case "item/reasoning/summaryTextDelta", "item/reasoning/textDelta":
		emit(providers.Event{Kind: providers.EventThinking})
	case "error":
		if message := params.Get("error.message").Str; params.Get("willRetry").Bool() {
			d.result.Warn(message)
			emit(providers.Event{Kind: providers.EventRetry, Text: message})
		}
	case "turn/completed":
		if d.ended = true; params.Get("turn.status").Str != "completed" {
			message := cmp.Or(params.Get("turn.error.message").Str, "the turn was "+params.Get("turn.status").Str)
			d.failure = providers.Errorf(classify(message), "%s", message)
		}
	}
	return nil
}

func (d *serverDecoder) Done() bool { return d.ended }

func (d *serverDecoder) Conclude(exit *providers.Exit) (providers.Result, *providers.Error) {
	if !d.ended {
		return d.result, driver.Unfinished(*exit, startupPhrases...)
	}
	return d.result, d.failure
}
