package claude

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"

	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/providers/internal/driver"
)

const loginFile = ".credentials.json"

// accountKeys are the login's part of a file that also holds the user's projects and MCP servers.
var accountKeys = []string{"oauthAccount", "primaryApiKey", "customApiKeyResponses", "userID", "hasCompletedOnboarding"}

func statePath(env providers.Env) string {
	return filepath.Join(cmp.Or(env.Get("CLAUDE_CONFIG_DIR"), env.Home()), ".claude.json")
}

// confinedLogin gives the CLI a directory of its own, since the user's holds all their sessions.
func confinedLogin(env providers.Env) (func(*providers.Plan, string), error) {
	state, err := driver.ReadJSONConfig(statePath(env))
	account := state.Only(accountKeys).String()
	return func(plan *providers.Plan, scratch string) {
		dir := filepath.Join(scratch, "claude")
		plan.Setenv("CLAUDE_CONFIG_DIR", dir)
		plan.Write(dir, ".claude.json", account)
		driver.LinkFile(plan, dir, filepath.Join(configDir(env), loginFile))
	}, err
}

// probeNesting finds out now what the CLI would find out only in each command.
func probeNesting(ctx context.Context, cli driver.CLI) error {
	cli.Path, cli.Confined.Program = "/bin/sh", ""
	output, err := cli.Ask(ctx, "-c", "bwrap --unshare-user --unshare-net --unshare-pid --ro-bind / / true 2>&1; exit 0")
	if err == nil && output.Text != "" {
		err = fmt.Errorf(`the CLI's own sandbox cannot start inside isolation "sandbox" on this machine; use policy "full": %s`, driver.Complaint(output.Text))
	}
	return err
}
