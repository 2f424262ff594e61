package suite

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/agentbatch/agentbatch/providers"
)

// digestOf covers the arm's settings that shape an answer. It does not change when the suite's directory is moved.
func (l *loader) digestOf(arm *Arm) string {
	request, agent := arm.Request, arm.Agent
	files := append(slices.Clone(request.Skills), scriptOf(agent.Command, l.suite.Dir))
	for _, name := range sortedKeys(request.MCPServers) {
		files = append(files, scriptOf(request.MCPServers[name].Command, l.suite.Dir))
	}
	files = append(files, arm.settings.options.files()...)
	for i, path := range files {
		content, _ := once(l.contents, path, func() *string { return new(contentDigest(path)) })
		files[i] = *content
	}
	var schemaText string
	if request.Schema != nil {
		schemaText = request.Schema.String()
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
		Files           []string                       `json:"files"`
	}{
		agent.Use, agent.Command, agent.Env, slices.Sorted(slices.Values(agent.EnvRemove)), request.Model.String(), request.Policy, schemaText,
		arm.settings.options.set(), request.MCPServers, request.ReplaceSystemPrompt, request.InheritProject, request.InheritUser,
		request.PersistSession, request.Repair, request.Timeout, request.MaxOutput, request.MaxToolFailures, files,
	})
	dir, _ := json.Marshal(l.suite.Dir)
	return digest(strings.ReplaceAll(string(shape), strings.TrimSuffix(string(dir), `"`), `".`))
}

func (a *Arm) digests(trial Trial) (answer, grade string) {
	request, vars := trial.Request, string(trial.Vars)
	parts := append([]string{a.digest, trial.ID, request.Prompt, request.SystemPrompt, request.Session, a.settings.cwd.render(vars)}, request.Followups...)
	for _, field := range slices.Sorted(maps.Keys(a.settings.options.templates)) {
		parts = append(parts, a.settings.options.templates[field].render(vars))
	}
	return digest(parts...), digest(vars)
}

func digest(parts ...string) string {
	content := make([]byte, 0, 512)
	for _, part := range parts {
		content = append(append(strconv.AppendInt(content, int64(len(part)), 10), ':'), part...)
	}
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:16])
}

var scriptExtensions = strings.Fields(".sh .bash .py .js .mjs .cjs .ts .rb .pl .php .go")

// scriptOf returns the first word of a command that is the user's own program. A later one may be its output.
func scriptOf(command []string, suiteDir string) string {
	for i, word := range command {
		isProgram := i == 0 && strings.HasPrefix(word, suiteDir+string(filepath.Separator))
		if filepath.IsAbs(word) && (isProgram || slices.Contains(scriptExtensions, filepath.Ext(word))) {
			return word
		}
	}
	return ""
}

// contentDigest covers a file, or the names and contents of all in a directory.
func contentDigest(path string) string {
	if path == "" {
		return ""
	}
	hash := sha256.New()
	root, _ := filepath.EvalSymlinks(path)
	_ = filepath.WalkDir(root, func(name string, entry fs.DirEntry, _ error) error {
		if entry == nil || !entry.Type().IsRegular() {
			return nil
		}
		if file, err := os.Open(name); err == nil {
			size, _ := io.Copy(hash, file)
			fmt.Fprintf(hash, "\x00%s\x00%d\x00", strings.TrimPrefix(name, root), size)
			_ = file.Close()
		}
		return nil
	})
	return hex.EncodeToString(hash.Sum(nil))
}
