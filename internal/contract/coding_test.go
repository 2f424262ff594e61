package contract

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/internal/modelsim"
	"github.com/agentbatch/agentbatch/internal/rawjson"
)

// edit is what the scripted model does to one task: a right fix, and a wrong one.
type edit struct{ task, clue, old, right, wrong string }

var edits = []edit{
	{"paging", "21 items", "return items / perPage", "return (items + perPage - 1) / perPage", "return items/perPage + 1"},
	{
		"slug", "Hello,  World", `return other.ReplaceAllString(strings.ToLower(title), "-")`,
		`return strings.Join(strings.Fields(other.ReplaceAllString(strings.ToLower(title), " ")), "-")`, `return strings.Trim(other.ReplaceAllString(strings.ToLower(title), "-"), "-")`,
	},
	{"spans", "Merging the spans", "merged[last].End = span.End", "merged[last].End = max(merged[last].End, span.End)", "merged[last].End += 0"},
}

// solves counts the tasks, from the first, that each CLI's model gets right.
var solves = map[string]int{"claude": 3, "codex": 1, "opencode": 2}

func (e edit) line(cli string) string {
	if slices.Index(edits, e) < solves[cli] {
		return e.right
	}
	return e.wrong
}

func (e edit) calls(agent agentCLI, byShell bool) []modelsim.Call {
	file, fixed := e.task+".go", e.line(agent.Name)
	source, _ := os.ReadFile("../../examples/jobs/coding/" + e.task + "/project/" + file)
	whole := strings.Replace(string(source), e.old, fixed, 1)
	replace := func(tool, format string) modelsim.Call {
		return modelsim.Call{Name: tool, Input: fmt.Sprintf(format, file, e.old, fixed)}
	}
	switch {
	case byShell:
		return []modelsim.Call{agent.Shell("printf %s " + base64.StdEncoding.EncodeToString([]byte(whole)) + " | base64 -d > " + file)}
	case agent.is(claude):
		return []modelsim.Call{agent.Read(file), replace("Edit", `{"file_path":%q,"old_string":%q,"new_string":%q}`)}
	case agent.is(opencode):
		return []modelsim.Call{replace("edit", `{"path":%q,"oldString":%q,"newString":%q}`)}
	default:
		patch := "*** Begin Patch\n*** Add File: " + file + "\n+" + strings.ReplaceAll(strings.TrimSuffix(whole, "\n"), "\n", "\n+") + "\n*** End Patch"
		return []modelsim.Call{{Name: "exec", Input: "await tools.apply_patch(" + rawjson.Quote(patch) + ")", Freeform: true}}
	}
}

func TestTheCodingBenchmark(t *testing.T) {
	t.Parallel()
	for policy, agents := range map[string][]agentCLI{"edit": {claude, codex, opencode}, "workspace-write": {claude, codex}} {
		t.Run(policy, func(t *testing.T) {
			m := newMachine(t, func(r *modelsim.Request) modelsim.Reply {
				agent := agents[slices.IndexFunc(agents, func(a agentCLI) bool { return path.Base(a.Model) == r.Model })]
				e := edits[slices.IndexFunc(edits, func(e edit) bool { return r.Says(e.clue) })]
				return calling(func(agentCLI) []modelsim.Call {
					return append([]modelsim.Call{agent.Search(".")}, e.calls(agent, policy != "edit")...)
				})(agent, r)
			}, agents...)
			must(t, os.CopyFS(m.Path("suite/coding"), os.DirFS("../../examples/jobs/coding")))
			jobFile, err := os.ReadFile("../../examples/jobs/coding.yaml")
			must(t, err)
			m.Env = append(m.Env, "GOCACHE="+cmp.Or(os.Getenv("GOCACHE"), m.Path("cache")), "GOFLAGS=-vet=off")
			var labels []string
			for _, agent := range agents {
				labels = append(labels, agent.Name)
			}
			stored, code := m.run(strings.Replace(string(jobFile), "policy: edit", "policy: "+policy, 1), "--provider", strings.Join(labels, ","))
			equal(m, "exit code", code, 1)
			for i, agent := range agents {
				equal(m, agent.Name+"'s pass rate", known(stored.Summary.Groups[i].PassRate), float64(solves[agent.Name])/3)
			}
			for _, result := range stored.Results {
				checkPatch(m, result)
			}
			checkComparison(m)
			checkTrajectories(m, agents)
		})
	}
}

func checkPatch(m *machine, result manifest.Result) {
	e := edits[slices.IndexFunc(edits, func(e edit) bool { return e.task == result.Case })]
	equal(m, result.ID+" changed", fmt.Sprint(result.Changed), "["+e.task+".go]")
	patch, _ := os.ReadFile(m.Path("run/objects/" + string(result.Patch)))
	lines := regexp.MustCompile(`(?m)^[-+]\t.*`).FindAllString(string(patch), -1)
	equal(m, result.ID+"'s patch", strings.ReplaceAll(strings.Join(lines, "\n"), "\t", ""), "-"+e.old+"\n+"+e.line(result.Provider))
	equal(m, result.ID+" is kept", m.Has("run/"+result.Workspace+"/go.mod"), result.Status == manifest.Failed)
}

func checkComparison(m *machine) {
	stdout, _ := m.agentbatch(nil, "compare", m.Path("run"), "--provider=claude,codex", "--json")
	group := gjson.Get(stdout, "groups.0")
	equal(m, "difference", fmt.Sprintf("%.3f", group.Get("difference").Float()), "-0.667")
	equal(m, "the rest", group.Get("[within_noise,flipped.#.case,changes.0]").Raw, `[true,["slug","spans"],"CLI: claude 2.1.358 -> codex 0.177.4"]`)
	before := len(m.Requests())
	_, code := m.agentbatch(nil, "regrade", m.Path("run"))
	again, _ := m.agentbatch(nil, "compare", m.Path("run"), "--provider=claude,codex", "--json")
	equal(m, "after a regrade, the exit code, new requests and sameness", fmt.Sprint(code, len(m.Requests())-before, again == stdout), "1 0 true")
}

func checkTrajectories(m *machine, agents []agentCLI) {
	m.agentbatch(nil, "report", m.Path("run"), "--format=atif", "-o", m.Path("atif"))
	for _, agent := range agents {
		text, err := os.ReadFile(m.Path("atif/fix.paging." + agent.Name + ".1.json"))
		must(m.T, err)
		steps := gjson.GetBytes(text, "steps").Array()
		equal(m, agent.Name+"'s first and last steps", steps[0].Get("source").Str+" "+steps[len(steps)-1].Get("message").Str, "user OK")
		equal(m, agent.Name+" has calls", len(steps) > 3, true)
		for _, step := range steps[1 : len(steps)-1] {
			equal(m, agent.Name+"'s arguments are an object", step.Get("tool_calls.0.arguments").IsObject(), true)
			equal(m, agent.Name+"'s observations", step.Get("observation.results.#.source_call_id").Raw, step.Get("tool_calls.#.tool_call_id").Raw)
		}
		totals := gjson.GetBytes(text, "final_metrics")
		equal(m, agent.Name+"'s prompt tokens include the cached",
			totals.Get("total_prompt_tokens").Int()*modelsim.CacheReadTokens, totals.Get("total_cached_tokens").Int()*(modelsim.InputTokens+modelsim.CacheReadTokens))

		shown, _ := m.agentbatch(nil, "show", "fix/paging/"+agent.Name+"/1", m.Path("run"))
		equal(m, "show has calls and the patch", regexp.MustCompile(`(?s)\nTranscript\n.* calls .*\nPatch\n  diff`).MatchString(shown), true)
	}
}
