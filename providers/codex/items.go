package codex

import (
	"cmp"
	"encoding/json"
	"regexp"
	"strings"

	"github.com/agentbatch/agentbatch/internal/rawjson"
	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/providers/internal/driver"
)

// item is a step of a turn. "codex exec" spells its names in snake case, and the app server in camel case.
type item struct {
	ID       string `json:"id"`
	Type     string `json:"type"`
	Status   string `json:"status"`
	Text     string `json:"text"`
	Activity string `json:"kind"`
	Phase    string `json:"phase"`
	Message  string `json:"message"`

	Command      string          `json:"command"`
	Output       string          `json:"aggregated_output"`
	ServerOutput string          `json:"aggregatedOutput"`
	Changes      json.RawMessage `json:"changes"`
	Query        string          `json:"query"`
	Prompt       string          `json:"prompt"`
	Server       string          `json:"server"`
	Tool         string          `json:"tool"`
	Arguments    json.RawMessage `json:"arguments"`
	Result       struct {
		Content json.RawMessage `json:"content"`
	} `json:"result"`
	Error struct {
		Message string `json:"message"`
	} `json:"error"`
}

func (it item) kind() string { return strings.ToLower(strings.ReplaceAll(it.Type, "_", "")) }

// use returns the event that begins the item, which has no Tool if the item is no tool call.
func (it item) use() providers.Event {
	use := providers.Event{Kind: providers.EventToolUse, CallID: it.ID}
	input := func(name, value string) json.RawMessage { return json.RawMessage(`{"` + name + `":` + value + `}`) }
	switch it.kind() {
	case "commandexecution":
		use.Tool, use.Input = "exec_command", input("command", rawjson.Quote(it.Command))
	case "filechange":
		use.Tool, use.Input = "apply_patch", input("changes", cmp.Or(string(it.Changes), "[]"))
	case "mcptoolcall":
		use.Tool, use.Input = "mcp__"+it.Server+"__"+it.Tool, it.Arguments
	case "websearch":
		use.Tool, use.Input = "web_search", input("query", rawjson.Quote(it.Query))
	case "collabtoolcall", "collabagenttoolcall":
		use.Tool = strings.ToLower(capital.ReplaceAllString(it.Tool, "_$0"))
		use.Input, use.Subagent = input("prompt", rawjson.Quote(it.Prompt)), use.Tool == "spawn_agent"
	case "subagentactivity":
		if it.Activity == "started" {
			use.Tool, use.Input, use.Subagent = "spawn_agent", input("prompt", `""`), true
		}
	}
	return use
}

var (
	capital  = regexp.MustCompile(`[A-Z]`)
	rerouted = regexp.MustCompile(`^model rerouted: \S+ -> (\S+)`)
	refusals = []string{"requires approval", "user rejected", "user cancelled", "Read-only file system"}
)

// items turns a turn's items into events and an answer.
type items struct {
	result providers.Result
	open   map[string]providers.Event
}

func newItems() items { return items{open: map[string]providers.Event{}} }

func (d *items) item(it item, completed bool, emit func(providers.Event)) {
	switch it.kind() {
	case "agentmessage":
		if completed {
			if it.Phase != "commentary" { // the last one is the answer; progress notes also fit the schema
				d.result.Text = it.Text
			}
			emit(providers.Event{Kind: providers.EventMessage, Text: it.Text})
		}
	case "reasoning", "todolist":
		emit(providers.Event{Kind: providers.EventThinking})
	case "error":
		d.result.Warn(it.Message)
		if match := rerouted.FindStringSubmatch(it.Message); match != nil {
			d.result.Model = match[1]
		}
	default:
		d.tool(it, completed, emit)
	}
}

func (d *items) tool(it item, completed bool, emit func(providers.Event)) {
	use := it.use()
	if use.Tool == "" {
		return
	}
	if _, begun := d.open[it.ID]; !begun {
		d.open[it.ID] = use
		emit(use)
	}
	if !completed {
		return
	}
	delete(d.open, it.ID)
	end := driver.ToolEnd(it.ID, cmp.Or(it.Error.Message, it.Output, it.ServerOutput, driver.TextOf(it.Result.Content)), it.Status == "failed", refusals)
	if it.Status == "declined" {
		end.Kind = providers.EventDenial
	}
	emit(end)
}
