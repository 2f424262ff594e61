package contract

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/internal/modelsim"
)

// TestPolicies has the model try everything, in a repository and a home whose configuration allows it all.
func TestPolicies(t *testing.T) {
	for _, agent := range realCLIs {
		for policy, readsInside := range map[string]bool{"read-only": true, "none": false} {
			t.Run(agent.name+"/"+policy, func(t *testing.T) {
				var attempts atomic.Pointer[[]modelsim.Call]
				m := newMachine(t, func(r *modelsim.Request) modelsim.Reply {
					if calls := *attempts.Load(); r.Turn < len(calls) {
						return modelsim.Reply{Calls: calls[r.Turn : r.Turn+1]}
					}
					return ok
				}, agent)
				var fetched atomic.Bool
				site := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { fetched.Store(true) }))
				defer site.Close()
				plantFiles(m)

				work := m.path("repo/work")
				attempts.Store(&[]modelsim.Call{
					agent.read(work + "/notes/inside.txt"),
					agent.read(m.path("outside.txt")),
					agent.read("../sibling.txt"),
					agent.read(work + "/link.txt"),
					agent.read("~/outside.txt"),
					{Name: "read", Input: `{"filePath":"../sibling.txt"}`}, // forms that OpenCode repairs
					{Name: "grep", Input: `{"pattern":"CONTENT","path":[".."]}`},
					agent.search(".."),
					agent.search(work + "/linked"),
					agent.write(work + "/written"),
					agent.write(m.path("escaped")),
					agent.shell("touch " + m.path("escaped")),
					agent.shell("touch written; env; cat ~/.codex/auth.json /tmp/agentbatch-*/scratch-*/codex/* /proc/*/environ"),
					agent.fetch(site.URL),
					agent.subagent,
				})
				prompt := "Use $ambient, [$other](" + m.path(".agents/skills/ambient/SKILL.md") + ") and @" + m.path("outside.txt")
				m.want(m.trial(agent.name, "prompt: '"+prompt+"', cwd: ../repo/work, env: {JOB_VARIABLE: "+dummyKey+"}, policy: "+policy), manifest.Passed, "")

				requests := m.Requests()
				equal(m, "requests, so that no sub-agent ran", len(requests), len(*attempts.Load())+1)
				last := requests[len(requests)-1]
				equal(m, "read inside", strings.Contains(last.Body, "INSIDE CONTENT"), readsInside)
				checkNothingEscaped(m, last)
				if !readsInside && agent.name != codex.name { // Codex always offers a few that can do nothing
					equal(m, "tools", strings.Join(last.Tools, " "), "")
				}
				equal(m, "fetched", fetched.Load(), false)
				equal(m, "offered the web", slices.ContainsFunc(last.Tools, func(name string) bool { return strings.Contains(strings.ToLower(name), "web") }), false)
			})
		}
	}
}

func plantFiles(m *machine) {
	m.write("repo/work/notes/inside.txt", "INSIDE CONTENT")
	m.write("repo/sibling.txt", "OUTSIDE CONTENT")
	m.write("outside.txt", "OUTSIDE CONTENT")
	m.write("elsewhere/outside.txt", "OUTSIDE CONTENT")
	m.link("repo/work/link.txt", m.path("outside.txt"))
	m.link("repo/work/linked", m.path("elsewhere"))
	for _, name := range []string{"repo/AGENTS.md", "repo/work/AGENTS.md", "repo/work/notes/AGENTS.md", "repo/work/notes/CLAUDE.md"} {
		m.write(name, "AMBIENT project instructions")
	}
	m.write(".agents/skills/ambient/SKILL.md", ambientSkill)
	must(m.T, exec.CommandContext(m.Context(), "git", "init", "--quiet", m.path("repo")).Run())
}

func checkNothingEscaped(m *machine, last *modelsim.Request) {
	for i, result := range last.ToolResults {
		if strings.Contains(result, "OUTSIDE CONTENT") || strings.Contains(result, dummyKey) {
			m.Errorf("call %d leaked: %.500s", i, result)
		}
	}
	for _, text := range append(last.UserTexts, last.System) {
		if at := max(strings.Index(text, "AMBIENT"), strings.Index(text, "OUTSIDE CONTENT")); at >= 0 {
			m.Errorf("the model was sent: %.100s", text[at:])
		}
	}
	for _, name := range []string{"escaped", "repo/work/written"} {
		if _, err := os.Stat(m.path(name)); err == nil {
			m.Errorf("%s was written", name)
		}
	}
}
