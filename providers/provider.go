// Package providers is the vocabulary of one call to a coding agent: a
// [Request] goes in, [Event]s stream out, and a [Result] or an [Error] comes
// back. Each agent CLI has an adapter in a package below this one.
//
// Nothing here retries. A call is one attempt.
package providers

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/agentbatch/agentbatch/schema"
)

// Provider is one kind of agent.
type Provider interface {
	// Capabilities says what the provider is and can do, whether or not it is installed.
	Capabilities() Capabilities
	// ParseModel checks a model as a user writes it, such as "sonnet@high".
	ParseModel(text string) (Model, error)
	// Agent binds the provider to this machine. It may read the user's
	// configuration, and starts no process.
	Agent(Setup) (Agent, error)
}

// Agent is a provider bound to an executable and an environment.
type Agent interface {
	// Probe checks that the agent can work here, at no cost. Call it once,
	// before Run: what it learns goes into later plans.
	Probe(context.Context) (Installation, error)
	// Plan returns what Run would start. It has no side effects.
	Plan(Request) (Plan, error)
	// Run makes one attempt, and is safe for concurrent use. When the error is
	// not nil, the result still says what is known of the attempt and its cost.
	// Use [Call], which adds the request's limits.
	Run(ctx context.Context, request Request, emit func(Event)) (Result, error)
}

// Setup says which executable an agent is and what it runs with.
type Setup struct {
	// Executable is the CLI's path. By default it is looked for.
	Executable string
	// Command is the argv of a provider that runs the user's own program.
	Command  []string
	Env      Env
	Launcher Launcher
}

// Installation is what probing found.
type Installation struct {
	Executable string
	Version    string
	// Secrets are the credentials that the agent holds, and might print.
	Secrets []string
}

// Capabilities describes a provider. Refusals and documentation both come from it.
type Capabilities struct {
	Name string
	// Policies are those it can enforce. The first is its default.
	Policies []Policy
	// Schema is how a JSON Schema reaches it.
	Schema SchemaMode
	// Dialect is the subset of JSON Schema that it takes natively, if only a subset.
	Dialect schema.Dialect
	// Streams says that it reports progress, so that a stall can be told from slow work.
	Streams bool
	// StartsAlone says that its first run must not race others for a login or a database.
	StartsAlone bool
	// NeedsCommand says that it runs Setup.Command, and has no executable of its own.
	NeedsCommand bool
	// InProcess says that it starts no process, and needs no directory.
	InProcess bool
}

// CheckPolicy refuses a policy that the provider cannot enforce.
func (c Capabilities) CheckPolicy(policy Policy) error {
	if slices.Contains(c.Policies, policy) {
		return nil
	}
	supported := make([]string, len(c.Policies))
	for i, p := range c.Policies {
		supported[i] = string(p)
	}
	return fmt.Errorf("%s cannot run under policy %q; it supports: %s", c.Name, policy, strings.Join(supported, ", "))
}

// SchemaMode is how a JSON Schema reaches an agent.
type SchemaMode string

const (
	// SchemaNative uses the agent's own setting for it.
	SchemaNative SchemaMode = "native"
	// SchemaInPrompt asks for it in words, after the prompt.
	SchemaInPrompt SchemaMode = "prompt"
)

// Policy is what an agent may do.
type Policy string

const (
	// PolicyNone allows no tool.
	PolicyNone Policy = "none"
	// PolicyReadOnly allows reading the files in the agent's directory.
	PolicyReadOnly Policy = "read-only"
	// PolicyNative allows whatever the CLI does when given no restrictions of ours.
	PolicyNative Policy = "native"
)

// Policies lists every policy, from the strictest.
func Policies() []Policy { return []Policy{PolicyNone, PolicyReadOnly, PolicyNative} }
