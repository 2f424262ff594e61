// Package builtin lists the providers that come with agentbatch, and opens one by name.
package builtin

import (
	"context"
	"os"

	"github.com/agentbatch/agentbatch/internal/isolation"
	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/providers/acp"
	"github.com/agentbatch/agentbatch/providers/agent"
	"github.com/agentbatch/agentbatch/providers/claude"
	"github.com/agentbatch/agentbatch/providers/codex"
	"github.com/agentbatch/agentbatch/providers/command"
	"github.com/agentbatch/agentbatch/providers/devin"
	"github.com/agentbatch/agentbatch/providers/echo"
	"github.com/agentbatch/agentbatch/providers/gemini"
	"github.com/agentbatch/agentbatch/providers/opencode"
	"github.com/agentbatch/agentbatch/providers/qwen"
)

// Providers returns every built-in provider, in the order that [providers.Auto] tries them.
func Providers() []providers.Provider {
	return []providers.Provider{
		claude.Provider{},
		codex.Provider{},
		opencode.Provider{},
		gemini.Provider{},
		qwen.Provider{},
		devin.Provider{},
		agent.Provider{},
		acp.Provider{},
		command.Provider{},
		echo.Provider{},
	}
}

// Open returns a client for the named provider, or for [providers.Auto], once
// it has been probed. With a zero setup, the CLI is looked for, and runs on
// this machine in this process's environment.
func Open(ctx context.Context, name string, setup providers.Setup) (*providers.Client, error) {
	if setup.Env.Inherited == nil {
		setup.Env.Inherited = os.Environ()
	}
	if setup.Launcher == nil {
		setup.Launcher = isolation.Launcher{}
	}
	provider, err := providers.Choose(Providers(), name, setup.Env)
	if err != nil {
		return nil, err
	}
	client, err := providers.NewClient(provider, setup)
	if err != nil {
		return nil, err
	}
	return client, client.Probe(ctx)
}
