package opencode

import (
	_ "embed"
	"encoding/json"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/agentbatch/agentbatch/internal/rawjson"
	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/providers/internal/driver"
)

//go:embed interactive.js
var recorder string

// TUI implements [providers.Interactive].
func (a *agent) TUI(request providers.Request) (providers.TUI, error) {
	switch {
	case request.Session != "": // it would go on with the session's own agent and model
		return providers.TUI{}, providers.NotInteractive("opencode", `"session"`)
	case request.Model.Effort != "":
		return providers.TUI{}, providers.NotInteractive("opencode", "a model's variant")
	}
	plan := a.cli.Plan(request, "--standalone")
	plan.Arg(providers.OptionsOf[providers.RawOptions](request).Args...)
	err := a.planConfig(&plan, request, &run{Directory: request.Dir, Records: plan.Command.OutputFile})
	dir := plan.Command.Env.Get("OPENCODE_CONFIG_DIR")
	plan.Write(dir, filepath.Join("plugins", "record.js"), recorder)
	plan.Setenv("XDG_STATE_HOME", filepath.Join(request.Scratch, "state")) // where it keeps the prompt history, and the last model

	// The interface has no flag for either. With its own agents gone, there is no unconfined one to fall back on,
	// and no request for a title, which the check on the model would not cover.
	config := rawjson.ParseObject(`{"default_agent":"` + agentName + `","agents":{"build":{"disabled":true},"plan":{"disabled":true},"title":{"disabled":true}}}`)
	if model := a.modelOf(request); model != "" {
		config.Set("model", rawjson.Quote(model))
	}
	plan.Setenv("OPENCODE_CONFIG_CONTENT", config.String())

	tui := driver.TUI(plan)
	tui.Ready = regexp.MustCompile(`(?i)┃ +` + agentName)
	tui.Follow = driver.Follow(dir, dir, "session.jsonl", toolNames{}.read)
	return tui, err
}

// toolNames holds the tool of each call, which only its first event names.
type toolNames map[string]gjson.Result

func (tools toolNames) read(line gjson.Result, emit func(providers.Event)) (endsTurn bool) {
	kind, data := strings.TrimPrefix(line.Get("type").Str, "session."), line.Get("data")
	switch id := data.Get("id"); kind {
	case "inbox.enqueued":
		if data.Get("item.type").Str == "user" {
			emit(providers.Event{Kind: providers.EventPrompt, Text: data.Get("item.payload.text").Str})
		}
	case "text.ended":
		emit(providers.Event{Kind: providers.EventMessage, Text: data.Get("text").Str})
	case "tool.input.started":
		tools[id.Str] = data.Get("name")
	case "tool.called":
		emit(driver.ToolUse(id, tools[id.Str], data.Get("input")))
		delete(tools, id.Str)
	case "tool.success":
		emit(driver.ToolEnd(id.Str, driver.TextOf(json.RawMessage(data.Get("content").Raw)), false, nil))
	case "tool.failed":
		emit(driver.ToolEnd(id.Str, data.Get("error.message").Str, true, nil))
	case "execution.failed":
		emit(providers.Event{Kind: providers.EventError, Text: data.Get("error.message").Str})
	}
	return strings.HasPrefix(kind, "execution.") && kind != "execution.started"
}
