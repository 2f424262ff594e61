// Package builtin lists the providers that come with agentbatch.
package builtin

import (
	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/providers/claude"
	"github.com/agentbatch/agentbatch/providers/codex"
	"github.com/agentbatch/agentbatch/providers/command"
	"github.com/agentbatch/agentbatch/providers/devin"
	"github.com/agentbatch/agentbatch/providers/echo"
	"github.com/agentbatch/agentbatch/providers/opencode"
)

// Providers returns every built-in provider.
func Providers() []providers.Provider {
	return []providers.Provider{
		claude.Provider{},
		codex.Provider{},
		opencode.Provider{},
		devin.Provider{},
		command.Provider{},
		echo.Provider{},
	}
}
