package providers

import (
	"cmp"
	"fmt"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/agentbatch/agentbatch/schema"
)

// Capabilities describes a provider. Refusals, "agentbatch doctor" and the documentation all come from it.
type Capabilities struct {
	Name string
	// TestedOn is the release of the real CLI that the tests run. It is empty where they run a fake.
	TestedOn string

	// HomeDirs are where its own installer puts it, under the home directory.
	HomeDirs []string

	// Policies are those it can enforce. DefaultPolicy is read-only unless set.
	Policies      []Policy
	DefaultPolicy Policy
	// Schema is how a JSON Schema reaches it.
	Schema SchemaMode
	// Dialect is the subset of JSON Schema that it takes natively, if only a subset.
	Dialect schema.Dialect
	// Options is the zero value of its options, if it has any.
	Options Options

	// MCP says that it can be given MCP servers, and Skills that it can be given skills.
	MCP, Skills bool
	// Project is what it would load from its directory, as relative paths. With none, it cannot inherit.
	Project Ambient
	// Sessions says that it takes more than one turn, and can keep a session and continue one.
	Sessions bool
	// ChoosesAuth says that it can be held to a login or to a key.
	ChoosesAuth bool
	// Streams says that it reports its progress and its tool calls.
	Streams bool
	// CountsTokens says that it reports its usage, and ReportsCost what that costs.
	CountsTokens, ReportsCost bool
	// Sharing is nil if it needs a process for each call.
	Sharing *Sharing
	// Isolating is nil if its commands cannot be isolated.
	Isolating *Isolating
	// Variables matches those of the caller's that may lead to its model. In a container or on a worker, it gets no others unasked.
	Variables *regexp.Regexp
	// QuotaByModel says that a limit on one model leaves the others free.
	QuotaByModel bool
	// StartsAlone says that its first run must not race others for a login or a database.
	StartsAlone bool
	// NeedsCommand says that it runs Setup.Command, and has no executable of its own.
	NeedsCommand bool
	// InProcess says that it starts no process, and needs no directory.
	InProcess bool
}

// IsCLI reports whether the provider is a program that can be looked for on this machine.
func (c Capabilities) IsCLI() bool { return !c.NeedsCommand && !c.InProcess }

// ShowsTools reports whether its tool calls are known. One that is in process makes none.
func (c Capabilities) ShowsTools() bool { return c.Streams || c.InProcess }

// Inherits reports whether it can be given the project's and the user's instructions.
func (c Capabilities) Inherits() bool { return len(c.Project.Instructions) > 0 || c.InProcess }

// Locate looks for the CLI on the child's PATH, and then where installers usually put it.
func (c Capabilities) Locate(setup Setup) (string, error) {
	if setup.Executable != "" {
		return setup.Env.LookPath(setup.Executable)
	}
	var usual []string
	if home := setup.Env.Home(); home != "" {
		for _, dir := range slices.Concat(c.HomeDirs, []string{".local/bin", ".npm-global/bin", ".bun/bin"}) {
			usual = append(usual, filepath.Join(home, dir))
		}
		usual = append(usual, "/opt/homebrew/bin", "/usr/local/bin")
	}
	return setup.Env.LookPath(c.Name, usual...)
}

// SchemaMode is how a JSON Schema reaches an agent.
type SchemaMode string

const (
	// SchemaNative uses the agent's own setting for it.
	SchemaNative SchemaMode = "native"
	// SchemaInPrompt asks for it in words, after the prompt.
	SchemaInPrompt SchemaMode = "prompt"
)

// PolicyOr returns policy, or the provider's default if it is empty.
func (c Capabilities) PolicyOr(policy Policy) Policy {
	return cmp.Or(policy, c.DefaultPolicy, PolicyReadOnly)
}

// PolicyNames lists the policies that it can enforce.
func (c Capabilities) PolicyNames() string {
	names := make([]string, len(c.Policies))
	for i, policy := range c.Policies {
		names[i] = string(policy)
	}
	return strings.Join(names, ", ")
}

// Refusal is a setting that a provider cannot honour.
type Refusal struct {
	// Setting is its key in a job file.
	Setting string
	Reason  string
}

// serverName is what every CLI can make part of a tool's name.
var serverName = regexp.MustCompile(`^[A-Za-z0-9][\w-]{0,31}$`)

// Refusals lists what the provider cannot honour in a request, on any machine.
func (c Capabilities) Refusals(r Request) []Refusal {
	var all []Refusal
	refuse := func(when bool, setting, format string, args ...any) {
		if when {
			all = append(all, Refusal{setting, fmt.Sprintf(format, args...)})
		}
	}
	lacks := func(asked, able bool, setting string) {
		refuse(asked && !able, setting, "%s cannot take %q", c.Name, setting)
	}

	policy := c.PolicyOr(r.Policy)
	if reason := c.whyNotUnder(policy, r.Isolation); reason != "" {
		refuse(true, "policy", "%s", reason)
	}
	if reason := c.whyNotIsolated(r); reason != "" {
		refuse(true, "isolation", "%s cannot run with this isolation: %s", c.Name, reason)
	}
	lacks(len(r.MCPServers) > 0, c.MCP, "mcp_servers")
	lacks(len(r.Skills) > 0, c.Skills, "skills")
	lacks(r.InheritProject || r.InheritUser, c.Inherits(), "inherit")
	lacks(len(r.Followups) > 0, c.Sessions, "followups")
	lacks(r.Repair > 0, c.Sessions, "repair")
	lacks(r.PersistSession, c.Sessions, "persist_session")
	lacks(r.Session != "", c.Sessions, "session")
	lacks(r.MaxToolFailures > 0, c.ShowsTools(), "max_tool_failures")

	refuse(len(r.MCPServers) > 0 && policy == PolicyNone, "mcp_servers", `policy "none" allows no MCP server; use "mcp-only"`)
	for name := range r.MCPServers {
		refuse(!serverName.MatchString(name), "mcp_servers."+name, "the name of an MCP server is up to 32 letters, digits, - and _, and not %q", name)
	}
	refuse(len(r.Skills) > 0 && !policy.ReadsFiles(), "skills", "skills are files, which policy %q does not let the agent read", policy)
	refuse(r.Repair > 0 && r.Schema == nil, "repair", `"repair" needs a schema`)
	if reason := c.WhyNotShared(r); r.SharedProcess && reason != "" {
		refuse(true, "process", `%s cannot run with process "shared": %s`, c.Name, reason)
	}
	if r.Options == nil {
		return all
	}
	if reflect.TypeOf(r.Options) != reflect.TypeOf(c.Options) {
		refuse(true, "options", "%s does not take options of type %T", c.Name, r.Options)
		return all
	}
	for _, name := range r.Options.Permissive() {
		refuse(!policy.Unrestricted(), "options."+c.Name+"."+name, `option %q can change what the agent may do, so it needs policy "native" or "full"`, name)
	}
	return all
}
