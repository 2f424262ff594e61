package gemini

import (
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/providers/internal/driver"
)

// callLag is how long after a message its tool calls may be recorded. Nothing else marks the end of a turn.
const callLag = time.Second

// TUI implements [providers.Interactive].
func (a *agent) TUI(request providers.Request) (providers.TUI, error) {
	plan, err := a.plan(driver.Turn{Request: request})
	if err != nil {
		return providers.TUI{}, err
	}
	chats := "tmp/*/chats/session-*.jsonl"
	if session := request.Session; session != "" {
		if !driver.IsUUID(session) {
			return providers.TUI{}, driver.SessionNotFound(session)
		}
		plan.Arg("--resume=" + session)
		chats = "tmp/*/chats/session-*-" + session[:8] + ".jsonl"
	}
	tui := driver.TUI(plan, "--acp", "--output-format=stream-json")
	tui.Ready, tui.Reprints = regexp.MustCompile(`Type your message`), true

	record := chat{seen: map[string]bool{}}
	follow := driver.Follow(homeIn(request.Scratch), filepath.Join(a.home, ".gemini"), chats, record.read)
	tui.Follow = func(emit func(providers.Event)) bool { return follow(emit) || record.fellSilent() }
	return tui, nil
}

// chat reads a session's file, in which a message is written again whenever it changes.
type chat struct {
	seen map[string]bool
	// spoke is when the model said something that no tool call has followed, or zero.
	spoke time.Time
}

func (c *chat) isNew(id gjson.Result) bool {
	seen := c.seen[id.Str]
	c.seen[id.Str] = true
	return !seen
}

func (c *chat) read(line gjson.Result, emit func(providers.Event)) (endsTurn bool) {
	kind, content, isNew := line.Get("type").Str, line.Get("content"), c.isNew(line.Get("id"))
	switch {
	case kind == "user" && isNew && !strings.HasPrefix(content.Get("0.text").Str, "<session_context>"):
		for _, part := range content.Array() {
			driver.EmitPart(part, providers.EventPrompt, emit)
		}
		c.spoke = time.Time{}
	case kind == "error" && isNew:
		emit(providers.Event{Kind: providers.EventError, Text: content.Str})
	case kind == "gemini":
		if isNew && content.Str != "" {
			emit(providers.Event{Kind: providers.EventMessage, Text: content.Str})
			c.spoke = time.Now()
		}
		for _, call := range line.Get("toolCalls").Array() {
			if c.isNew(call.Get("id")) {
				emit(driver.ToolUse(call.Get("id"), call.Get("name"), call.Get("args")))
				c.spoke = time.Time{}
			}
		}
	}
	return kind == "error"
}

func (c *chat) fellSilent() bool {
	if c.spoke.IsZero() || time.Since(c.spoke) < callLag {
		return false
	}
	c.spoke = time.Time{}
	return true
}
