package contract

import (
	"strings"
	"testing"

	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/internal/modelsim"
	"github.com/agentbatch/agentbatch/providers"
)

// TestOneSuiteOnEveryCLI is the whole product once: a CSV and a schema, four CLIs, and each way a trial can end.
func TestOneSuiteOnEveryCLI(t *testing.T) {
	m := newMachine(t, func(r *modelsim.Request) modelsim.Reply {
		switch {
		case r.Says("crashes on start"):
			return modelsim.Reply{JSON: `{"label":"bug"}`}
		case r.Says("dark mode"):
			return modelsim.Reply{JSON: `{"label":"nice to have"}`}
		case r.Says("locked out"):
			return modelsim.Reply{Failure: modelsim.Unauthorized}
		default:
			return modelsim.Reply{Hang: true}
		}
	}, allCLIs...)
	m.write("suite/issues.csv", "id,title\nright,It crashes on start\nwrong,\"Add dark mode, please\"\ndenied,I am locked out\nhung,It never ends\n")
	m.write("suite/label.json", `{"type": "object", "properties": {"label": {"enum": ["bug", "feature"]}}, "required": ["label"]}`)
	stored, code := m.run(`
concurrency: 8
jobs:
  - id: triage
    provider: [claude, codex, opencode, devin]
    prompt: "Label this issue: {{ title }}"
    cases: issues.csv
    schema: label.json
    timeout: 60s
`)

	equal(m, "exit code", code, 3)
	equal(m, "summary", stored.Summary.Counts, manifest.Counts{Total: 16, Passed: 4, Failed: 5, Errored: 7})
	for i, result := range stored.Results {
		agent := allCLIs[i%len(allCLIs)]
		equal(m, "provider", result.Provider, agent.name)
		switch i / len(allCLIs) {
		case 0:
			m.want(result, manifest.Passed, "")
			equal(m, "JSON", string(result.JSON), `{"label":"bug"}`)
		case 1:
			m.want(result, manifest.Failed, providers.KindSchema)
			equal(m, "the reason names the place", strings.HasPrefix(result.Reason.Message, "at /label:"), true)
		case 2:
			m.want(result, manifest.Errored, providers.KindAuth)
		case 3: // silence is the service's fault, where a CLI lets us see it
			if agent.name == devin.name {
				m.want(result, manifest.Failed, providers.KindTimeout)
			} else {
				m.want(result, manifest.Errored, providers.KindStalled)
			}
			equal(m, "it ran until its timeout", *result.DurationMS >= 60_000, true)
		}
	}
	for name, version := range map[string]string{"claude": "2.1.358", "codex": "0.177.4", "opencode": "2.2.5"} {
		equal(m, name+"'s version", known(stored.Run.Providers[name].Version), version)
	}
}
