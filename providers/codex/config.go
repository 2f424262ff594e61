package codex

import (
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/agentbatch/agentbatch/internal/rawjson"
	"github.com/agentbatch/agentbatch/providers"
)

// switchedOff are the features that reach past a policy or bring in the user's own setup.
var switchedOff = []string{
	"apps", "plugins", "hooks", "goals", "memories", "sleep_tool", "image_generation", "browser_use", "computer_use",
	"shell_snapshot",               // writes the environment, keys included, to disk
	"unbounded_connection_retries", // waits for the network for ever
}

// jobConfig is the config.toml of an attempt.
type jobConfig struct {
	carriedConfig
	DeveloperInstructions string `toml:"developer_instructions,omitempty"`
	Instructions          string `toml:"instructions,omitempty"`

	Features  map[string]bool `toml:"features"`
	Analytics toggle          `toml:"analytics"` // costs 5 s a run when its endpoint is out of reach
	Skills    skills          `toml:"skills"`
}

type toggle struct {
	Enabled bool `toml:"enabled"`
}

type skills struct {
	IncludeInstructions bool        `toml:"include_instructions"`
	Bundled             toggle      `toml:"bundled"`
	Config              []skillRule `toml:"config,omitempty"`
}

type skillRule struct {
	Name    string `toml:"name,omitempty"`
	Path    string `toml:"path,omitempty"`
	Enabled bool   `toml:"enabled"`
}

// policyArgs go on the command line, where a key that this release does not
// know is fatal. In the file it would be ignored, and the policy with it.
func (a *agent) policyArgs(request providers.Request) []string {
	// A permissions profile, unlike the read-only sandbox, also hides the files outside it.
	readable := []string{`":minimal"="read"`, quote(a.install) + `="read"`}
	var args []string
	if request.Policy == providers.PolicyNone {
		args = []string{"--disable=shell_tool", "--disable=view_image"}
	} else {
		readable = append(readable, quote(request.Dir)+`="read"`)
	}
	return append(args, "--ignore-rules",
		"-c", `approval_policy="never"`,
		"-c", `default_permissions="job"`,
		"-c", "permissions.job.filesystem={"+strings.Join(readable, ",")+"}",
		"-c", `shell_environment_policy.inherit="core"`, // keeps keys from the shell
		"-c", `web_search="disabled"`,
		"-c", "agents.enabled=false",
		"-c", "project_doc_max_bytes=0",
	)
}

// quote returns a TOML string. Codex would silently take an invalid one as literal text.
func quote(text string) string { return strings.ReplaceAll(rawjson.Quote(text), "\x7f", `\u007f`) }

func (a *agent) config(request providers.Request) (string, error) {
	config := jobConfig{carriedConfig: a.user.config, Features: map[string]bool{}, Skills: skills{Config: mentionedSkills(request.Prompt)}}
	for _, feature := range switchedOff {
		config.Features[feature] = false
	}
	if request.ReplaceSystemPrompt {
		config.Instructions = request.SystemPrompt
	} else {
		config.DeveloperInstructions = request.SystemPrompt
	}
	text, err := toml.Marshal(config)
	return string(text), err
}

var (
	skillName = regexp.MustCompile(`\$([\w:-]+)`)
	skillLink = regexp.MustCompile(`\[\$[\w:-]+\]\s*\(\s*(?:skill://)?(/[^)]*?)\s*\)`)
)

// mentionedSkills switches off each skill that the prompt names as $name or
// [$name](path). Codex would inject it, even with the list of skills off.
func mentionedSkills(prompt string) []skillRule {
	var rules []skillRule
	for _, name := range captures(skillName, prompt) {
		rules = append(rules, skillRule{Name: name})
	}
	for _, path := range captures(skillLink, prompt) {
		rules = append(rules, skillRule{Path: path})
	}
	return rules
}

func captures(pattern *regexp.Regexp, text string) []string {
	var all []string
	for _, match := range pattern.FindAllStringSubmatch(text, -1) {
		all = append(all, match[1])
	}
	slices.Sort(all)
	return slices.Compact(all)
}
