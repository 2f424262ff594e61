package suite

import (
	"encoding/json"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/agentbatch/agentbatch/providers"
)

// envReference matches ${NAME}, its escape $${, and a ${ that is neither.
var envReference = regexp.MustCompile(`\$\$\{|\$\{(?:([A-Za-z_]\w*)\})?`)

// Agent says which program answers a trial, and in what environment. It holds
// no secret: ${NAME} is still as written.
type Agent struct {
	// Use names a provider.
	Use        string            `json:"use"`
	Executable string            `json:"executable,omitempty"`
	Command    []string          `json:"command,omitempty"`
	Env        map[string]string `json:"env,omitempty"`
	EnvRemove  []string          `json:"env_remove,omitempty"`
}

// Key is the same for agents that are set up alike.
func (a Agent) Key() string {
	key, _ := json.Marshal(a) // strings always encode
	return string(key)
}

// Setup resolves the agent against the caller's environment, and returns the
// values that this reads from it, other than paths.
func (a Agent) Setup(environ []string) (setup providers.Setup, secrets []string) {
	caller := providers.Env{Inherited: environ}
	set := map[string]string{}
	for name, value := range a.Env {
		set[name] = envReference.ReplaceAllStringFunc(value, func(reference string) string {
			if reference == "$${" {
				return "${"
			}
			value := caller.Get(strings.Trim(reference, "${}"))
			if !isPath(value) {
				secrets = append(secrets, value)
			}
			return value
		})
	}
	env := providers.Env{Inherited: environ, Unset: a.EnvRemove, Set: set}
	return providers.Setup{Executable: a.Executable, Command: a.Command, Env: env}, secrets
}

func isPath(value string) bool {
	if !filepath.IsAbs(value) {
		return isExplicitlyRelative(value) || strings.HasPrefix(value, "~/")
	}
	// A key in base64 may start with a slash too, but its first part is no directory here.
	top := filepath.Clean(value)
	for parent := filepath.Dir(top); parent != filepath.Dir(parent); parent = filepath.Dir(top) {
		top = parent
	}
	return isDir(top)
}

func isExplicitlyRelative(path string) bool {
	return strings.HasPrefix(path, "./") || strings.HasPrefix(path, "../")
}
