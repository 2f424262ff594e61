package contract

import (
	"slices"

	"github.com/agentbatch/agentbatch/internal/verify"
)

// agentCLI is a CLI with a second model that a job can name, with the effort "high" where it takes one.
type agentCLI struct {
	verify.Profile
	otherModel, otherOnWire string
	shared                  bool
}

var (
	claude   = agentCLI{Profile: verify.Claude, otherModel: "claude-opus-4-7@high", otherOnWire: "claude-opus-4-7"}
	codex    = agentCLI{Profile: verify.Codex, otherModel: "gpt-5.6-luna@high", otherOnWire: "gpt-5.6-luna"}
	opencode = agentCLI{Profile: verify.OpenCode, otherModel: "sim/first#high", otherOnWire: "first"}
	gemini   = agentCLI{Profile: verify.Gemini, otherModel: "other-model", otherOnWire: "other-model"}
	qwen     = agentCLI{Profile: verify.Qwen, otherModel: "other-model", otherOnWire: "other-model"}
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

// sharing returns the real CLIs among agents, with process: shared.
func sharing(agents ...agentCLI) (all []agentCLI) {
	for _, agent := range agents {
		if agent.shared = true; agent.is(realCLIs...) {
			all = append(all, agent)
		}
	}
	return all
}

func (a agentCLI) String() string {
	if a.shared {
		return a.Name + ",shared"
	}
	return a.Name
}
