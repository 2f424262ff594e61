package claude

import (
	"encoding/json"
	"strconv"
	"strings"

	"github.com/agentbatch/agentbatch/providers"
)

// Options are Claude Code's own settings. Each is the flag of the same name.
type Options struct {
	MaxTurns          int             `option:"max_turns"`
	MaxThinkingTokens int             `option:"max_thinking_tokens"`
	MaxBudgetUSD      float64         `option:"max_budget_usd"`
	AllowedTools      []string        `option:"allowed_tools" permissive:""`
	DisallowedTools   []string        `option:"disallowed_tools"`
	Tools             []string        `option:"tools" permissive:""`
	Agents            json.RawMessage `option:"agents" permissive:""`
	FallbackModel     string          `option:"fallback_model"`
	// SessionID is the UUID of a new session, which is kept.
	SessionID       string `option:"session_id"`
	ForkSession     bool   `option:"fork_session"`
	ContinueSession bool   `option:"continue_session"`
	// Verbose adds the CLI's debug log to stderr. Its --verbose flag is always on.
	Verbose            bool     `option:"verbose"`
	ReplayUserMessages bool     `option:"replay_user_messages"`
	Args               []string `option:"args" permissive:""`
}

// Permissive implements [providers.Options].
func (o Options) Permissive() []string { return providers.PermissiveIn(o) }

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
