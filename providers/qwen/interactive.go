package qwen

import (
	"cmp"
	"regexp"

	"github.com/tidwall/gjson"

	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/providers/internal/driver"
)

// TUI implements [providers.Interactive]. On a terminal, [keepTo] has no way to answer Qwen's questions.
func (a *agent) TUI(request providers.Request) (providers.TUI, error) {
	if request.Policy == providers.PolicyEdit {
		return providers.TUI{}, providers.NotInteractive("qwen", `policy "edit"`)
	}
	if request.Session != "" && !driver.IsUUID(request.Session) {
		return providers.TUI{}, driver.SessionNotFound(request.Session)
	}
	plan, err := a.Plan(request)
	if request.Policy == providers.PolicyReadOnly {
		plan.Arg("--exclude-tools=glob")
	}
	tui := driver.TUI(plan, "--input-format=stream-json", "--output-format=stream-json", "--include-partial-messages", "--chat-recording=false")
	tui.Ready, tui.Reprints = regexp.MustCompile(`Type your message`), true
	tui.Follow = driver.Follow(plan.Command.Env.Get("QWEN_HOME"), a.home, "projects/*/chats/"+cmp.Or(request.Session, "*")+".jsonl", readChatLine)
	return tui, err
}

func readChatLine(line gjson.Result, emit func(providers.Event)) (endsTurn bool) {
	kind, parts := providers.EventPrompt, line.Get("message.parts")
	if line.Get("type").Str == "assistant" {
		kind = providers.EventMessage
	}
	for _, part := range parts.Array() {
		driver.EmitPart(part, kind, emit)
	}
	return kind == providers.EventMessage && !parts.Get("#(functionCall)").Exists()
}
