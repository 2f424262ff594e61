// Package acp runs any agent that speaks the Agent Client Protocol on its standard streams.
package acp

import (
	"context"
	"slices"

	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/providers/internal/acpclient"
	"github.com/agentbatch/agentbatch/providers/internal/driver"
)

// Provider is the agent that Setup.Command starts.
type Provider struct{}

// Capabilities implements [providers.Provider]. The protocol lets an agent
// choose what to ask about, so nothing stricter than ask can be enforced. The
// default, read-only, is therefore refused, and the user must choose.
func (Provider) Capabilities() providers.Capabilities {
	return providers.Capabilities{
		Name: "acp", TestedOn: "Gemini's and Qwen's --acp",
		Policies: []providers.Policy{providers.PolicyAsk, providers.PolicyFull, providers.PolicyNative},
		Schema:   providers.SchemaInPrompt,
		Options:  providers.RawOptions{},
		MCP:      true, Sessions: true, Streams: true, StartsAlone: true, NeedsCommand: true,
		CountsTokens: true, Isolating: &providers.Isolating{},
	}
}

// ParseModel implements [providers.Provider]. The text is the agent's to read.
func (Provider) ParseModel(text string) (providers.Model, error) {
	return providers.Model{Name: text}, nil
}

// Agent implements [providers.Provider].
func (Provider) Agent(setup providers.Setup) (providers.Agent, error) {
	cli, args, err := driver.Own(setup)
	return &agent{cli, args}, err
}

type agent struct {
	cli  driver.CLI
	args []string
}

func (a *agent) Probe(ctx context.Context) (providers.Installation, error) { return a.cli.Present(ctx) }

func (a *agent) Plan(request providers.Request) (providers.Plan, error) {
	return a.cli.Plan(request, slices.Concat(a.args, providers.OptionsOf[providers.RawOptions](request).Args)...), nil
}

func (a *agent) Open(request providers.Request) providers.Session {
	return &acpclient.Session{Request: request, Start: driver.Fresh(a.cli.Launcher, a.Plan, request)}
}
