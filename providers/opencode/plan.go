package opencode

import (
	_ "embed"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agentbatch/agentbatch/internal/rawjson"
	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/providers/internal/driver"
)

const (
	agentName = "agentbatch"
	// title keeps it from asking the model for one.
	title = "agentbatch"
	// ownConfig turns compaction off, which would send the model a summary in place of a long prompt.
	ownConfig = `{"compaction":{"auto":false},"snapshots":false,"share":"disabled","lsp":false,"formatter":false}`
)

// plugin enforces the policy, waits for the MCP servers, and reports what the CLI's own output leaves out.
// OpenCode's own rules let an agent follow a symbolic link out of its directory, and read all of the repository around it.
//
//go:embed plugin.js
var plugin string

var toolsByPolicy = map[providers.Policy]string{
	providers.PolicyWeb:            "webfetch websearch",
	providers.PolicyReadOnly:       "read glob grep",
	providers.PolicyEdit:           "read glob grep edit write patch",
	providers.PolicyWorkspaceWrite: "read glob grep edit write patch shell",
}

// job is what the plugin is told.
type job struct {
	Agent  string `json:"agent"`
	System string `json:"system,omitempty"`
	// Run is nil in a shared process.
	Run *run `json:"run"`
	// Confined takes away all but the Tools, and keeps those to the directory. Unbounded never says no.
	Confined  bool     `json:"confined"`
	Unbounded bool     `json:"unbounded"`
	Tools     []string `json:"tools"`
	// Servers holds the number of tools by server.
	Servers map[string]int `json:"servers"`
	Skills  string         `json:"skills"`
}

// run is the one conversation of a process.
type run struct {
	Directory string `json:"directory"`
	Records   string `json:"records"`
	Resumes   bool   `json:"resumes"`
}

func (a *agent) plan(turn driver.Turn) (providers.Plan, error) {
	request := turn.Request
	if request.SharedProcess {
		return a.planServer(driver.Apart(request))
	}
	plan := a.cli.Plan(request, "run", "--standalone", "--format=json", "--title="+title, "--agent="+agentName)
	plan.Stdin = request.Prompt
	if model := a.modelOf(request); model != "" {
		plan.Arg("--model=" + model)
	}
	if turn.Resume != "" {
		if !strings.HasPrefix(turn.Resume, "ses") {
			return plan, driver.SessionNotFound(turn.Resume)
		}
		plan.Arg("--session=" + turn.Resume)
	}
	plan.Arg(providers.OptionsOf[providers.RawOptions](request).Args...)
	if request.Isolation.Confines() {
		if err := a.logins.plan(&plan, turn, a.modelOf(request)); err != nil {
			return plan, err
		}
	}
	err := a.planConfig(&plan, request, &run{Directory: request.Dir, Records: plan.Command.OutputFile, Resumes: turn.Resume != ""})
	return plan, err
}

// modelOf names the default too, because one that is out of reach would silently give way to another.
func (a *agent) modelOf(request providers.Request) string {
	if request.Model.Name == "" {
		return a.user.model
	}
	return strings.TrimSuffix(request.Model.Name+"#"+request.Model.Effort, "#")
}

func (a *agent) planConfig(plan *providers.Plan, request providers.Request, only *run) error {
	if a.modelOf(request) == "" {
		plan.Setenv("OPENCODE_DISABLE_FREE_MODELS", "1") // a missing login must not send prompts to a hosted model
	}
	if only != nil && !request.Policy.RunsCommands() { // Bun's last compiler never pays off in one trial, and the agent runs no program that it could slow
		plan.Setenv("BUN_JSC_useFTLJIT", "0")
	}
	dir := filepath.Join(request.Scratch, "opencode")
	j := job{
		Agent: agentName, Run: only,
		Confined: !request.Policy.Unrestricted(), Unbounded: request.Policy == providers.PolicyFull,
		Tools: strings.Fields(toolsByPolicy[request.Policy]), Servers: map[string]int{}, Skills: filepath.Join(dir, "skills"),
	}
	for name, server := range request.MCPServers {
		j.Servers[name] = len(server.Include)
	}
	config := a.user.carried.Merge(rawjson.ParseObject(ownConfig))
	if only != nil {
		config.Set("mcp", `{"servers":`+serversOf(request)+`}`)
	}
	if request.ReplaceSystemPrompt {
		j.System = request.SystemPrompt
	} else if request.SystemPrompt != "" {
		config.Set("instructions", rawjson.Strings(plan.Write(request.Scratch, "system-prompt.md", request.SystemPrompt)))
	}
	rules := append(slices.Collect(rawjson.Items(config.Get("policies"))), `{"action":"skill.use","resource":"*","effect":"deny"}`)
	for _, skill := range request.Skills {
		rules = append(rules, `{"action":"skill.use","effect":"allow","resource":`+rawjson.Quote(filepath.Base(skill))+`}`)
	}
	config.Set("policies", rawjson.Array(rules...))
	driver.CopySkills(plan, j.Skills, request)

	told, err := json.Marshal(j)
	plan.Setenv("OPENCODE_CONFIG_DIR", dir)
	plan.Write(dir, "opencode.json", config.String())
	plan.Write(dir, "job.json", string(told))
	plan.Write(dir, filepath.Join("plugins", "agentbatch.js"), plugin)
	return err
}

func serversOf(request providers.Request) string {
	return driver.Servers(request, `{"type":"remote","url":URL,"oauth":false,"codemode":false}`)
}
