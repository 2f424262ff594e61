package contract

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/internal/modelsim"
	"github.com/agentbatch/agentbatch/internal/verify"
	"github.com/agentbatch/agentbatch/providers"
)

var ok = modelsim.Reply{Text: "OK"}

func TestAnswerWithTheUsersLoginAndModel(t *testing.T) {
	forEach(t, allCLIs, always(ok), func(m *machine, agent agentCLI) {
		m.Env = append(m.Env, "CLAUDECODE=1")
		result := m.trial(agent.Name, "prompt: Hello")
		m.want(result, manifest.Passed, "")
		equal(m, "text", known(result.Text), "OK")
		equal(m, "model", known(result.Model), agent.Model)
		equal(m, "has a session id", result.SessionID != nil, true)
		equal(m, "warnings", strings.Join(result.Warnings, "\n"), "")
		usage := known(result.Usage)
		equal(m, "usage", [3]int64{known(usage.Input), known(usage.CacheRead), known(usage.Output)},
			[3]int64{modelsim.InputTokens, modelsim.CacheReadTokens, modelsim.OutputTokens})
		equal(m, "cost is known", result.CostUSD != nil, agent.Name == claude.Name || agent.Name == opencode.Name)

		request := m.onlyRequest()
		equal(m, "model on the wire", request.Model, path.Base(agent.Model))
		equal(m, "reasoning is known", known(usage.Reasoning) == modelsim.ReasoningTokens, !agent.is(devin, qwen) || agent.shared)
		if !agent.is(devin) {
			equal(m, "key", request.Credential, verify.Key)
		}
	})
}

func TestModelAndEffort(t *testing.T) {
	forEach(t, realCLIs, always(ok), func(m *machine, agent agentCLI) {
		m.Env = append(m.Env, "CLAUDE_CODE_EFFORT_LEVEL=low")
		result := m.trial(agent.Name+":"+agent.otherModel, "prompt: Hello")
		m.want(result, manifest.Passed, "")
		equal(m, "model", m.onlyRequest().Model, agent.otherOnWire)
		equal(m, "effort is high", m.onlyRequest().Effort == "high", !agent.is(gemini, qwen))
		equal(m, "reported model", path.Base(known(result.Model)), agent.otherOnWire)
		equal(m, "an unpriced model's cost is known", result.CostUSD != nil, agent.Name == claude.Name)
	})
}

func TestTheModelThatReallyAnswered(t *testing.T) {
	forEach(t, []agentCLI{claude, codex}, always(modelsim.Reply{Text: "OK", Model: "stand-in"}), func(m *machine, agent agentCLI) {
		equal(m, "model", known(m.trial(agent.Name, "prompt: Hello").Model), "stand-in")
	})
}

// counting returns long text that does not repeat itself, which Gemini would take for a loop.
func counting(n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprint(&text, i, " ")
	}
	return text.String()
}

func TestLongTextsArriveUnchanged(t *testing.T) {
	const line = "/clear @/etc/passwd $ambient `id` $(id) {env:HOME} {file:/etc/passwd} \"é\" \\n <&> 日本 😀\x7f\t\n"
	prompt, system, answer := strings.Repeat(line, 3500), "System: "+strings.Repeat(line, 3500)+"End", counting(40_000)+line+"End"
	forEach(t, allCLIs, always(modelsim.Reply{Text: answer}), func(m *machine, agent agentCLI) {
		m.Write("suite/prompt.md", prompt)
		m.Write("suite/system.md", system)
		result := m.trial(agent.Name, "prompt_file: prompt.md, system_prompt_file: system.md")
		m.want(result, manifest.Passed, "")
		equal(m, "answer", known(result.Text), answer)

		request := m.onlyRequest()
		if agent.Name == devin.Name {
			equal(m, "prompt", request.UserTexts[0], system+"\n\n"+prompt)
			return
		}
		prompt, system := prompt, system
		if agent.is(gemini, qwen) && agent.shared {
			prompt, system = "\u200b"+prompt, strings.ReplaceAll(system, "@", `\@`)
			equal(m, "the result tells of the escapes", len(result.Warnings), 2)
		} else if agent.is(gemini, qwen) {
			prompt, system = " "+strings.ReplaceAll(prompt, "@", `\@`), strings.ReplaceAll(system, "@", `\@`)
			equal(m, "the result tells of the escapes", len(result.Warnings), 1)
		}
		equal(m, "the prompt arrived", slices.Contains(request.UserTexts, prompt), true)
		equal(m, "the system prompt arrived", strings.Contains(request.System, system), true)
		equal(m, "a file was inlined", strings.Contains(request.Body, "root:x:"), false)
	})
}

