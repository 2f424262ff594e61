package contract

import (
	"strings"
	"testing"

	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/internal/modelsim"
	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/providers/builtin"
)

// TestOneSuiteOnEveryCLI is the whole product once: a CSV and a schema, six CLIs, and each way a trial can end.
func TestOneSuiteOnEveryCLI(t *testing.T) {
	m := newMachine(t, func(r *modelsim.Request) modelsim.Reply {
		switch {
		case r.Says("crashes on start"):
			return modelsim.Reply{JSON: `{"label":"bug"}`}
		case r.Says("dark mode"):
			return modelsim.Reply{JSON: `{"label":"nice to have"}`}
		case r.Says("never ends"):
			return modelsim.Reply{Hang: true}
		default:
			return modelsim.Reply{Failure: modelsim.UnknownModel}
		}
	}, allCLIs...)
	m.Write("suite/issues.csv", "id,title\nright,It crashes on start\nwrong,\"Add dark mode, please\"\nrefused,It has no model\nhung,It never ends\n")
	m.Write("suite/label.json", `{"type": "object", "properties": {"label": {"enum": ["bug", "feature"]}}, "required": ["label"]}`)
	stored, code := m.run(`
concurrency: 9
jobs:
  - id: triage
    provider: [claude, codex, opencode, gemini, qwen, devin]
    prompt: "Label this issue: {{ title }}"
    cases: issues.csv
    schema: label.json
    timeout: 40s
`)

	equal(m, "exit code", code, 3)
	equal(m, "summary", stored.Summary.Counts, manifest.Counts{Total: 24, Passed: 6, Failed: 7, Errored: 11})
	for i, result := range stored.Results {
		agent := allCLIs[i%len(allCLIs)]
		equal(m, "provider", result.Provider, agent.Name)
		switch i / len(allCLIs) {
		case 0:
			m.want(result, manifest.Passed, "")
			equal(m, "JSON", string(result.JSON), `{"label":"bug"}`)
		case 1:
			m.want(result, manifest.Failed, providers.KindSchema)
			equal(m, "the reason names the place", strings.HasPrefix(result.Reason.Message, "at /label:"), true)
		case 2:
			m.want(result, manifest.Errored, providers.KindInvalidRequest)
		case 3: // silence is the service's fault, where a CLI lets us see it
			if agent.Name == devin.Name {
				m.want(result, manifest.Failed, providers.KindTimeout)
			} else {
				m.want(result, manifest.Errored, providers.KindStalled)
			}
			equal(m, "it ran until its timeout", *result.DurationMS >= 40_000, true)
		}
	}
	for _, provider := range builtin.Providers() {
		if can := provider.Capabilities(); can.IsCLI() && can.TestedOn != "" {
			equal(m, can.Name+"'s version", known(stored.Run.Providers[can.Name].Version), can.TestedOn)
			equal(m, can.Name+"'s billing", known(stored.Run.Providers[can.Name].Billing), "api_key")
		}
	}
}
