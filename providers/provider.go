// Package providers is the vocabulary of one call to a coding agent: a
// [Request] goes in, [Event]s stream out, and a [Result] or an [Error] comes
// back. Each agent CLI has an adapter in a package below this one, and
// package builtin opens any of them by name.
//
// Nothing here retries. A call is one attempt.
package providers

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/agentbatch/agentbatch/internal/spell"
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

// Auto names the first CLI that is installed.
const Auto = "auto"

// Choose returns the provider that has a name, or the one that [Auto] stands for.
func Choose(all []Provider, name string, env Env) (Provider, error) {
	var names []string
	for _, provider := range all {
		switch can := provider.Capabilities(); {
		case can.Name == name:
			return provider, nil
		case name != Auto:
			names = append(names, can.Name)
		case can.IsCLI():
			if _, err := can.Locate(Setup{Env: env}); err == nil {
				return provider, nil
			}
			names = append(names, can.Name)
		}
	}
	if name == Auto {
		return nil, fmt.Errorf(`provider "auto" found no agent CLI; install one of: %s`, strings.Join(names, ", "))
	}
	return nil, errors.New(spell.Unknown("provider", name, names))
}

// Agent is a provider bound to an executable and an environment. It is used
// through a [Client], which hands it only requests that fit its capabilities.
type Agent interface {
	// Probe checks that the agent can work here, at no cost. It is called once,
	// first: what it learns goes into later plans.
	Probe(context.Context) (Installation, error)
	// Plan returns what a session's first turn would start. It changes nothing.
	// An error is a request that cannot be served on this machine.
	Plan(Request) (Plan, error)
	// Open begins a conversation. It is safe for concurrent use.
	Open(Request) Session
}

// Session is one conversation.
type Session interface {
	// Turn sends a prompt and waits for the answer. Its result covers this turn
	// alone and, when there is an error, still says what is known and was spent.
	// Every turn of a session is given the same ctx.
	Turn(ctx context.Context, prompt string, emit func(Event)) (Result, error)
	// Close ends whatever still runs, and says how the last process ended.
	Close() Exit
}

// Setup says which executable an agent is and what it runs with.
type Setup struct {
	// Executable is the CLI's path. By default it is looked for.
	Executable string
	// Command is the argv of a provider that runs the user's own program.
	Command  []string
	Auth     Auth
	Env      Env
	Launcher Launcher
	// Isolation, unless nil, is what the agent is probed and called in.
	Isolation *Isolation
}

// Auth chooses between a saved login and an API key.
type Auth string

const (
	// AuthAuto takes a key that Env.Set holds, else the saved login, else a key that is inherited. It is the default.
	AuthAuto Auth = "auto"
	// AuthLogin takes only the saved login.
	AuthLogin Auth = "login"
	// AuthKey takes only a key from the environment.
	AuthKey Auth = "key"
)

// Billing is what pays for an agent's requests. It is empty when that is not known.
type Billing string

// The sources of billing.
const (
	BillingSubscription Billing = "subscription"
	BillingKey          Billing = "api_key"
	// BillingCloud is an account with Bedrock, Vertex AI or the like.
	BillingCloud Billing = "cloud"
	// BillingNone says that there is no login and no key.
	BillingNone Billing = "none"
)

// Installation is what probing found.
type Installation struct {
	Executable string
	Version    string
	Billing    Billing
	// Secrets are the credentials that the agent holds, and might print.
	Secrets []string
	// User is where the user's own instructions and skills are, as absolute paths.
	User Ambient
}

// Ambient names the files that a CLI would load by itself.
type Ambient struct {
	Instructions []string
	// Skills are directories that hold one directory for each skill.
	Skills []string
}
