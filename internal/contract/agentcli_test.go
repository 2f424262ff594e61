package contract

import (
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/internal/modelsim"
	"github.com/agentbatch/agentbatch/providers"
)

func TestTheAgentCLI(t *testing.T) {
	m := newMachine(t, func(r *modelsim.Request) modelsim.Reply {
		if r.Says("RESULT") {
			return ok
		}
		return modelsim.Reply{Calls: []modelsim.Call{linkAgent.Shell("ls")}}
	}, linkAgent)

	for policy, want := range map[string]string{"read-only": "denied", "none": "denied", "ask": "denied", "full": "ok"} {
		result := m.trial("agent", "prompt: '{\"a\": 1}', system_prompt: Be brief, policy: "+policy)
		m.want(result, manifest.Passed, "")
		equal(m, "calls under "+policy, statuses(result.ToolCalls), want)
		equal(m, "output tokens", known(known(result.Usage).Output), 2*modelsim.OutputTokens)
		equal(m, "prompt", m.lastRequest().UserTexts[0], `{"a": 1}`)
		equal(m, "system prompt", m.lastRequest().System, "Be brief\n")
		equal(m, "model", m.lastRequest().Model, "model")
	}
	m.want(m.trial("agent", "prompt: Hello, followups: [More]"), manifest.Passed, "")
	m.want(m.trial("agent", "prompt: Hello, session: ses_other"), manifest.Errored, providers.KindSessionNotFound)

	m.Write("empty/.keep", "")
	approval := strings.NewReader(`{"type":"permission_response","id":"1","decision":"once"}`)
	stdout, _ := m.agentbatch(approval, "call", "--provider=agent", "--policy=ask", "--json", "--cwd", m.Path("empty"), "Hello")
	equal(m, "what was asked", gjson.Get(stdout, "..0.command").Str, "ls")
	equal(m, "the approved call", gjson.Get(stdout, "..1.result.tool_calls.0.status").Str, "ok")

	_, code := m.agentbatch(nil, "call", "--provider=agent", "--cwd", m.Path("empty"), "Hello")
	equal(m, "exit code where reads cannot be confined", code, 2)
	m.Write("empty/opencode.json", "{}")
	_, code = m.agentbatch(nil, "call", "--provider=agent", "--policy=none", "--cwd", m.Path("empty"), "Hello")
	equal(m, "exit code where the project's configuration would load", code, 2)
}
