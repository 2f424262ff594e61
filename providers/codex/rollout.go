package codex

import (
	"cmp"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/agentbatch/agentbatch/internal/rawjson"
	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/providers/internal/driver"
)

// rollouts reads a session's own files for what the event stream leaves out: the model, the
// calls that the sandbox refused, and the usage of one turn alone, with that of its sub-agents.
type rollouts struct {
	home  string
	files fs.FS
	since time.Time
	own   string
	// delegates says that there may be sub-agents, with files of their own.
	delegates bool
	read      map[string]int64 // bytes, by path

	counted map[string]bool // a sub-agent's file may repeat its parent's responses
	asked   string
	spent   providers.Result
	// unreported is the model's last call, until an item shows that the event stream has it.
	unreported string
}

func newRollouts(home string, policy providers.Policy) *rollouts {
	return &rollouts{home: home, files: os.DirFS(home), delegates: policy.Unrestricted(), since: time.Now().Truncate(time.Millisecond), read: map[string]int64{}, counted: map[string]bool{}}
}

// catchUp reads what has been added to the session's file.
func (r *rollouts) catchUp(session string, emit func(providers.Event)) {
	if r.own == "" && session != "" {
		if found, _ := fs.Glob(r.files, "sessions/*/*/*/rollout-*"+session+"*.jsonl"); len(found) > 0 {
			r.own = found[len(found)-1]
		}
	}
	if r.own != "" {
		r.follow(r.own, session, emit)
	}
}

// complete fills in a turn's result, even one that did not complete.
func (r *rollouts) complete(result *providers.Result, emit func(providers.Event)) {
	r.catchUp(result.SessionID, emit)
	var paths []string
	if r.delegates {
		paths, _ = fs.Glob(r.files, "sessions/*/*/*/rollout-*.jsonl")
	}
	for _, path := range paths {
		// File times are coarser than the clock.
		if info, err := fs.Stat(r.files, path); err == nil && r.own != "" && info.ModTime().After(r.since.Add(-2*time.Second)) {
			r.follow(path, result.SessionID, func(providers.Event) {})
		}
	}
	result.Model = cmp.Or(result.Model, r.spent.Model)
	if r.spent.Usage != nil {
		result.Usage, result.UsageByModel = r.spent.Usage, r.spent.UsageByModel
	} else if result.Text != "" {
		result.Model = cmp.Or(result.Model, r.asked)
	}
}

func (r *rollouts) follow(path, session string, emit func(providers.Event)) {
	offset := r.read[path]
	for line := range driver.Appended(filepath.Join(r.home, path), &offset) {
		if offset == 0 && path != r.own && line.Get("payload.session_id").Str != session {
			break
		}
		if !line.Get("timestamp").Time().Before(r.since) {
			r.take(line.Get("type").Str, line.Get("payload"), path == r.own, emit)
		}
	}
	r.read[path] = offset
}

func (r *rollouts) take(kind string, payload gjson.Result, own bool, emit func(providers.Event)) {
	switch kind = cmp.Or(payload.Get("type").Str, kind); {
	case kind == "token_usage_record" && !r.counted[payload.Get("response_id").Str]:
		id, model := payload.Get("response_id").Str, payload.Get("model").Str
		r.counted[id] = id != ""
		var spent *usage
		_ = json.Unmarshal([]byte(payload.Get("usage").Raw), &spent) // then it is not known
		if r.spent.Spend(model, spent.normal()); own {
			r.spent.Model = model
		}
	case !own:
	case kind == "turn_context":
		r.asked = payload.Get("model").Str
	case kind == "custom_tool_call", kind == "function_call":
		r.unreported = payload.Raw
	case kind == "item_completed":
		r.unreported = ""
	case strings.HasSuffix(kind, "_call_output") && r.unreported != "":
		reportRefusal(gjson.Parse(r.unreported), driver.TextOf(json.RawMessage(payload.Get("output").Raw)), emit)
	}
}

var sandboxRefusals = []string{"patch rejected: ", "Read-only file system", "Operation not permitted", "unsupported call: "}

func reportRefusal(call gjson.Result, output string, emit func(providers.Event)) {
	id := call.Get("call_id").Str
	if end := driver.ToolEnd(id, output, true, sandboxRefusals); end.Kind == providers.EventDenial {
		input := `{"input":` + rawjson.Quote(call.Get("input").Str+call.Get("arguments").Str) + `}`
		emit(providers.Event{Kind: providers.EventToolUse, CallID: id, Tool: call.Get("name").Str, Input: json.RawMessage(input)})
		emit(end)
	}
}

// withRollouts is a decoder that keeps the refused calls in their place among the others.
type withRollouts struct {
	*decoder
	*rollouts
}

func (w withRollouts) Decode(r *record, emit func(providers.Event)) *providers.Error {
	w.catchUp(w.result.SessionID, emit)
	return w.decoder.Decode(r, emit)
}