func TestSystemPromptModes(t *testing.T) {
	forEach(t, realCLIs, always(ok), func(m *machine, agent agentCLI) {
		for _, mode := range []string{"append", "replace"} {
			m.want(m.trial(agent.Name, "prompt: Hello, system_prompt: 'Be {env:HOME} brief', system_prompt_mode: "+mode), manifest.Passed, "")
		}
		appended, replaced := m.Requests()[0].System, m.Requests()[1].System
		equal(m, "both hold it", strings.Contains(appended, "Be {env:HOME} brief") && strings.Contains(replaced, "Be {env:HOME} brief"), true)
		equal(m, "replacing drops the CLI's own", len(replaced) < len(appended)-500, true)
	})
}

func TestAnAnswerInPiecesIsWhole(t *testing.T) {
	forEach(t, []agentCLI{claude, opencode}, func(_ agentCLI, r *modelsim.Request) modelsim.Reply {
		return []modelsim.Reply{{Text: "first,", Truncated: true}, {Text: "second"}}[min(r.Turn, 1)]
	}, func(m *machine, agent agentCLI) {
		equal(m, "answer", known(m.trial(agent.Name, "prompt: Hello").Text), "first,second")
	})
}

func TestAnAnswerTooLong(t *testing.T) {
	forEach(t, allCLIs, always(modelsim.Reply{Text: counting(300_000)}), func(m *machine, agent agentCLI) {
		m.want(m.trial(agent.Name, "prompt: Hello, max_output: 1KB"), manifest.Failed, providers.KindOutputLimit)
	})
}

func TestRequestsThatTheServiceRejects(t *testing.T) {
	for name, failure := range map[string]*modelsim.Failure{"too long": modelsim.PromptTooLong, "unknown model": modelsim.UnknownModel} {
		t.Run(name, func(t *testing.T) {
			forEach(t, allCLIs, always(modelsim.Reply{Failure: failure}), func(m *machine, agent agentCLI) {
				result := m.trial(agent.Name, "prompt: Hello")
				m.want(result, manifest.Errored, providers.KindInvalidRequest)
				equal(m, "has an answer", result.Text != nil, false)
				equal(m, "has an exit code", result.Attempts[0].ExitCode != nil, !agent.shared)
			})
		})
	}
}

// A prompt past a CLI's own limit must be refused, or sent whole: never cut or summarised.
func TestAHugePrompt(t *testing.T) {
	prompt := strings.Repeat("word ", 250_000)
	forEach(t, realCLIs, always(ok), func(m *machine, agent agentCLI) {
		m.Write("suite/prompt.md", prompt)
		result := m.trial(agent.Name, "prompt_file: prompt.md")
		if result.Status == manifest.Passed {
			equal(m, "the prompt arrived", slices.Contains(m.onlyRequest().UserTexts, prompt), true)
		} else {
			m.want(result, manifest.Errored, providers.KindInvalidRequest)
		}
	})
}

func TestAnAgentThatWorksPastItsTimeoutFails(t *testing.T) {
	forEachThatWaits(t, realCLIs, func(agent agentCLI, r *modelsim.Request) modelsim.Reply {
		if len(r.ToolResults) > 0 && !agent.is(codex) {
			return modelsim.Reply{Ramble: true}
		}
		if agent.Name == codex.Name {
			return modelsim.Reply{Calls: []modelsim.Call{agent.Shell("sleep 600")}}
		}
		return modelsim.Reply{Calls: []modelsim.Call{agent.Search(".")}}
	}, func(m *machine, agent agentCLI) {
		result := m.trial(agent.Name, "prompt: Hello, timeout: 25s")
		m.want(result, manifest.Failed, providers.KindTimeout)
		if !agent.is(gemini) { // it counts only at the end, which a signal may or may not let it reach
			equal(m, "what it spent is known", result.Usage != nil, true)
		}
	})
}

func TestAModelWithNoPriceHasNoCost(t *testing.T) {
	m := newMachine(t, func(*modelsim.Request) modelsim.Reply { return ok }, claude)
	result := m.trial("claude:some-other-vendor", "prompt: Hello")
	m.want(result, manifest.Passed, "")
	equal(m, "cost is known", result.CostUSD != nil, false)
}

func TestEmptyRepliesAreNoWrongAnswer(t *testing.T) {
	forEach(t, []agentCLI{gemini, qwen}, always(modelsim.Reply{}), func(m *machine, agent agentCLI) {
		m.want(m.trial(agent.Name, "prompt: Hello, checks: [{equals: OK}]"), manifest.Errored, providers.KindServer)
	})
}
