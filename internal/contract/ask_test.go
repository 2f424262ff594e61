package contract

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/internal/cli"
	"github.com/agentbatch/agentbatch/internal/modelsim"
	"github.com/agentbatch/agentbatch/providers"
)

// answering runs "call" under policy ask, and gives the decisions to its questions in turn.
func (m *machine) answering(decisions []string, flags ...string) (questions []gjson.Result, result manifest.Result) {
	m.Helper()
	m.Write("work/file", "")
	stdin, responses := io.Pipe()
	lines, stdout := io.Pipe()
	go func() {
		args := append([]string{"call", "--policy=ask", "--json", "--timeout=2m", "--cwd", m.Path("work"), "Hello"}, flags...)
		cli.Main(m.Context(), cli.Process{Args: m.inItsMode(args), Environ: m.Env, Stdin: stdin, Stdout: stdout, Stderr: m.Output()})
		_ = stdout.Close()
	}()
	for scanner := bufio.NewScanner(lines); scanner.Scan(); {
		switch line := gjson.Parse(scanner.Text()); {
		case line.Get("type").Str == "result":
			must(m.T, json.Unmarshal([]byte(line.Get("result").Raw), &result))
		case len(questions) < len(decisions):
			fmt.Fprintf(responses, `{"type":"permission_response","id":%s,"decision":%q}`+"\n", line.Get("id").Raw, decisions[len(questions)])
			questions = append(questions, line)
		default:
			questions = append(questions, line)
			_ = responses.Close()
		}
	}
	return questions, result
}

func touching(agent agentCLI) (calls []modelsim.Call) {
	for _, name := range []string{"once", "rejected", "always", "unasked"} {
		calls = append(calls, agent.Shell("touch "+name))
	}
	return calls
}

func checkAnswers(m *machine, flags ...string) manifest.Result {
	m.Helper()
	questions, result := m.answering([]string{"once", "reject", "always"}, flags...)
	m.want(result, manifest.Passed, "")
	if len(questions) != 3 {
		m.Fatalf("the questions are %v, want 3", questions)
	}
	equal(m, "the question shows the command", strings.Contains(questions[1].Get("command").Str, "touch rejected"), true)
	equal(m, "calls", statuses(result.ToolCalls), "ok denied ok ok")
	equal(m, "files", fmt.Sprint(m.Has("work/once"), m.Has("work/rejected"), m.Has("work/always"), m.Has("work/unasked")), "true false true true")
	equal(m, "text", known(result.Text), "OK")
	oneRequestsUsage(m, result, 5)
	return result
}

func TestAsk(t *testing.T) {
	forThese(t, append(sharing(claude, codex, gemini), claude, codex, gemini, qwen), calling(touching), func(m *machine, agent agentCLI) {
		result := checkAnswers(m, "--provider", agent.Name, "--system-prompt", "Be brief")
		equal(m, "model", known(result.Model), agent.Model)
		equal(m, "the tool has the CLI's own name", result.ToolCalls[0].Tool != "execute", true)
		equal(m, "system prompts", strings.Count(m.lastRequest().Body, "Be brief"), 1)
		if agent.shared { // which keeps no session
			return
		}

		_, result = m.answering(nil, "--provider", agent.Name, "--persist-session")
		equal(m, "calls with no answer", statuses(result.ToolCalls), "denied denied denied denied")
		_, result = m.answering(nil, "--provider", agent.Name, "--session", known(result.SessionID))
		m.want(result, manifest.Passed, "")
		equal(m, "calls in the session that goes on", statuses(result.ToolCalls), "")
		oneRequestsUsage(m, result, 1)
	})
}

// An ACP agent keeps its own configuration, so this one allows nothing.
func asACP(m *machine, agent agentCLI) []string {
	const own = `"privacy": {"usageStatisticsEnabled": false}, "memory": {"enableManagedAutoMemory": false}`
	m.Write(".gemini/settings.json", `{"model": {"name": "gemini-2.5-pro"}, "security": {"auth": {"selectedType": "gemini-api-key"}}, `+own+`}`)
	m.Write(".qwen/settings.json", `{"model": {"name": "qwen3-coder-plus"}, "security": {"auth": {"selectedType": "openai"}}, `+own+`}`)
	m.Env = append(m.Env, "GOOGLE_GEMINI_BASE_URL="+m.URL, "GEMINI_CLI_NO_RELAUNCH=true", "QWEN_CODE_NO_RELAUNCH=true")
	return []string{"--provider=acp", "--command", agent.Name, "--command=--acp"}
}

func TestACPAsks(t *testing.T) {
	forThese(t, []agentCLI{gemini, qwen}, calling(touching), func(m *machine, agent agentCLI) { checkAnswers(m, asACP(m, agent)...) })
}

func TestACPSessionsAndServers(t *testing.T) {
	forThese(t, []agentCLI{gemini, qwen}, calling(func(a agentCLI) []modelsim.Call { return []modelsim.Call{a.MCP("kb", "lookup")} }), func(m *machine, agent agentCLI) {
		m.Write("work/file", "")
		base := append(asACP(m, agent), "--policy=full", "--json", "--timeout=2m", "--cwd", m.Path("work"))
		call := func(args ...string) (result manifest.Result) {
			stdout, _ := m.agentbatch(nil, slices.Concat([]string{"call"}, base, args)...)
			must(m.T, json.Unmarshal([]byte(stdout), &result))
			return result
		}
		first := call("First prompt", "--followup=Second prompt", "--persist-session", "--mcp-server", "kb={url: "+m.URL+"/mcp}")
		m.want(first, manifest.Passed, "")
		equal(m, "calls", statuses(first.ToolCalls), "ok")
		oneRequestsUsage(m, first, 3)

		second := call("Third prompt", "--session", known(first.SessionID))
		m.want(second, manifest.Passed, "")
		equal(m, "text", known(second.Text), "OK")
		if agent.is(gemini) { // Qwen does not always give it to the model
			equal(m, "the model has the second prompt", m.lastRequest().Says("Second prompt"), true)
		}
		m.want(call("Hello", "--session=01234567-89ab-4def-8123-456789abcdef"), manifest.Errored, providers.KindSessionNotFound)
	})
}

func TestACPErrorsAreNoAnswers(t *testing.T) {
	forThese(t, []agentCLI{gemini, qwen}, always(modelsim.Reply{Failure: modelsim.Unauthorized}), func(m *machine, agent agentCLI) {
		_, result := m.answering(nil, asACP(m, agent)...)
		m.want(result, manifest.Errored, providers.KindAuth)
	})
}

func TestACommandInThePromptIsTextOverACP(t *testing.T) {
	m := newMachine(t, func(*modelsim.Request) modelsim.Reply { return ok }, gemini)
	result := m.trial("gemini", "prompt: /init, policy: ask, cwd: .")
	equal(m, "text, warnings and file", fmt.Sprint(known(result.Text), len(result.Warnings), m.Has("suite/GEMINI.md")), "OK1 false")
}
