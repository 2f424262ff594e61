package contract

import (
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/internal/modelsim"
	"github.com/agentbatch/agentbatch/internal/verify"
	"github.com/agentbatch/agentbatch/providers"
)

func TestOneEventStreamForEveryCLI(t *testing.T) {
	forEach(t, realCLIs, func(agent agentCLI, r *modelsim.Request) modelsim.Reply {
		switch len(r.ToolResults) {
		case 0:
			return modelsim.Reply{Text: "Looking.", Calls: []modelsim.Call{agent.MCP("kb", "lookup")}}
		case 1:
			return modelsim.Reply{Calls: []modelsim.Call{agent.Write("/forbidden")}}
		default:
			return modelsim.Reply{Text: "The key is " + verify.Key}
		}
	}, func(m *machine, agent agentCLI) {
		m.Env = append(m.Env, "SOME_API_KEY="+verify.Key)
		m.Write("suite.yaml", "jobs: [{id: job, prompt: Hello, provider: "+agent.Name+", mcp_servers: {kb: {url: $URL/mcp}}}]")
		stdout, code := m.agentbatch(nil, "run", m.Path("suite.yaml"), "--events", "--out", m.Path("run"))
		equal(m, "exit code", code, 0)
		equal(m, "the key is printed", strings.Contains(stdout, verify.Key), false)
		const steps = `["prompt","message","tool_use","tool_result","tool_use","denial","message"`
		equal(m, "events", gjson.Get(stdout, `..#(type!="text_delta")#.type`).Raw, steps+`,"result"]`)
		equal(m, "has deltas", gjson.Get(stdout, `..#(type=="text_delta")`).Exists(), !agent.is(codex) || agent.shared)

		stored, err := manifest.Read(m.Path("run"))
		must(m.T, err)
		result := stored.Results[0]
		equal(m, "calls", statuses(result.ToolCalls), "ok denied")
		equal(m, "denials", len(result.Denials)+stored.Summary.Groups[0].Denied, 2)
		equal(m, "usage by model", result.UsageByModel[agent.Model].Total(), result.Usage.Total())
		transcript, err := os.ReadFile(m.Path("run/objects/" + string(result.Attempts[0].Transcript)))
		must(m.T, err)
		equal(m, "transcript", gjson.GetBytes(transcript, "..#.type").Raw, steps+"]")
		equal(m, "its last message", gjson.GetBytes(transcript, "..6.text").Str, "The key is ***")
	})
}

func TestSubagentsAreListedAndPaidFor(t *testing.T) {
	forThese(t, slices.Concat(realCLIs, sharing(claude, codex, opencode, qwen)), func(agent agentCLI, r *modelsim.Request) modelsim.Reply {
		if calls := []modelsim.Call{agent.Subagent, agent.Shell("sleep 2")}; r.Says("Hello") && len(r.ToolResults) < len(calls) {
			return modelsim.Reply{Calls: calls[len(r.ToolResults):][:1]}
		}
		return ok
	}, func(m *machine, agent agentCLI) {
		result := m.trial(agent.Name, "prompt: Hello, policy: full")
		m.want(result, manifest.Passed, "")
		equal(m, "sub-agent calls", len(result.SubagentCalls), 1)
		equal(m, "a sub-agent made requests", len(m.Requests()) > 3, true)
		oneRequestsUsage(m, result, int64(len(m.Requests())))
	})
}

func TestIdleTimeoutSparesAToolAtWork(t *testing.T) {
	forEachThatWaits(t, realCLIs, func(agent agentCLI, r *modelsim.Request) modelsim.Reply {
		return modelsim.Reply{Calls: []modelsim.Call{agent.MCP("kb", "wait")}, Hang: len(r.ToolResults) > 0}
	}, func(m *machine, agent agentCLI) {
		result := m.trial(agent.Name, "prompt: Hello, idle_timeout: 20s, mcp_servers: {kb: {url: $URL/mcp, timeout: 22s}}")
		m.want(result, manifest.Errored, providers.KindStalled)
		equal(m, "calls", statuses(result.ToolCalls), "failed")
	})
}

func TestRetriesAreEvents(t *testing.T) {
	var requests sync.Map
	forEach(t, []agentCLI{claude, opencode}, func(agent agentCLI, _ *modelsim.Request) modelsim.Reply {
		if _, again := requests.LoadOrStore(agent.String(), true); again {
			return ok
		}
		return modelsim.Reply{Failure: modelsim.Outage}
	}, func(m *machine, agent agentCLI) {
		stdout, _ := m.agentbatch(nil, "call", "--events", "--provider", agent.Name, "--cwd", m.Path("repo/work"), "Hello")
		equal(m, "events", gjson.Get(stdout, `..#(type!="text_delta")#.type`).Raw, `["prompt","retry","message","result"]`)
	})
}
