package claude

import (
	"encoding/json"
	"strconv"
	"strings"

	"github.com/agentbatch/agentbatch/providers"
)

// Options are Claude Code's own settings. Each is the flag of the same name.
type Options struct {
	MaxTurns          int             `option:"max_turns" help:"The most turns that the agent may take."`
	MaxThinkingTokens int             `option:"max_thinking_tokens" help:"The most tokens that the model may think with."`
	MaxBudgetUSD      float64         `option:"max_budget_usd" help:"The most that one attempt may cost."`
	AllowedTools      []string        `option:"allowed_tools" permissive:"" help:"Tools that need no approval."`
	DisallowedTools   []string        `option:"disallowed_tools" help:"Tools to take away."`
	Tools             []string        `option:"tools" permissive:"" help:"The built-in tools to offer."`
	Agents            json.RawMessage `option:"agents" permissive:"" help:"Sub-agents, by name."`
	FallbackModel     string          `option:"fallback_model" help:"The model to use when the first is overloaded."`
	SessionID         string          `option:"session_id" help:"The UUID of a new session, which is kept."`
	ForkSession       bool            `option:"fork_session" help:"Continue a session under a new id."`
	ContinueSession   bool            `option:"continue_session" help:"Continue the directory's latest session."`
	// The CLI's own --verbose flag is always on.
	Verbose            bool     `option:"verbose" help:"Add the debug log to stderr."`
	ReplayUserMessages bool     `option:"replay_user_messages" help:"Have the CLI echo each prompt."`
	Args               []string `option:"args" permissive:"" help:"More arguments, passed as they are."`
}

// Permissive implements [providers.Options].
func (o Options) Permissive() []string { return providers.PermissiveIn(o) }

// KeepsSession reports whether the options name a session.
func (o Options) KeepsSession() bool { return o.SessionID != "" || o.ForkSession || o.ContinueSession }

func (o Options) args() []string {
	var args []string
	add := func(when bool, arg string) {
		if when {
			args = append(args, arg)
		}
	}
	add(o.MaxTurns > 0, "--max-turns="+strconv.Itoa(o.MaxTurns))
	add(o.MaxThinkingTokens > 0, "--max-thinking-tokens="+strconv.Itoa(o.MaxThinkingTokens))
	add(o.MaxBudgetUSD > 0, "--max-budget-usd="+strconv.FormatFloat(o.MaxBudgetUSD, 'f', -1, 64))
	add(o.AllowedTools != nil, "--allowedTools="+strings.Join(o.AllowedTools, ","))
	add(o.DisallowedTools != nil, "--disallowedTools="+strings.Join(o.DisallowedTools, ","))
	add(o.Tools != nil, "--tools="+strings.Join(o.Tools, ","))
	add(o.Agents != nil, "--agents="+string(o.Agents))
	add(o.FallbackModel != "", "--fallback-model="+o.FallbackModel)
	add(o.SessionID != "", "--session-id="+o.SessionID)
	add(o.ForkSession, "--fork-session")
	add(o.ContinueSession, "--continue")
	add(o.Verbose, "--debug-to-stderr")
	add(o.ReplayUserMessages, "--replay-user-messages")
	return append(args, o.Args...)
}
