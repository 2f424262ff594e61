package contract

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/internal/modelsim"
	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/providers/builtin"
)

// countStarts puts a wrapper before the CLI, and returns the ids of the long-lived processes so far.
func (m *machine) countStarts(agent agentCLI) (pids func() []string) {
	m.Write("bin/"+agent.Name, "#!/bin/sh\ncase \" $* \" in *' --acp '*|*' app-server '*|*' serve '*|*' --print '*) echo $$ >> $HOME/starts;; esac\n"+
		`exec `+filepath.Join(os.Getenv("AGENTBATCH_TEST_CLIS"), agent.Name)+` "$@"`)
	must(m.T, os.Chmod(m.Path("bin/"+agent.Name), 0o700))
	return func() []string { return strings.Fields(read(m.T, m.Path("starts"))) }
}

var marker = regexp.MustCompile(`(?:PROMPT|FILE|NAME|ANSWER|WRITTEN)-(\d+)`)

func TestNothingOfOneTrialReachesAnother(t *testing.T) {
	const trials, concurrency = 9, 3
	forThese(t, sharing(realCLIs...), func(agent agentCLI, r *modelsim.Request) modelsim.Reply {
		own := regexp.MustCompile(`PROMPT-(\d+)`).FindAllStringSubmatch(r.Body, -1)
		id, dir := own[len(own)-1][1], regexp.MustCompile(`/[\w/.-]*/work-\d+/workspace`).FindString(r.Body)
		calls := []modelsim.Call{
			agent.Search(dir), agent.Read(dir + "/NAME-" + id), agent.Write(dir + "/WRITTEN-" + id), agent.MCP("kb", "lookup"),
			agent.Search(filepath.Dir(filepath.Dir(dir))), agent.Search(os.TempDir()),
		}
		if len(r.ToolResults) < len(calls) {
			return modelsim.Reply{Calls: calls[len(r.ToolResults):][:1]}
		}
		return modelsim.Reply{Text: "ANSWER-" + id}
	}, func(m *machine, agent agentCLI) {
		starts := m.countStarts(agent)
		cases := "id\n"
		for id := range trials {
			m.Write(fmt.Sprintf("suite/%d/NAME-%[1]d", id), fmt.Sprint("CONTENT FILE-", id))
			cases += fmt.Sprintln(id)
		}
		m.Write("suite/cases.csv", cases)
		stored, code := m.run(fmt.Sprintf(`concurrency: %d
jobs: [{id: job, provider: %s, policy: edit, timeout: 2m, cases: cases.csv, prompt: "PROMPT-{{ id }}", workspace: "{{ id }}",
  mcp_servers: {kb: {url: $URL/mcp}}, checks: [{equals: "ANSWER-{{ id }}"}]}]`, concurrency, agent.Name))
		equal(m, "exit code", code, 0)
		for _, result := range stored.Results {
			equal(m, "changed", fmt.Sprint(result.Changed), "[WRITTEN-"+result.Case+"]")
			oneRequestsUsage(m, result, 7)
		}
		for _, request := range m.Requests() {
			var owners []string
			for _, match := range marker.FindAllStringSubmatch(request.Body, -1) {
				owners = append(owners, match[1])
			}
			if len(slices.Compact(owners)) != 1 {
				m.Fatalf("one request has %q", marker.FindAllString(request.Body, -1))
			}
		}
		results := strings.Join(m.lastRequest().ToolResults, "")
		equal(m, "it read its own file, and called its server", strings.Contains(results, "FILE-") && strings.Contains(results, modelsim.Found), true)
		equal(m, "processes are few enough", len(starts()) == 1 || agent.is(claude) && len(starts()) <= concurrency, true)
	})
}

// differences lists what a shared process sends the model beside what a fresh one does. The manual lists the same.
var differences = map[string]*regexp.Regexp{
	claude.Name: regexp.MustCompile(`local-command|command-(name|message|args)`),
}

