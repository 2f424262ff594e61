package codex

import (
	"path/filepath"

	"github.com/pelletier/go-toml/v2"

	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/providers/internal/driver"
)

// switchedOff are the features that reach past a policy or bring in the user's own setup.
var switchedOff = []string{
	"apps", "plugins", "hooks", "goals", "memories", "sleep_tool", "image_generation", "browser_use", "computer_use",
	"shell_snapshot",               // writes the environment, keys included, to disk
	"unbounded_connection_retries", // waits for the network for ever
}

// jobConfig is the config.toml of a process.
type jobConfig struct {
	carriedConfig
	threadConfig
	Features  map[string]bool `toml:"features"`
	Analytics toggle          `toml:"analytics"` // costs 5 s a run when its endpoint is out of reach
}

// threadConfig is the part that a shared process is given with each conversation.
type threadConfig struct {
	DeveloperInstructions string             `toml:"developer_instructions,omitempty" json:"developer_instructions,omitempty"`
	Instructions          string             `toml:"instructions,omitempty" json:"instructions,omitempty"`
	Skills                skills             `toml:"skills" json:"skills"`
	Servers               map[string]server  `toml:"mcp_servers,omitempty" json:"mcp_servers,omitempty"`
	Projects              map[string]project `toml:"projects,omitempty" json:"projects,omitempty"`
}

type project struct {
	Trust string `toml:"trust_level" json:"trust_level"`
}

type server struct {
	URL string `toml:"url" json:"url"`
	// Required makes Codex wait for it.
	Required bool   `toml:"required" json:"required"`
	Approval string `toml:"default_tools_approval_mode" json:"default_tools_approval_mode"`
	Timeout  int    `toml:"tool_timeout_sec" json:"tool_timeout_sec"`
	// OmitFrom keeps its tools from being left out of the request until they are searched for.
	OmitFrom []string `toml:"omit_tools_from" json:"omit_tools_from"`
}

type toggle struct {
	Enabled bool `toml:"enabled" json:"enabled"`
}

type skills struct {
	IncludeInstructions bool        `toml:"include_instructions" json:"include_instructions"`
	Bundled             toggle      `toml:"bundled" json:"bundled"`
	Config              []skillRule `toml:"config,omitempty" json:"config,omitempty"`
}

type skillRule struct {
	Path    string `toml:"path" json:"path"`
	Enabled bool   `toml:"enabled" json:"enabled"`
}

func (a *agent) config(request providers.Request) (string, error) {
	config := jobConfig{carriedConfig: a.user.config, Features: map[string]bool{}}
	if !request.SharedProcess {
		config.threadConfig = a.threadConfig(request)
	}
	for _, feature := range switchedOff {
		config.Features[feature] = false
	}
	text, err := toml.Marshal(config)
	return string(text), err
}

func (a *agent) threadConfig(request providers.Request) threadConfig {
	config := threadConfig{Servers: map[string]server{}}
	config.Skills = skills{IncludeInstructions: len(request.Skills) > 0, Config: a.ambientSkills(request)}
	if !request.Policy.Unrestricted() { // the app server would trust a directory that it may write to, and run its servers
		config.Projects = map[string]project{}
		for dir := range driver.Ancestors(request.Dir) {
			config.Projects[dir] = project{Trust: "untrusted"}
		}
	}
	approval := "approve"
	if request.Policy == providers.PolicyAsk {
		approval = "prompt"
	}
	for name, s := range request.MCPServers {
		config.Servers[name] = server{URL: s.URL, Required: true, OmitFrom: []string{"deferred"}, Approval: approval, Timeout: int(driver.ToolPatience.Seconds())}
	}
	if request.ReplaceSystemPrompt {
		config.Instructions = request.SystemPrompt
	} else {
		config.DeveloperInstructions = request.SystemPrompt
	}
	return config
}

var skillDirs = []string{".agents/skills", ".codex/skills"}

// ambientSkills switches off each skill that Codex would find by itself. Even
// with the list of skills off, it injects one that the prompt names as $name.
func (a *agent) ambientSkills(request providers.Request) []skillRule {
	var rules []skillRule
	for _, dir := range append(driver.Upward(request.Dir, skillDirs...), filepath.Join(a.cli.Env.Home(), skillDirs[0]), "/etc/codex/skills") {
		for _, file := range driver.SkillFilesBelow(dir) {
			rules = append(rules, skillRule{Path: file})
		}
	}
	return rules
}
