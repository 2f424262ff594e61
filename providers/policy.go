package providers

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/tidwall/gjson"
)

// Policy is what an agent may do. Under all but PolicyNone it may call the request's MCP servers.
type Policy string

const (
	// PolicyNone allows no tool.
	PolicyNone Policy = "none"
	// PolicyMCPOnly allows nothing else.
	PolicyMCPOnly Policy = "mcp-only"
	// PolicyWeb allows searching and fetching the web.
	PolicyWeb Policy = "web"
	// PolicyReadOnly allows reading the files in the agent's directory.
	PolicyReadOnly Policy = "read-only"
	// PolicyPlan is PolicyReadOnly, with the agent told to plan. An adapter never sees it.
	PolicyPlan Policy = "plan"
	// PolicyEdit also allows changing the files in the agent's directory.
	PolicyEdit Policy = "edit"
	// PolicyWorkspaceWrite also allows commands, which the CLI or an [Isolation] keeps from writing elsewhere.
	PolicyWorkspaceWrite Policy = "workspace-write"
	// PolicyAsk allows what the request's Approve function approves.
	PolicyAsk Policy = "ask"
	// PolicyFull allows anything.
	PolicyFull Policy = "full"
	// PolicyNative allows whatever the CLI does when given no restrictions of ours.
	PolicyNative Policy = "native"
)

// Policies lists every policy but the given ones, from the strictest.
func Policies(except ...Policy) []Policy {
	all := []Policy{
		PolicyNone, PolicyMCPOnly, PolicyWeb, PolicyReadOnly, PolicyPlan,
		PolicyEdit, PolicyWorkspaceWrite, PolicyAsk, PolicyFull, PolicyNative,
	}
	return slices.DeleteFunc(all, func(p Policy) bool { return slices.Contains(except, p) })
}

// ReadsFiles reports whether the agent has tools that read files.
func (p Policy) ReadsFiles() bool { return p != PolicyNone && p != PolicyMCPOnly && p != PolicyWeb }

// Unrestricted reports whether we put no limits of our own on the agent.
func (p Policy) Unrestricted() bool { return p == PolicyFull || p == PolicyNative }

// Permission is a tool call that waits for approval.
type Permission struct {
	SessionID string
	CallID    string
	Tool      string
	Input     json.RawMessage
}

// Subject returns what the call acts on: its command, path or address, or else the tool's name.
func (p Permission) Subject() string {
	for _, key := range []string{"command", "file_path", "path", "url", "title"} {
		if subject := gjson.GetBytes(p.Input, key).String(); subject != "" {
			return subject
		}
	}
	return p.Tool
}

// Decision answers a [Permission]. Anything but Once and Always rejects it.
type Decision string

// The decisions.
const (
	Once Decision = "once"
	// Always also approves the same tool for the rest of the call.
	Always Decision = "always"
	Reject Decision = "reject"
)

// Allows reports whether the tool call may go ahead.
func (d Decision) Allows() bool { return d == Once || d == Always }

// Approver decides on tool calls under [PolicyAsk]. It must return once ctx is done.
type Approver func(ctx context.Context, permission Permission) Decision

// RunsCommands reports whether the policy lets an agent run any command.
func (p Policy) RunsCommands() bool {
	return p.Unrestricted() || p == PolicyAsk || p == PolicyWorkspaceWrite
}
