package providers

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"regexp"
)

// Interactive is an [Agent] that also has an interface for people, on a terminal.
type Interactive interface {
	// TUI plans that interface, and starts nothing. An error is a request that it cannot honour.
	TUI(Request) (TUI, error)
}

// TUI is a CLI's terminal interface.
type TUI struct {
	Plan Plan
	// Launch lays down a plan's files and runs its command.
	Launch func(ctx context.Context, launcher Launcher, plan Plan, keyboard io.Reader, display io.Writer) (Exit, error)
	// Ready matches the screen once it takes a prompt. It is nil if that is not known.
	Ready *regexp.Regexp
	// Dialogs may come before that.
	Dialogs []Dialog
	// Reprints says that it erases the scrollback in order to print it all again.
	Reprints bool
	// Follow emits what the CLI has added to its record of the session since the
	// last call, and says whether a turn ended in that. It is nil if there is no record.
	Follow func(emit func(Event)) (turnEnded bool)
}

// EventError is what ended a turn on a terminal. A call has its error in its result.
const EventError EventKind = "error"

// Dialog is a question at start-up, with an answer that grants nothing and does not last.
type Dialog struct {
	// Shows is text on the screen, and Answer what to type.
	Shows, Answer string
}

// TUI plans the agent's terminal interface. Call release when it has ended.
// The request's prompt and timeout are for the caller to carry out.
func (c *Client) TUI(request Request) (tui TUI, release func(), err error) {
	agent, ok := c.agent.(Interactive)
	if !ok {
		return tui, nil, fmt.Errorf(`%s has no terminal interface that agentbatch knows; provider "command" records any program`, c.Capabilities.Name)
	}
	request.Isolation = cmp.Or(request.Isolation, c.setup.Isolation)
	if setting := headlessSetting(request); setting != "" {
		return tui, nil, NotInteractive(c.Capabilities.Name, setting)
	}
	request.Disposable = request.Disposable || request.Dir == ""
	release, err = c.provideDirectories(&request)
	if err == nil {
		request, _, err = c.fit(request)
	}
	if err == nil {
		tui, err = agent.TUI(request)
	}
	if err != nil {
		release()
		return tui, nil, err
	}
	return tui, release, nil
}

// NotInteractive is the error for a setting that a CLI cannot honour on a terminal.
func NotInteractive(cli, setting string) error {
	return fmt.Errorf("on a terminal, %s cannot take %s", cli, setting)
}

// headlessSetting names a setting of the request that only a call can honour.
func headlessSetting(r Request) string {
	for _, setting := range []struct {
		name  string
		given bool
	}{
		{"schema", r.Schema != nil},
		{"followups", len(r.Followups) > 0},
		{"mcp_servers", len(r.MCPServers) > 0},
		{"persist_session", r.PersistSession},
		{"process", r.SharedProcess},
		{"isolation", r.Isolation != nil},
		{"idle_timeout", r.IdleTimeout > 0},
		{"max_output", r.MaxOutput > 0},
		{"max_tool_failures", r.MaxToolFailures > 0},
		{"Approve", r.Approve != nil},
		{"OnEvent", r.OnEvent != nil},
		{"Scratch", r.Scratch != ""},
	} {
		if setting.given {
			return fmt.Sprintf("%q", setting.name)
		}
	}
	return ""
}
