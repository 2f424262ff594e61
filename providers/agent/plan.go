package agent

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agentbatch/agentbatch/internal/rawjson"
	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/providers/internal/driver"
)

const (
	configVariable = "LINK_ASSISTANT_AGENT_CONFIG"
	allTools       = "bash edit write multiedit patch read glob grep list task webfetch websearch codesearch batch todowrite todoread"
)

var toolsByPolicy = map[providers.Policy]string{
	providers.PolicyWeb:            "webfetch websearch",
	providers.PolicyWorkspaceWrite: "bash edit write multiedit patch read glob grep list",
	providers.PolicyAsk:            "bash edit write webfetch", // the ones that it asks about
}

func (a *agent) plan(turn driver.Turn) (providers.Plan, error) {
	request := turn.Request
	// It would retry a rate limit for a week, and ask the model for a summary.
	plan := a.cli.Plan(request, "--compact-json", "--retry-timeout=180", "--no-summarize-session")
	if request.Policy == providers.PolicyAsk {
		plan.Arg("--permission-mode=ask", "--input-format=stream-json")
		plan.Stdin = `{"type":"user","message":` + rawjson.Quote(request.Prompt) + "}\n"
	} else {
		plan.Arg("--no-always-accept-stdin")
		plan.Stdin = `{"message":` + rawjson.Quote(request.Prompt) + "}\n"
	}
	if !request.Policy.Unrestricted() {
		if err := confine(&plan, request); err != nil {
			return plan, err
		}
	}

	config := slices.Clone(a.carried)
	config.Set("mcp", driver.Servers(request, `{"type":"remote","url":URL}`))
	plan.Setenv(configVariable, plan.Write(request.Scratch, "opencode.json", config.String()))
	if request.SystemPrompt != "" {
		flag := "--append-system-message-file="
		if request.ReplaceSystemPrompt {
			flag = "--system-message-file="
		}
		plan.Arg(flag + plan.Write(request.Scratch, "system-prompt.md", request.SystemPrompt))
	}
	if model := cmp.Or(request.Model.Name, a.carried.Get("model").Str); model != "" {
		plan.Arg("--model=" + model)
	}
	if turn.Resume != "" {
		plan.Arg("--resume="+turn.Resume, "--no-fork")
	}
	plan.Arg(providers.OptionsOf[providers.RawOptions](request).Args...)
	return plan, nil
}

func confine(plan *providers.Plan, request providers.Request) error {
	if found := driver.Upward(request.Dir, "opencode.json", "opencode.jsonc", ".link-assistant-agent"); len(found) > 0 {
		return fmt.Errorf(`the CLI would load %s, and has no switch against it; use another directory, or policy "native"`, found[0])
	}
	if files, _ := os.ReadDir(request.Dir); len(files) > 0 && request.Policy == providers.PolicyReadOnly {
		return errors.New(`the CLI cannot keep reads to a directory, so "read-only" holds only in an empty one; use policy "ask" or "native"`)
	}
	if len(request.MCPServers) > 0 && request.Policy == providers.PolicyAsk {
		return errors.New(`the CLI does not ask before it calls an MCP tool, so it cannot take "mcp_servers" under policy "ask"`)
	}
	kept := strings.Fields(toolsByPolicy[request.Policy])
	plan.Arg("--disable-tools=" + strings.Join(slices.DeleteFunc(strings.Fields(allTools), func(tool string) bool { return slices.Contains(kept, tool) }), ","))
	plan.Setenv("XDG_CONFIG_HOME", filepath.Join(request.Scratch, "config")) // the only way to keep the user's own configuration out
	return nil
}
