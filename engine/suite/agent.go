package suite

import (
	"encoding/json"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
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
	Auth       providers.Auth    `json:"auth,omitempty"`
	Env        map[string]string `json:"env,omitempty"`
	EnvRemove  []string          `json:"env_remove,omitempty"`
}

// Key is the same for agents that are set up alike.
func (a Agent) Key() string {
	key, _ := json.Marshal(a) // strings always encode
	return string(key)
}

// References returns the names that a value reads as ${NAME}.
func References(value string) (names []string) {
	for _, match := range envReference.FindAllStringSubmatch(value, -1) {
		if match[1] != "" {
			names = append(names, match[1])
		}
	}
	return names
}

// Resolver fills in ${NAME} from the caller's environment.
type Resolver struct {
	Environ []string
	// Secrets are the values that it has read, other than paths, and the credentials written in headers.
	Secrets []string
}

// Setup resolves an agent.
func (r *Resolver) Setup(a Agent) providers.Setup {
	env := providers.Env{Inherited: r.Environ, Unset: a.EnvRemove, Set: r.values(a.Env)}
	return providers.Setup{Executable: a.Executable, Command: a.Command, Auth: a.Auth, Env: env}
}

var credentialHeader = regexp.MustCompile(`(?i)authorization|cookie|key|token|secret`)

// Servers resolves a request's MCP servers.
func (r *Resolver) Servers(written map[string]providers.MCPServer) map[string]providers.MCPServer {
	servers := maps.Clone(written)
	for name, server := range written {
		server.URL, server.Headers, server.Env, server.Command = r.text(server.URL), r.values(server.Headers), r.values(server.Env), slices.Clone(server.Command)
		for i, word := range server.Command {
			server.Command[i] = r.text(word)
		}
		for header, value := range server.Headers {
			if server.Headers[header] = strings.TrimSpace(value); credentialHeader.MatchString(header) {
				r.Secrets = append(r.Secrets, strings.TrimPrefix(value, "Bearer "))
			}
		}
		servers[name] = server
	}
	return servers
}

func (r *Resolver) values(written map[string]string) map[string]string {
	values := map[string]string{}
	for name, value := range written {
		values[name] = r.text(value)
	}
	return values
}

func (r *Resolver) text(written string) string {
	return envReference.ReplaceAllStringFunc(written, func(reference string) string {
		if reference == "$${" {
			return "${"
		}
		value := providers.Env{Inherited: r.Environ}.Get(strings.Trim(reference, "${}"))
		if !isPath(value) {
			r.Secrets = append(r.Secrets, value)
		}
		return value
	})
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
