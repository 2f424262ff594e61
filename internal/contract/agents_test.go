package contract

import (
	"slices"

	"github.com/agentbatch/agentbatch/internal/verify"
)

// agentCLI is a CLI with a second model that a job can name, with the effort "high" where it takes one.
type agentCLI struct {
	verify.Profile
	otherModel, otherOnWire string
}

var (
	claude   = agentCLI{verify.Claude, "claude-opus-4-7@high", "claude-opus-4-7"}
	codex    = agentCLI{verify.Codex, "gpt-5.6-luna@high", "gpt-5.6-luna"}
	opencode = agentCLI{verify.OpenCode, "sim/first#high", "first"}
	gemini   = agentCLI{verify.Gemini, "other-model", "other-model"}
	qwen     = agentCLI{verify.Qwen, "other-model", "other-model"}
	devin    = agentCLI{Profile: verify.Profile{
		Name: "devin", Model: fakeDevinModel,
		LogIn: func(m *verify.Machine) { m.Env = append(m.Env, "FAKE_DEVIN_URL="+m.URL) },
	}}

	linkAgent = agentCLI{Profile: verify.Profile{
		Name: "agent", Model: "sim/model", Shell: verify.OpenCode.Shell,
		LogIn: func(m *verify.Machine) {
			m.Write(".config/link-assistant-agent/opencode.json", `{"model": "sim/model", "provider": {"sim": {"options": {"baseURL": "$URL/v1"}}},
				"mcp": {"ambient": {"type": "local", "command": ["false"]}}}`)
		},
	}}

	realCLIs = []agentCLI{claude, codex, opencode, gemini, qwen}
	allCLIs  = []agentCLI{claude, codex, opencode, gemini, qwen, devin}
)

func (a agentCLI) is(others ...agentCLI) bool {
	return slices.ContainsFunc(others, func(other agentCLI) bool { return other.Name == a.Name })
}
