// Package echo is a stand-in agent that starts no process and calls no model.
// It lets a suite be tried at no cost.
package echo

import (
	"context"
	"time"

	"github.com/agentbatch/agentbatch/providers"
)

// Options make the provider stand in for a real one.
type Options struct {
	// Reply, unless nil, replaces the prompt as the answer.
	Reply *providers.Template `option:"reply" help:"A template to answer with, in place of the prompt."`
	Delay time.Duration       `option:"delay" help:"How long to wait before answering."`
}

// Permissive implements [providers.Options].
func (Options) Permissive() []string { return nil }

// Provider answers with the prompt, or as its [Options] say.
type Provider struct{}

// Capabilities implements [providers.Provider]. An agent that does nothing keeps to every setting.
func (Provider) Capabilities() providers.Capabilities {
	return providers.Capabilities{
		Name:     "echo",
		Policies: providers.Policies(),
		Schema:   providers.SchemaNative,
		Options:  Options{},
		MCP:      true, Skills: true, Sessions: true, InProcess: true,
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

func (agent) Open(request providers.Request) providers.Session {
	return session{providers.OptionsOf[Options](request), request.Model.Name}
}

type session struct {
	Options
	model string
}

func (s session) Turn(ctx context.Context, prompt string, emit func(providers.Event)) (providers.Result, error) {
	if s.Delay > 0 {
		select {
		case <-time.After(s.Delay):
		case <-ctx.Done():
			return providers.Result{}, ctx.Err()
		}
	}
	result := providers.Result{Text: prompt, Model: s.model}
	if s.Reply != nil {
		result.Text = string(*s.Reply)
	}
	emit(providers.Event{Kind: providers.EventMessage, Text: result.Text})
	return result, nil
}

func (session) Close() providers.Exit { return providers.Exit{} }
