// Package claude runs Claude Code.
package claude

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/agentbatch/agentbatch/internal/rawjson"
	"github.com/agentbatch/agentbatch/internal/spell"
	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/providers/internal/oneshot"
	"github.com/agentbatch/agentbatch/schema"
)

const apiKeyVariable = "ANTHROPIC_API_KEY"

// efforts are checked here because the CLI only warns of an unknown one, and runs with its default.
var efforts = []string{"low", "medium", "high", "xhigh", "max"}

// Provider is Claude Code.
type Provider struct{}

// Capabilities implements [providers.Provider].
func (Provider) Capabilities() providers.Capabilities {
	return providers.Capabilities{
		Name:        "claude",
		Policies:    []providers.Policy{providers.PolicyReadOnly, providers.PolicyNone},
		Schema:      providers.SchemaNative,
		Dialect:     schema.Draft7,
		Streams:     true,
		StartsAlone: true,
	}
}

// ParseModel implements [providers.Provider].
func (Provider) ParseModel(text string) (providers.Model, error) {
	model, err := providers.SplitModel(text)
	if err == nil && model.Effort != "" && !slices.Contains(efforts, model.Effort) {
		err = errors.New(spell.Unknown("effort", model.Effort, efforts))
	}
	return model, err
}

// Agent implements [providers.Provider].
func (Provider) Agent(setup providers.Setup) (providers.Agent, error) {
	user, err := readUserSettings(setup.Env)
	if err != nil {
		return nil, err
	}
	cli := oneshot.Find("claude", setup, ".claude/local")
	cli.Env = cli.Env.With(user.env).
		Without("CLAUDECODE", "CLAUDE_CODE_ENTRYPOINT"). // with these it refuses to run, as a nested session
		With(map[string]string{
			"CLAUDE_CODE_DISABLE_ATTACHMENTS":      "1", // @path would inline files from anywhere
			"CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
			"DISABLE_AUTOUPDATER":                  "1",
		})
	return &agent{cli: cli, settings: user.carried}, nil
}

type agent struct {
	cli      oneshot.CLI
	settings rawjson.Object
}

func (a *agent) Probe(ctx context.Context) (providers.Installation, error) {
	installation, err := a.cli.Identify(ctx)
	if err != nil {
		return installation, err
	}
	// A key in the environment silently beats the saved login, and moves billing off the subscription.
	if a.cli.Env.OnlyInherits(apiKeyVariable) {
		keyless := a.cli
		keyless.Env = keyless.Env.Without(apiKeyVariable)
		if hasSubscription(ctx, keyless) {
			a.cli = keyless
		}
	}
	return installation, nil
}

func hasSubscription(ctx context.Context, cli oneshot.CLI) bool {
	var status struct {
		AuthMethod string `json:"authMethod"`
	}
	output, err := cli.Ask(ctx, "auth", "status")
	return err == nil && json.Unmarshal([]byte(output.Text), &status) == nil &&
		(status.AuthMethod == "claude.ai" || status.AuthMethod == "oauth_token")
}

func (a *agent) Plan(request providers.Request) (providers.Plan, error) {
	tools := "Read,Glob,Grep"
	if request.Policy == providers.PolicyNone {
		tools = ""
	}
	plan := a.cli.Plan(request, "--print", "--input-format=stream-json", "--output-format=stream-json", "--verbose",
		"--include-partial-messages", "--no-session-persistence",
		"--restricted", "--strict-mcp-config", "--permission-mode=dontAsk", "--tools="+tools)
	plan.Command.Interrupt = true // after SIGINT, unlike SIGTERM, it still reports what it spent
	// client_composed keeps a leading /command and any @path as plain text.
	plan.Stdin = `{"type":"user","message":{"role":"user","content":` + rawjson.Quote(request.Prompt) + `},"client_composed":true}` + "\n"

	if len(a.settings) > 0 {
		plan.Arg("--settings=" + plan.Write(request.Scratch, "settings.json", a.settings.String()))
	}
	if request.Model.Name != "" {
		plan.Arg("--model=" + request.Model.Name)
	}
	if request.Model.Effort != "" {
		plan.Arg("--effort=" + request.Model.Effort)
		plan.Command.Env = plan.Command.Env.Without("CLAUDE_CODE_EFFORT_LEVEL") // it would beat the flag
	}
	if request.SystemPrompt != "" {
		flag := "--append-system-prompt-file="
		if request.ReplaceSystemPrompt {
			flag = "--system-prompt-file="
		}
		plan.Arg(flag + plan.Write(request.Scratch, "system-prompt.md", request.SystemPrompt))
	}
	if request.Schema != nil {
		form, err := request.Schema.Adapt(schema.Draft7)
		if err != nil {
			return plan, err
		}
		plan.Arg("--json-schema=" + form.JSON)
	}
	return plan, nil
}

func (a *agent) Run(ctx context.Context, request providers.Request, emit func(providers.Event)) (providers.Result, error) {
	plan, err := a.Plan(request)
	if err != nil {
		return providers.Result{}, err
	}
	return oneshot.Stream(ctx, a.cli.Launcher, plan, request, &decoder{}, emit)
}
