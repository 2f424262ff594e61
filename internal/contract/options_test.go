package contract

import (
	"bytes"
	"image"
	"image/png"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/internal/modelsim"
	"github.com/agentbatch/agentbatch/providers"
)

func TestClaudeOptions(t *testing.T) {
	m := newMachine(t, func(r *modelsim.Request) modelsim.Reply {
		switch {
		case r.Says("Loop"):
			return modelsim.Reply{Calls: []modelsim.Call{claude.Search(".")}}
		case r.Model == "claude-gone":
			return modelsim.Reply{Failure: modelsim.UnknownModel}
		default:
			return ok
		}
	}, claude)
	with := func(job, options string) manifest.Result {
		return m.trial("claude", job+", options: {claude: {"+options+"}}")
	}

	m.want(with("prompt: Loop", "max_turns: 2"), manifest.Failed, providers.KindAgentLimit)
	m.want(with("prompt: Loop", "max_budget_usd: 0.0001"), manifest.Failed, providers.KindAgentLimit)
	equal(m, "fallback", known(with("prompt: Hello, model: claude-gone", "fallback_model: claude-sonnet-4-5").Model), "claude-sonnet-4-5")

	result := with("prompt: Hello, model: claude-sonnet-4-5", "max_thinking_tokens: 2048, disallowed_tools: [Grep], verbose: true, replay_user_messages: true")
	equal(m, "text", known(result.Text), "OK")
	equal(m, "thinking", gjson.Get(m.lastRequest().Body, "thinking.budget_tokens").Int(), 2048)
	equal(m, "tools", strings.Join(m.lastRequest().Tools, " "), "Glob Read")
	equal(m, "has a debug log", strings.Contains(result.Attempts[0].StderrTail, "DEBUG"), true)

	with("prompt: Hello, policy: native", "tools: [Read, Task], allowed_tools: [Read], agents: {critic: {description: FINDS FAULT, prompt: x}}, args: [--effort=low]")
	equal(m, "tools", len(m.lastRequest().Tools), 2)
	equal(m, "has the agent", strings.Contains(m.lastRequest().Body, "FINDS FAULT"), true)
	equal(m, "effort", m.lastRequest().Effort, "low")

	const id = "01234567-89ab-4def-8123-456789abcdef"
	equal(m, "chosen id", known(with("prompt: First prompt, cwd: .", "session_id: "+id).SessionID), id)
	equal(m, "continued id", known(with("prompt: Hello, cwd: .", "continue_session: true").SessionID), id)
	fork := with("prompt: Hello, session: "+id, "fork_session: true")
	equal(m, "the fork is new and has the past", known(fork.SessionID) != id && m.lastRequest().Says("First prompt"), true)
	oneRequestsUsage(m, fork, 1)
}

func TestCodexOptions(t *testing.T) {
	var extra atomic.Value
	m := newMachine(t, func(r *modelsim.Request) modelsim.Reply {
		return calling(func(a agentCLI) []modelsim.Call { return []modelsim.Call{a.Shell("touch " + extra.Load().(string))} })(codex, r)
	}, codex)
	extra.Store(m.Path("suite/extra/written"))
	m.Write("suite/extra/file", "")
	var picture bytes.Buffer
	must(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 8, 8))))
	m.Write("suite/a.png", picture.String())

	m.want(m.trial("codex", `prompt: Hello, policy: native, options: {codex: {images: [a.png], approval_policy: never, sandbox_mode: workspace-write,
		additional_directories: [extra], args: [-c, sandbox_workspace_write.exclude_slash_tmp=true]}}`), manifest.Passed, "")
	equal(m, "images", strings.Count(m.lastRequest().Body, "data:image/png"), 1)
	equal(m, "wrote in the other directory", m.Has("suite/extra/written"), true)
}

func TestGeminiOptions(t *testing.T) {
	m := newMachine(t, func(*modelsim.Request) modelsim.Reply { return ok }, gemini)
	m.want(m.trial("gemini", "prompt: Hello, policy: native, options: {gemini: {approval_mode: auto_edit}}"), manifest.Passed, "")
	tools := m.lastRequest().Tools
	equal(m, "edits, and no shell", slices.Contains(tools, "write_file") && !slices.Contains(tools, "run_shell_command"), true)

	// No image can be pulled here, so it is enough that the CLI wants its sandbox.
	result := m.trial("gemini", "prompt: Hello, policy: native, options: {gemini: {sandbox: true}}")
	equal(m, "it wanted a sandbox", strings.Contains(strings.ToLower(known(result.Reason).Message), "sandbox"), true)
}
