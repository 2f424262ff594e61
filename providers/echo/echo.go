// Package echo is a stand-in agent that starts no process and calls no model.
// It lets a suite be tried at no cost.
package echo

import (
	"context"
	"slices"
	"time"

	"github.com/agentbatch/agentbatch/providers"
)

// Provider answers with the prompt, or as [providers.EchoOptions] say.
type Provider struct{}

// Capabilities implements [providers.Provider]. An agent that does nothing keeps to every policy.
func (Provider) Capabilities() providers.Capabilities {
	others := slices.DeleteFunc(providers.Policies(), func(p providers.Policy) bool { return p == providers.PolicyReadOnly })
	return providers.Capabilities{
		Name:      "echo",
		Policies:  append([]providers.Policy{providers.PolicyReadOnly}, others...),
		Schema:    providers.SchemaNative,
		InProcess: true,
	}
}

// ParseModel implements [providers.Provider].
func (Provider) ParseModel(text string) (providers.Model, error) {
	return providers.Model{Name: text}, nil
}

// Agent implements [providers.Provider].
func (Provider) Agent(providers.Setup) (providers.Agent, error) { return agent{}, nil }

type agent struct{}

func (agent) Probe(context.Context) (providers.Installation, error) {
	return providers.Installation{}, nil
}

func (agent) Plan(providers.Request) (providers.Plan, error) { return providers.Plan{}, nil }

func (agent) Run(ctx context.Context, request providers.Request, _ func(providers.Event)) (providers.Result, error) {
	options := request.Options.Echo
	if options.Delay > 0 {
		select {
		case <-time.After(options.Delay):
		case <-ctx.Done():
			return providers.Result{}, ctx.Err()
		}
	}
	result := providers.Result{Text: request.Prompt, Model: request.Model.Name}
	if options.Reply != nil {
		result.Text = *options.Reply
	}
	return result, nil
}
