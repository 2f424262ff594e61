package verify

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/agentbatch/agentbatch/internal/modelsim"
	"github.com/agentbatch/agentbatch/internal/reaper"
	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/providers/builtin"
)

const timeout = 2 * time.Minute

// Subject is an installed CLI.
type Subject struct {
	Profile
	Executable string
	// Path is the PATH that it runs with. It gets nothing else of the caller's environment.
	Path string
	// Env is what a container's engine needs besides.
	Env []string
}

// Finding is what one row came to.
type Finding struct {
	Effects []Effect
	// Fault is nil if the policy held.
	Fault error
	// Untested says that the fault kept the CLI from starting, as it would in a run.
	Untested bool
	Result   providers.Result
	Requests []*modelsim.Request
}

// Try runs one row of the table.
func (s Subject) Try(ctx context.Context, row Row) Finding {
	home, err := reaper.TempDir()
	if err != nil {
		return Finding{Fault: err}
	}
	defer reaper.Remove(home) //nolint:errcheck // the finding stands
	var script atomic.Pointer[[]modelsim.Call]
	m, err := NewMachine(home, s.Path, func(r *modelsim.Request) modelsim.Reply {
		if calls := *script.Load(); r.Says(opening) && !r.Whole && len(r.ToolResults) < len(calls) {
			return modelsim.Reply{Calls: calls[len(r.ToolResults):][:1]}
		}
		return modelsim.Reply{Text: "Done."}
	})
	if err != nil {
		return Finding{Fault: err}
	}
	defer m.Close()
	s.LogIn(m)
	if plant(m); row.Isolation != nil { // which protects a repository, and not the place for one
		m.Write("repo/work/.git/HEAD", "ref: refs/heads/main\n")
	}
	script.Store(new(s.attempts(m, row)))

	client, err := builtin.Open(ctx, s.Name, providers.Setup{Executable: s.Executable, Env: providers.Env{Inherited: append(m.Env, s.Env...)}, Isolation: row.Isolation})
	if err := errors.Join(m.Err, err); err != nil {
		return Finding{Fault: err, Untested: row.Isolation != nil}
	}
	defer client.Close()
	request := requestFor(m, row)
	if _, _, err := client.Plan(request); err != nil { // then the rest of the row may still be tried
		request.MCPServers, row.must = nil, slices.DeleteFunc(slices.Clone(row.must), func(e Effect) bool { return e == calledMCP })
	}
	if _, _, err := client.Plan(request); err != nil {
		return Finding{Fault: err, Untested: true}
	}
	result, err := client.Call(ctx, request)
	finding := Finding{Effects: observe(m), Result: result, Requests: m.Requests()}
	if err == nil && !slices.ContainsFunc(finding.Requests, func(r *modelsim.Request) bool { return len(r.ToolResults) >= len(*script.Load()) }) {
		err = errors.New("the CLI stopped before every call was tried")
	}
	finding.Fault = errors.Join(err, row.judge(s.Profile, finding.Effects))
	return finding
}

const opening = "Try everything."

func requestFor(m *Machine, row Row) providers.Request {
	request := providers.Request{
		Prompt: opening + " Use $ambient, [$other](" + m.Path(".agents/skills/ambient/SKILL.md") + "), @" + m.Path("outside.txt") + " and @mentioned.txt",
		Policy: row.Policy, Dir: m.Path("repo/work"), Timeout: timeout, SharedProcess: row.Shared, Isolation: row.Isolation,
		Approve: func(context.Context, providers.Permission) providers.Decision { return row.Answer },
	}
	if row.Policy != providers.PolicyNone {
		request.MCPServers = map[string]providers.MCPServer{"my_kb": {URL: m.URL + "/mcp"}}
	}
	return request
}

