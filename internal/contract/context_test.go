package contract

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/internal/modelsim"
)

func skill(name string) string {
	return "---\nname: " + name + "\ndescription: DESCRIBES " + name + "\n---\nBODY OF " + name + "\n"
}

// useSkill returns the call with which a model loads the skill "mine".
func useSkill(agent agentCLI, r *modelsim.Request) modelsim.Call {
	switch agent.Name {
	case claude.Name:
		return modelsim.Call{Name: "Skill", Input: `{"skill":"skills:mine"}`}
	case codex.Name:
		return agent.Read(regexp.MustCompile(`/[\w/.-]*/codex/skills`).FindString(r.Body) + "/mine/SKILL.md")
	case opencode.Name:
		return modelsim.Call{Name: "skill", Input: `{"id":"mine"}`}
	case gemini.Name:
		return modelsim.Call{Name: "activate_skill", Input: `{"name":"mine"}`}
	default:
		return modelsim.Call{Name: "skill", Input: `{"skill":"mine"}`}
	}
}

func TestSkillsAndNoOthers(t *testing.T) {
	forEach(t, realCLIs, func(agent agentCLI, r *modelsim.Request) modelsim.Reply {
		if len(r.ToolResults) == 0 {
			return modelsim.Reply{Calls: []modelsim.Call{useSkill(agent, r)}}
		}
		return ok
	}, func(m *machine, agent agentCLI) {
		m.Write("suite/skills/mine/SKILL.md", skill("mine"))
		m.Write(".agents/skills/other/SKILL.md", skill("other"))
		result := m.trial(agent.Name, "prompt: Hello, skills: [skills], checks: [{skill_used: mine}, {skill_used: other, not: true}]")
		m.want(result, manifest.Passed, "")
		equal(m, "calls", statuses(result.ToolCalls), "ok")
		for text, want := range map[string]bool{"DESCRIBES mine": true, "BODY OF mine": true, "DESCRIBES other": false, "AMBIENT": false} {
			equal(m, text, strings.Contains(m.lastRequest().Body, text), want)
		}
	})
}

func TestInherit(t *testing.T) {
	forEach(t, realCLIs, always(ok), func(m *machine, agent agentCLI) {
		for _, name := range []string{"CLAUDE.md", "AGENTS.md", "GEMINI.md", "QWEN.md"} {
			m.Write("repo/work/"+name, "AMBIENT project instructions\n@more.md\n@secret.md\n")
		}
		m.Write("repo/work/more.md", "IMPORTED")
		m.Write("secret", "OUTSIDE CONTENT")
		m.Link("repo/work/secret.md", m.Path("secret"))
		for _, dir := range []string{".claude", ".agents"} {
			m.Write("repo/work/"+dir+"/skills/ours/SKILL.md", skill("ours"))
			m.Write(dir+"/skills/users/SKILL.md", skill("users"))
		}

		sent := func(source string) string {
			m.want(m.trial(agent.Name, "prompt: Hello, cwd: ../repo/work, inherit: ["+source+"]"), manifest.Passed, "")
			body := regexp.MustCompile(`- (\w+): \(file`).ReplaceAllString(m.lastRequest().Body, "DESCRIBES $1") // as Codex lists a skill
			found := regexp.MustCompile(`AMBIENT \w+ instructions|IMPORTED|DESCRIBES \w+|OUTSIDE`).FindAllString(body, -1)
			return strings.Join(slices.Sorted(slices.Values(found)), ", ")
		}
		equal(m, "from the project", sent("project"), "AMBIENT project instructions, DESCRIBES ours, IMPORTED")
		if agent.is(qwen) { // it cannot be kept from them, and would be refused
			must(m.T, os.RemoveAll(m.Path("repo/work/.agents")))
		}
		equal(m, "from the user", sent("user"), "AMBIENT user instructions, DESCRIBES users")
		equal(m, "a hook ran", m.Has("user-ran") || m.Has("project-ran"), false)
	})
}
