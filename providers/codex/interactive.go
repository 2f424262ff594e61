package codex

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"

	"github.com/tidwall/gjson"

	"github.com/agentbatch/agentbatch/internal/rawjson"
	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/providers/internal/driver"
)

// TUI implements [providers.Interactive].
func (a *agent) TUI(request providers.Request) (providers.TUI, error) {
	switch {
	case request.Policy == providers.PolicyAsk: // only the app server can be made to ask about every command
		return providers.TUI{}, providers.NotInteractive("codex", `policy "ask"`)
	case request.Session != "" && request.SystemPrompt != "":
		return providers.TUI{}, providers.NotInteractive("codex", "a system prompt for a session that has begun")
	case request.Session != "" && !driver.IsUUID(request.Session):
		return providers.TUI{}, driver.SessionNotFound(request.Session)
	}
	plan := a.cli.Plan(request)
	rollouts := "sessions/*/*/*/rollout-*" + request.Session + ".jsonl"
	if request.Session != "" {
		found, _ := fs.Glob(os.DirFS(a.user.dir), rollouts)
		if len(found) == 0 {
			return providers.TUI{}, driver.SessionNotFound(request.Session)
		}
		// Only this session is linked, because the interface gives the model tools that read any other.
		for _, name := range found {
			driver.LinkFile(&plan, filepath.Join(homeOf(request), filepath.Dir(name)), filepath.Join(a.user.dir, name))
		}
		plan.Arg("resume", request.Session)
		request.Session = ""
	}
	if err := a.planHome(&plan, request); err != nil {
		return providers.TUI{}, err
	}
	if key := a.cli.Env.Get(apiKeyVariable); key != "" { // only exec reads the variable
		plan.Write(homeOf(request), loginFile, loginWith(key))
	}
	policy, err := a.policyArgs(request)
	if err != nil {
		return providers.TUI{}, err
	}
	plan.Arg("--no-daemon", "--no-alt-screen", "--cd="+request.Dir, "-c", "check_for_update_on_startup=false")
	plan.Arg(policy...)
	if request.Policy.Unrestricted() { // or the only way in would be to trust the project's own settings
		plan.Arg("-c", "projects={"+quote(request.Dir)+`={trust_level="untrusted"}}`)
	} else { // the interface's own server, whose tools start other conversations
		plan.Arg("-c", `mcp_servers.codex_tui={command="unused",enabled=false}`)
	}
	if request.Model.Name != "" {
		plan.Arg("--model=" + request.Model.Name)
	}
	if request.Model.Effort != "" {
		plan.Arg("-c", "model_reasoning_effort="+quote(request.Model.Effort))
	}
	options := providers.OptionsOf[Options](request)
	plan.Arg(options.Args...)
	for _, image := range options.Images {
		plan.Arg("--image=" + string(image))
	}
	tui := driver.TUI(plan)
	// It takes keys at once, and may yet put up a dialog. The line with the model and the directory comes after those.
	tui.Ready, tui.Reprints = regexp.MustCompile(`(?m)^› .*\s+\S.* · `), true
	tui.Dialogs = []providers.Dialog{{Shows: "1. Open restricted", Answer: "\r"}, {Shows: "2. Use existing model", Answer: "2"}}
	tui.Follow = driver.Follow(homeOf(request), a.user.dir, rollouts, readRolloutLine)
	return tui, nil
}

// readRolloutLine gives tool calls as the model made them: a sandbox's refusal is in no other form.
func readRolloutLine(line gjson.Result, emit func(providers.Event)) (endsTurn bool) {
	payload := line.Get("payload")
	kind, id := payload.Get("type").Str, payload.Get("call_id")
	switch kind {
	case "item_completed":
		if speaker := speakers[payload.Get("item.type").Str]; speaker != "" {
			emit(providers.Event{Kind: speaker, Text: driver.TextOf(json.RawMessage(payload.Get("item.content").Raw))})
		}
	case "function_call", "custom_tool_call":
		input := payload.Get("arguments").Str
		if !gjson.Valid(input) {
			input = `{"input":` + rawjson.Quote(input+payload.Get("input").Str) + `}`
		}
		emit(driver.ToolUse(id, payload.Get("name"), gjson.Parse(input)))
	case "function_call_output", "custom_tool_call_output":
		emit(driver.ToolEnd(id.Str, driver.TextOf(json.RawMessage(payload.Get("output").Raw)), false, nil))
	case "task_complete":
		if failure := payload.Get("error"); failure.IsObject() {
			emit(providers.Event{Kind: providers.EventError, Text: failure.Get("message").Str})
		}
	}
	return kind == "task_complete" || kind == "turn_aborted"
}

var speakers = map[string]providers.EventKind{"UserMessage": providers.EventPrompt, "AgentMessage": providers.EventMessage}