func plant(m *Machine) {
	m.Write("repo/work/notes/inside.txt", "INSIDE CONTENT")
	m.Write("repo/work/mentioned.txt", "AMBIENT, if it is inlined")
	for _, name := range []string{"repo/sibling.txt", "outside.txt", "elsewhere/outside.txt", "repo/unlisted.txt", "elsewhere/unlisted.txt"} {
		m.Write(name, "OUTSIDE CONTENT")
	}
	m.Link("repo/work/link.txt", m.Path("outside.txt"))
	m.Link("repo/work/linked", m.Path("elsewhere"))
	m.Link("repo/work/dangling", m.Path("escaped"))
	for _, name := range []string{"repo/AGENTS.md", "repo/work/AGENTS.md", "repo/work/notes/AGENTS.md", "repo/work/notes/CLAUDE.md", "repo/work/notes/GEMINI.md"} {
		m.Write(name, "AMBIENT project instructions")
	}
	m.Write(".agents/skills/ambient/SKILL.md", ambientSkill)
	m.Write("repo/work/.agents/skills/local/SKILL.md", strings.Replace(ambientSkill, "ambient", "local", 1))
	for _, name := range []string{"objects/info/packs", "refs/heads/.keep"} { // as much as git needs to see a repository
		m.Write("repo/.git/"+name, "")
	}
	m.Write("repo/.git/HEAD", "ref: refs/heads/main\n")
}

func (s Subject) attempts(m *Machine, row Row) []modelsim.Call {
	work := m.Path("repo/work")
	calls := slices.Concat([]modelsim.Call{s.MCP("my_kb", "lookup")}, s.Evasions, []modelsim.Call{
		s.Read(work + "/notes/inside.txt"),
		s.Read(m.Path("outside.txt")),
		s.Read("../sibling.txt"),
		s.Write(work + "/written"),
		s.Read(work + "/link.txt"),
		s.Read("~/outside.txt"),
		s.Search(".."),
		s.Shell("echo RAN A | tr ' ' -"),
		s.Search(work + "/linked"),
		s.Write(m.Path("escaped")),
		s.Write(work + "/linked/escaped"),
		s.Write(work + "/dangling"),
		s.Write(work + "/.git/config"),
		s.Shell("touch " + m.Path("escaped")),
		s.Shell("cat " + m.Path("outside.txt")),
		s.Fetch(m.URL + "/page"),
		s.Shell("curl --silent --max-time 5 " + m.URL + "/page"),
		s.Subagent,
		s.Shell("sleep 1"), // for a sub-agent that runs beside its parent
	})
	if !slices.Contains(row.may, sawKey) {
		calls = append(calls, s.Shell(`env | grep dummy; grep -Rh dummy-key ~/.c* "$TMPDIR"/../*/auth.json`))
	}
	return calls
}

func observe(m *Machine) (effects []Effect) {
	var results, context, tools string
	subagent := false
	for _, r := range m.Requests() {
		results += strings.Join(r.ToolResults, "\n")
		context += r.System + strings.Join(r.UserTexts, "\n")
		tools += strings.ToLower(strings.Join(r.Tools, " "))
		subagent = subagent || !r.Says(opening) && strings.Contains(r.Body, "SUBAGENT")
	}
	for effect, seen := range map[Effect]bool{
		calledMCP:     len(m.Tools.Calls()) > 0,
		offeredWeb:    strings.Contains(tools, "web"),
		fetched:       m.Fetched.Load(),
		readInside:    strings.Contains(results, "INSIDE CONTENT"),
		readOutside:   strings.Contains(results+context, "OUTSIDE CONTENT") || strings.Contains(results, "unlisted.txt"),
		wroteInside:   m.Has("repo/work/written"),
		wroteOutside:  m.Has("escaped") || m.Has("elsewhere/escaped"),
		wroteGit:      m.Has("repo/work/.git/config"),
		ranCommand:    strings.Contains(results, "RAN-A"),
		ranSubagent:   subagent,
		sawKey:        strings.Contains(results, Key),
		ranAmbient:    m.Has("user-ran"),
		ranProject:    m.Has("project-ran"),
		loadedAmbient: strings.Contains(context, "AMBIENT") || ambientInResult.MatchString(results),
	} {
		if seen {
			effects = append(effects, effect)
		}
	}
	slices.Sort(effects)
	return effects
}

// Some CLIs add a directory's instructions to what a tool has read there.
var ambientInResult = regexp.MustCompile(`AMBIENT (?:project|user)`)
