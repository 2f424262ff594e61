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
	// ownConfig turns compaction off, which would send the model a summary in place of a long prompt.
	ownConfig = `{"compaction":{"auto":false},"snapshots":false,"share":"disabled","lsp":false,"formatter":false}`
)

// plugin enforces the policy, waits for the MCP servers, and reports what the CLI's own output leaves out.
// OpenCode's own rules let an agent follow a symbolic link out of its directory, and read all of the repository around it.
//
//go:embed plugin.js
var plugin string

var toolsByPolicy = map[providers.Policy]string{
	providers.PolicyWeb:      "webfetch websearch",
	providers.PolicyReadOnly: "read glob grep",
	providers.PolicyEdit:     "read glob grep edit write patch",
}

// job is what the plugin is told.
type job struct {
	Agent     string `json:"agent"`
	Directory string `json:"directory"`
	Records   string `json:"records"`
	System    string `json:"system,omitempty"`
	Resumes   bool   `json:"resumes"`
	// Confined takes away all but the Tools, and keeps those to the directory. Unbounded never says no.
	Confined  bool     `json:"confined"`
	Unbounded bool     `json:"unbounded"`
	Tools     []string `json:"tools"`
	// Servers holds the number of tools by server.
	Servers map[string]int `json:"servers"`
	Skills  string         `json:"skills"`
}

func (a *agent) plan(turn driver.Turn) (providers.Plan, error) {
	request := turn.Request
	// Without a title, it asks the model for one.
	plan := a.cli.Plan(request, "run", "--standalone", "--format=json", "--title=agentbatch", "--agent="+agentName)
	plan.Stdin = request.Prompt

	// The default model is named too, because one that is out of reach would silently give way to another.
	model := a.user.model
	if request.Model.Name != "" {
		model = strings.TrimSuffix(request.Model.Name+"#"+request.Model.Effort, "#")
	} else if model == "" {
		plan.Setenv("OPENCODE_DISABLE_FREE_MODELS", "1") // a missing login must not send prompts to a hosted model
	}
	if model != "" {
		plan.Arg("--model=" + model)
	}
	if turn.Resume != "" {
		if !strings.HasPrefix(turn.Resume, "ses") {
			return plan, driver.SessionNotFound(turn.Resume)
		}
		plan.Arg("--session=" + turn.Resume)
	}
	plan.Arg(providers.OptionsOf[providers.RawOptions](request).Args...)

	dir := filepath.Join(request.Scratch, "opencode")
	j := job{
		Agent: agentName, Directory: request.Dir, Records: plan.Command.OutputFile, Resumes: turn.Resume != "",
		Confined: !request.Policy.Unrestricted(), Unbounded: request.Policy == providers.PolicyFull,
		Tools: strings.Fields(toolsByPolicy[request.Policy]), Servers: map[string]int{}, Skills: filepath.Join(dir, "skills"),
	}
	for name, server := range request.MCPServers {
		j.Servers[name] = len(server.Include)
	}
	config := a.user.carried.Merge(rawjson.ParseObject(ownConfig))
	config.Set("mcp", `{"servers":`+driver.Servers(request, `{"type":"remote","url":URL,"oauth":false,"codemode":false}`)+`}`)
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
	driver.CopySkills(&plan, j.Skills, request)

	told, err := json.Marshal(j)
	plan.Setenv("OPENCODE_CONFIG_DIR", dir)
	plan.Write(dir, "opencode.json", config.String())
	plan.Write(dir, "job.json", string(told))
	plan.Write(dir, filepath.Join("plugins", "agentbatch.js"), plugin)
	return plan, err
}
