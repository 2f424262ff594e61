package command

import (
	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/providers/internal/driver"
)

// TUI implements [providers.Interactive].
func (a *agent) TUI(request providers.Request) (providers.TUI, error) {
	if request.SystemPrompt != "" {
		return providers.TUI{}, providers.NotInteractive("command", `"system_prompt"`)
	}
	plan, err := a.Plan(request)
	return driver.TUI(plan), err
}