func TestWhatTheModelIsSentIsTheSame(t *testing.T) {
	forThese(t, realCLIs, always(ok), func(m *machine, agent agentCLI) {
		m.Write("suite/plain/a.txt", "")
		m.Write("suite/repository/b.txt", "")
		m.Write("suite/repository/.git/HEAD", "")
		varying := regexp.MustCompile(`(?:/tmp|\.\.)/[\w/.,-]*|[0-9a-f-]{36}|\b[0-9a-f]{7}\b|cc_version=\S+`)
		sent := func(process string) (lines []string) {
			m.run("concurrency: 1\njobs: [{id: job, prompt: Hello, system_prompt: Be brief, process: "+process+
				", workspace: {dir: '{{ dir }}', setup: [sh, -c, 'git checkout -qb $0; git commit -q --allow-empty -m $1; touch $1', '{{ branch }}', '{{ id }}']}"+
				", cases: [{id: a, dir: plain}, {id: b, branch: other}, {id: c}, {id: last}], vars: {dir: repository, branch: work}}]", "--provider", agent.Name)
			r := m.lastRequest()
			return strings.Split(varying.ReplaceAllString(strings.Join(slices.Concat([]string{r.System}, r.UserTexts, r.Tools), "\n"), "X"), "\n")
		}
		fresh, shared := sent("fresh"), sent("shared")
		known := func(line string) bool {
			return strings.TrimSpace(line) == "" || differences[agent.Name] != nil && differences[agent.Name].MatchString(line)
		}
		if diff := cmp.Diff(slices.DeleteFunc(fresh, known), slices.DeleteFunc(shared, known)); diff != "" {
			m.Error(diff)
		}
	})
}

// running reports whether a process has a word among its arguments.
func running(word string) bool {
	lists, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	return slices.ContainsFunc(lists, func(path string) bool {
		arguments, _ := os.ReadFile(path)
		return strings.HasPrefix(string(arguments), "sleep\x00"+word+"\x00")
	})
}

func TestATimeoutEndsItsOwnCommandsAndNoOthers(t *testing.T) {
	seconds := func(agent agentCLI) string { return "600." + strconv.Itoa(len(agent.Name)) }
	forThese(t, sharing(claude, codex, opencode, qwen), func(agent agentCLI, r *modelsim.Request) modelsim.Reply {
		switch {
		case len(r.ToolResults) > 0, r.Says("Warm up"):
			return ok
		case r.Says("Endless"):
			return modelsim.Reply{Text: "Waiting.", Calls: []modelsim.Call{agent.Shell("touch began; sleep " + seconds(agent))}}
		default:
			return modelsim.Reply{Calls: []modelsim.Call{agent.Shell("until [ -e over ]; do sleep 0.2; done; echo SURVIVED-$((1+1))")}}
		}
	}, func(m *machine, agent agentCLI) {
		policy := map[bool]providers.Policy{true: providers.PolicyWorkspaceWrite, false: providers.PolicyFull}[agent.is(codex)]
		m.Write("work/file", "")
		client, err := builtin.Open(m.Context(), agent.Name, providers.Setup{Env: providers.Env{Inherited: m.Env}})
		must(m.T, err)
		defer client.Close()
		request := providers.Request{Prompt: "Warm up", Policy: policy, SharedProcess: true, Dir: m.Path("work"), Timeout: 2 * time.Minute}
		_, err = client.Call(m.Context(), request)
		must(m.T, err)

		var other sync.WaitGroup
		defer other.Wait()
		defer m.Write("work/over", "")
		other.Go(func() {
			patient := request
			patient.Prompt = "Patient"
			if _, err := client.Call(m.Context(), patient); err != nil || !strings.Contains(m.lastRequest().Body, "SURVIVED-2") {
				m.Errorf("the other trial's command did not end well: %v", err)
			}
		})
		ctx, timeOut := context.WithCancel(m.Context())
		go func() {
			defer timeOut()
			for ctx.Err() == nil && (!running(seconds(agent)) || len(m.Requests()) < 3) {
				time.Sleep(100 * time.Millisecond)
			}
		}()
		endless := request
		endless.Prompt = "Endless"
		_, err = client.Call(ctx, endless)
		timeOut()
		equal(m, "it was stopped at work", err != nil && m.Has("work/began"), true)
		equal(m, "its command runs on", running(seconds(agent)), false)
	})
}

func TestACrashedServerCostsOnlyTheTrialsInFlight(t *testing.T) {
	var crashes sync.Map
	forThese(t, sharing(realCLIs...), func(agent agentCLI, r *modelsim.Request) modelsim.Reply {
		if crash, _ := crashes.Load(agent.Name); r.Says("Case 2") {
			crash.(func())()
			return modelsim.Reply{Hang: true}
		}
		return ok
	}, func(m *machine, agent agentCLI) {
		starts := m.countStarts(agent)
		crashes.Store(agent.Name, func() {
			pid, _ := strconv.Atoi(starts()[0])
			process, _ := os.FindProcess(pid)
			_ = process.Kill()
		})
		stored, _ := m.run(`concurrency: 1
jobs: [{id: job, prompt: "Case {{ id }}", timeout: 1m, cases: [{id: 1}, {id: 2}, {id: 3}, {id: 4}]}]`, "--provider", agent.Name)
		equal(m, "trials", stored.Summary.Counts, manifest.Counts{Total: 4, Passed: 3, Errored: 1})
		m.want(stored.Results[1], manifest.Errored, providers.KindExit)
		equal(m, "processes", len(starts()), 2)
	})
}
