package claude

import (
	"cmp"
	"encoding/json"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/agentbatch/agentbatch/internal/rawjson"
	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/providers/internal/driver"
)

// TUI implements [providers.Interactive]. It has a configuration directory of its own, with the
// first-run questions answered: in the user's, the directory would stay trusted afterwards.
func (a *agent) TUI(request providers.Request) (providers.TUI, error) {
	if o := providers.OptionsOf[Options](request); o.MaxTurns > 0 || o.MaxBudgetUSD > 0 || o.MaxThinkingTokens > 0 || o.FallbackModel != "" || o.Verbose || o.ReplayUserMessages || o.KeepsSession() {
		return providers.TUI{}, providers.NotInteractive("claude", "an option other than tools, allowed_tools, disallowed_tools, agents and args")
	}
	if request.Session != "" && !driver.IsUUID(request.Session) { // it would be taken for a search
		return providers.TUI{}, driver.SessionNotFound(request.Session)
	}
	forewarned := &agent{setup: a.setup, cli: a.cli, settings: a.settings.Merge(rawjson.ParseObject(`{"skipDangerousModePermissionPrompt":true}`))}
	plan, err := forewarned.Plan(request)
	if err != nil {
		return providers.TUI{}, err
	}
	home, own := filepath.Join(request.Scratch, "claude"), configDir(a.cli.Env)
	plan.Setenv("CLAUDE_CONFIG_DIR", home)
	plan.Setenv("CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION", "false") // these two are each a model request
	plan.Setenv("CLAUDE_CODE_DISABLE_TERMINAL_TITLE", "1")
	plan.Write(home, ".claude.json", a.firstRunAnswers(request.Dir))
	driver.LinkFile(&plan, home, filepath.Join(own, loginFile))
	if request.Keeps() {
		driver.LinkDir(&plan, home, filepath.Join(own, "projects"))
	}

	tui := driver.TUI(plan, "--print", "--input-format=stream-json", "--output-format=stream-json", "--verbose",
		"--include-partial-messages", "--no-session-persistence", "--permission-prompt-tool=stdio")
	tui.Ready, tui.Reprints = regexp.MustCompile(`─\n❯`), true
	tui.Follow = driver.Follow(home, own, "projects/*/"+cmp.Or(request.Session, "*")+".jsonl", readSessionLine)
	return tui, nil
}

func (a *agent) firstRunAnswers(dir string) string {
	const keyTail = 20 // by which it remembers a key
	key := a.cli.Env.Get("ANTHROPIC_API_KEY")
	return `{"hasCompletedOnboarding":true,` +
		`"customApiKeyResponses":{"approved":` + rawjson.Strings(key[max(len(key)-keyTail, 0):]) + `},` +
		`"projects":{` + rawjson.Quote(dir) + `:{"hasTrustDialogAccepted":true}}}`
}

var speakers = map[string]providers.EventKind{"user": providers.EventPrompt, "assistant": providers.EventMessage}

func readSessionLine(line gjson.Result, emit func(providers.Event)) (endsTurn bool) {
	kind, content := speakers[line.Get("type").Str], line.Get("message.content")
	if kind == "" || line.Get("isMeta").Bool() || line.Get("isSidechain").Bool() {
		return line.Get("subtype").Str == "turn_duration"
	}
	if line.Get("isApiErrorMessage").Bool() {
		kind = providers.EventError
	}
	say := func(text string) {
		if text != "" && !strings.HasPrefix(text, "<local-command-") { // a slash command's own output
			emit(providers.Event{Kind: kind, Text: text})
		}
	}
	say(content.Str)
	for _, block := range content.Array() {
		switch block.Get("type").Str {
		case "text":
			say(block.Get("text").Str)
		case "tool_use":
			emit(driver.ToolUse(block.Get("id"), block.Get("name"), block.Get("input")))
		case "tool_result":
			emit(driver.ToolEnd(block.Get("tool_use_id").Str, driver.TextOf(json.RawMessage(block.Get("content").Raw)), block.Get("is_error").Bool(), nil))
		}
	}
	return kind == providers.EventError
}
