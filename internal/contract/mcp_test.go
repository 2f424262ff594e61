package contract

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/internal/modelsim"
	"github.com/agentbatch/agentbatch/providers"
)

func TestMCPOverEveryTransport(t *testing.T) {
	const token = "dummy-bearer-token"
	forEach(t, realCLIs, calling(func(a agentCLI) []modelsim.Call {
		return []modelsim.Call{a.MCP("web", "lookup"), a.MCP("old", "lookup"), a.MCP("local", "lookup"), a.MCP("local", "wait"), a.MCP("local", "erase")}
	}), func(m *machine, agent agentCLI) {
		m.Env = append(m.Env, "KB_TOKEN="+token, "OTHER_API_KEY=dummy-model-key")
		result := m.trial(agent.Name, `prompt: Hello, policy: mcp-only, checks: [{tool_used: lookup}, {tool_used: local_wait}], mcp_servers: {
			web: {url: $URL/mcp, bearer_token_env: KB_TOKEN, headers: {X-Team: blue}, include_tools: [lookup]},
			old: {url: $URL/sse, transport: sse, bearer_token_env: KB_TOKEN, headers: {X-Team: blue}, exclude_tools: [erase, wait]},
			local: {command: [mcp-server], env: {GIVEN: "${KB_TOKEN}"}, cwd: ., timeout: 5s}}`)
		m.want(result, manifest.Passed, "")
		equal(m, "calls", statuses(result.ToolCalls), "ok ok ok failed failed")
		equal(m, "answers", strings.Count(strings.Join(m.lastRequest().ToolResults, ""), modelsim.Found), 3)
		equal(m, "headers", m.Tools.Header().Get("Authorization")+" "+m.Tools.Header().Get("X-Team"), "Bearer "+token+" blue")

		offered := strings.Join(m.Requests()[0].Tools, " ")
		for name, count := range map[string]int{"_lookup": 3, "_erase": 1, "_wait": 1} {
			equal(m, name+" in the first request", strings.Count(offered, name), count)
		}
		equal(m, "the user's own server ran", m.Has("user-ran"), false)
		env, err := os.ReadFile(m.Path("suite/server-env"))
		must(m.T, err)
		equal(m, "the server has its variable", strings.Contains(string(env), "GIVEN="+token), true)
		equal(m, "the server has a model's key", strings.Contains(string(env), "dummy-model-key"), false)
	})
}

func TestToolFailuresEndATrial(t *testing.T) {
	forThese(t, slices.Concat(realCLIs, sharing(claude, codex, opencode, qwen)), func(a agentCLI, _ *modelsim.Request) modelsim.Reply {
		return modelsim.Reply{Calls: []modelsim.Call{a.MCP("kb", "erase")}}
	}, func(m *machine, agent agentCLI) {
		result := m.trial(agent.Name, `prompt: Hello, max_tool_failures: 2, mcp_servers: {kb: {url: $URL/mcp}}`)
		m.want(result, manifest.Failed, providers.KindAgentLimit)
		equal(m, "calls", statuses(result.ToolCalls), "failed failed")
	})
}

func TestAnMCPServerThatCannotServeIsAnError(t *testing.T) {
	m := newMachine(t, func(*modelsim.Request) modelsim.Reply { return ok }, linkAgent)
	for server, want := range map[string]string{
		"{url: $URL/nothing}":                         "Not Found",
		"{command: [no-such-server]}":                 "not on PATH",
		"{command: [/bin/sh, -c, 'echo boom >&2']}":   "boom",
		"{command: [/bin/sleep, '60'], timeout: 0.1}": "no answer within 100ms",
		"{url: $URL/mcp, exclude_tools: [erse]}":      `did you mean "erase"?`,
		"{url: $URL/mcp}":                             "the CLI did not load", // the fake loads none
	} {
		result := m.trial("agent", "prompt: Hello, mcp_servers: {kb: "+server+"}")
		if m.want(result, manifest.Errored, providers.KindMCP); !strings.Contains(result.Reason.Message, want) {
			t.Errorf("%s: the reason is %q, want %q in it", server, result.Reason.Message, want)
		}
	}
}

func TestAServersTokenIsKeptFromTheAgent(t *testing.T) {
	forEach(t, []agentCLI{claude}, calling(func(a agentCLI) []modelsim.Call { return []modelsim.Call{a.Shell("env")} }), func(m *machine, agent agentCLI) {
		m.Env = append(m.Env, "KB=dummy-bearer-token")
		m.trial(agent.Name, "prompt: Hello, policy: workspace-write, mcp_servers: {kb: {url: $URL/mcp, bearer_token_env: KB}}")
		printed := m.lastRequest().ToolResults[0]
		equal(m, "it saw its variables, and the token", fmt.Sprint(strings.Contains(printed, "LANG="), strings.Contains(printed, "dummy-bearer")), "true false")
	})
}
