package qwen

import (
	"cmp"
	"net/http"
	"regexp"
	"slices"
	"strings"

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

// isFinalError picks the failed requests that end a turn. Qwen records those that it tries
// again in the same way, and those of its helpers, which lack the mark of a user's prompt.
func isFinalError(request gjson.Result) bool {
	return slices.Contains([]int64{http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound}, request.Get("status_code").Int()) &&
		strings.Contains(request.Get("prompt_id").Str, "########") && request.Get("subagent_name").Str == ""
}

func readChatLine(line gjson.Result, emit func(providers.Event)) (endsTurn bool) {
	if request := line.Get("systemPayload.uiEvent"); isFinalError(request) {
		emit(providers.Event{Kind: providers.EventError, Text: request.Get("error_message").Str})
		return true
	}
	kind, parts := providers.EventPrompt, line.Get("message.parts")
	if line.Get("type").Str == "assistant" {
		kind = providers.EventMessage
	}
	for _, part := range parts.Array() {
		driver.EmitPart(part, kind, emit)
	}
	return kind == providers.EventMessage && !parts.Get("#(functionCall)").Exists()
}
