package suite

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/agentbatch/agentbatch/engine/check"
	"github.com/agentbatch/agentbatch/internal/rawjson"
	"github.com/agentbatch/agentbatch/internal/workspace"
	"github.com/agentbatch/agentbatch/providers"
)

// fingerprint digests the arm's settings that shape an answer. Nothing changes when the suite's directory is moved.
func (l *loader) fingerprint(arm *Arm) {
	request, agent := arm.Request, arm.Agent
	files := append(slices.Clone(request.Skills), scriptOf(l.fromCwd(agent.Command, arm.settings.cwd), l.suite.Dir))
	for _, name := range sortedKeys(request.MCPServers) {
		files = append(files, scriptOf(request.MCPServers[name].Command, l.suite.Dir))
	}
	files = append(files, arm.settings.options.files()...)
	for i, path := range files {
		files[i] = l.contentOf(path)
	}
	var schemaText string
	if request.Schema != nil {
		schemaText = request.Schema.String()
	}

	var confinement *providers.Isolation // to be watched, or run by another engine, changes no answer
	if request.Isolation.Confines() {
		confinement = new(*request.Isolation)
		confinement.Engine = ""
	}

	// What is not set is left out, so that a setting added in a later version does not change every digest.
	shape, _ := json.Marshal(struct {
		Use             string                         `json:"use"`
		Command         []string                       `json:"command,omitempty"`
		Env             map[string]string              `json:"env,omitempty"`
		EnvRemove       []string                       `json:"env_remove,omitempty"`
		Model           string                         `json:"model,omitempty"`
		Policy          providers.Policy               `json:"policy"`
		Schema          string                         `json:"schema,omitempty"`
		Options         map[string]json.RawMessage     `json:"options,omitempty"`
		Servers         map[string]providers.MCPServer `json:"mcp_servers,omitempty"`
		Replace         bool                           `json:"replace_system_prompt,omitempty"`
		InheritProject  bool                           `json:"inherit_project,omitempty"`
		InheritUser     bool                           `json:"inherit_user,omitempty"`
		Persist         bool                           `json:"persist_session,omitempty"`
		Repair          int                            `json:"repair,omitempty"`
		Timeout         time.Duration                  `json:"timeout"`
		MaxOutput       int                            `json:"max_output"`
		MaxToolFailures int                            `json:"max_tool_failures,omitempty"`
		Isolation       *providers.Isolation           `json:"isolation,omitempty"`
		Files           []string                       `json:"files"`
	}{
		agent.Use, agent.Command, agent.Env, slices.Sorted(slices.Values(agent.EnvRemove)), request.Model.String(), request.Policy, schemaText,
		arm.settings.options.set(), request.MCPServers, request.ReplaceSystemPrompt, request.InheritProject, request.InheritUser,
		request.PersistSession, request.Repair, request.Timeout, request.MaxOutput, request.MaxToolFailures, confinement, files,
	})
	dir, _ := json.Marshal(l.suite.Dir)
	text := strings.ReplaceAll(string(shape), strings.TrimSuffix(string(dir), `"`), `".`)

	arm.digest, arm.Settings = digest(text), map[string]string{}
	named := rawjson.ParseObject(text)
	if s := arm.settings; s.systemPrompt != nil {
		named.Set("system_prompt", s.systemPrompt.text)
	}
	named.Set("followups", strings.Join(request.Followups, "\x00"))
	if request.SharedProcess {
		named.Set("process", "shared")
	}
	named.Set("workspace", arm.settings.workspace.String())
	for _, setting := range named {
		if setting.Value != "" {
			arm.Settings[setting.Key] = digest(setting.Value)[:8]
		}
	}
}

func (l *loader) contentOf(path string) string {
	if _, known := l.suite.contents[path]; !known && path != "" {
		l.suite.contents[path], _ = workspace.Digest(path, nil) // one that cannot be read is reported where it is used
	}
	return l.suite.contents[path]
}

func (a *Arm) digests(trial Trial) (answer, grade string) {
	request, vars := trial.Request, string(trial.Vars)
	parts := append([]string{a.digest, trial.ID, request.Prompt, request.SystemPrompt, request.Session, a.settings.cwd.render(vars)}, request.Followups...)
	for _, field := range slices.Sorted(maps.Keys(a.settings.options.templates)) {
		parts = append(parts, a.settings.options.templates[field].render(vars))
	}
	if request.Isolation.Is(providers.Container) {
		parts = append(parts, "image", request.Isolation.Image)
	}
	if setup := trial.Workspace.Setup; setup != nil {
		parts = append(append(parts, "setup", setup.Shell), setup.Argv...)
	}
	grounds := []string{vars, a.Settings["schema"]}
	for _, c := range trial.Checks {
		grounds = append(grounds, c.Name, c.Digest)
	}
	return digest(parts...), digest(grounds...)
}

func digest(parts ...string) string {
	content := make([]byte, 0, 512)
	for _, part := range parts {
		content = append(append(strconv.AppendInt(content, int64(len(part)), 10), ':'), part...)
	}
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:16])
}

// fromCwd makes a command's words absolute where they name files in the directory that it runs in.
func (l *loader) fromCwd(command []string, cwd *template) []string {
	command = slices.Clone(command)
	for i := 1; i < len(command) && cwd != nil; i++ {
		command[i] = resolvePath(resolvePath(l.suite.Dir, cwd.text), command[i])
	}
	return command
}

// scriptOf returns the first word of a command that is the user's own program. A later one may be its output.
func scriptOf(command []string, suiteDir string) string {
	for i, word := range command {
		isProgram := i == 0 && strings.HasPrefix(word, suiteDir+string(filepath.Separator))
		if filepath.IsAbs(word) && (isProgram || check.IsScript(word)) {
			return word
		}
	}
	return ""
}
