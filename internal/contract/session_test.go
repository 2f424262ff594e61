package contract

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/internal/modelsim"
	"github.com/agentbatch/agentbatch/providers"
)

func oneRequestsUsage(m *machine, result manifest.Result, requests int64) {
	m.Helper()
	usage := known(result.Usage)
	equal(m, "usage", [2]int64{known(usage.Input), known(usage.Output)}, [2]int64{requests * modelsim.InputTokens, requests * modelsim.OutputTokens})
}

func TestFollowupsAndRepairShareASession(t *testing.T) {
	forEach(t, allCLIs, func(_ agentCLI, r *modelsim.Request) modelsim.Reply {
		switch {
		case r.Says("does not fit the schema"):
			return modelsim.Reply{JSON: `{"n":1}`}
		case r.Says("Second for Ann"):
			return modelsim.Reply{JSON: `{"n":"one"}`}
		default:
			return ok
		}
	}, func(m *machine, agent agentCLI) {
		result := m.trial(agent.Name, `prompt: First prompt, system_prompt: Be brief, followups: ["Second for {{ who }}"], vars: {who: Ann},
			repair: 2, schema: {properties: {n: {type: integer}}, required: [n]}`)
		m.want(result, manifest.Passed, "")
		equal(m, "JSON", string(result.JSON), `{"n":1}`)
		equal(m, "repairs", result.Repairs, 1)
		equal(m, "requests", len(m.Requests()), 3)
		last := m.lastRequest()
		equal(m, "the model has the first prompt and the error", last.Says("First prompt") && last.Says("at /n:"), true)
		equal(m, "system prompts", strings.Count(last.Body, "Be brief"), 1)
		oneRequestsUsage(m, result, 3)
		if agent.is(claude, opencode) {
			single := m.trial(agent.Name, "prompt: Hello")
			equal(m, "cost in requests", math.Round(known(result.CostUSD)/known(single.CostUSD)*100), 300)
		}
	})
}

func TestRepairUnderANativeSchema(t *testing.T) {
	forEach(t, []agentCLI{claude, codex}, func(_ agentCLI, r *modelsim.Request) modelsim.Reply {
		return modelsim.Reply{JSON: map[bool]string{false: `{"n":"1"}`, true: `{"n":1}`}[r.Says("does not fit the schema")]}
	}, func(m *machine, agent agentCLI) {
		result := m.trial(agent.Name, "prompt: Hello, repair: 1, schema: {properties: {n: {type: integer}}, required: [n], additionalProperties: false}")
		m.want(result, manifest.Passed, "")
		equal(m, "repairs and mode", fmt.Sprint(result.Repairs, " ", result.SchemaMode), "1 native")
		oneRequestsUsage(m, result, 2)
	})
}

func TestAKeptSessionGoesOn(t *testing.T) {
	forThese(t, allCLIs, always(ok), func(m *machine, agent agentCLI) {
		m.Write("work/file", "")
		first := m.trial(agent.Name, "prompt: First prompt, cwd: ../work, persist_session: true")
		m.want(first, manifest.Passed, "")
		second := m.trial(agent.Name, "prompt: Second prompt, system_prompt: New rule, cwd: ../work, session: "+known(first.SessionID))
		m.want(second, manifest.Passed, "")
		equal(m, "session", known(second.SessionID), known(first.SessionID))
		equal(m, "the model has the first prompt", m.lastRequest().Says("First prompt"), true)
		equal(m, "the model has the new system prompt", strings.Contains(m.lastRequest().Body, "New rule"), true)
		oneRequestsUsage(m, second, 1)
		equal(m, "cost", fmt.Sprintf("%.6f", known(second.CostUSD)), fmt.Sprintf("%.6f", known(first.CostUSD)))

		for _, unknown := range []string{"01234567-89ab-4def-8123-456789abcdef", "ses_unknown"} {
			m.want(m.trial(agent.Name, "prompt: Hello, cwd: ../work, session: "+unknown), manifest.Errored, providers.KindSessionNotFound)
		}
		equal(m, "requests", len(m.Requests()), 2)

		// From another directory it goes on or is refused, and never starts afresh.
		if moved := m.trial(agent.Name, "prompt: Third prompt, session: "+known(first.SessionID)); agent.is(claude, codex, devin) {
			m.want(moved, manifest.Passed, "")
			equal(m, "the model has the second prompt", m.lastRequest().Says("Second prompt"), true)
		} else {
			m.want(moved, manifest.Errored, providers.KindSessionNotFound)
		}
	})
}

func TestASessionIsNotKeptUnasked(t *testing.T) {
	forThese(t, []agentCLI{claude, codex, gemini, qwen}, always(ok), func(m *machine, agent agentCLI) {
		m.Write("work/file", "")
		first := m.trial(agent.Name, "prompt: Hello, cwd: ../work")
		m.want(m.trial(agent.Name, "prompt: Hello, cwd: ../work, session: "+known(first.SessionID)), manifest.Errored, providers.KindSessionNotFound)
	})
}
