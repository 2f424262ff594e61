// Package opencode runs OpenCode, major version 2.
package opencode

import (
	"context"
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/agentbatch/agentbatch/internal/rawjson"
	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/providers/internal/oneshot"
)

const (
	agentName    = "agentbatch"
	majorVersion = "2"
)

// plugin enforces the policy. OpenCode's own rules let an agent follow a
// symbolic link out of its directory, and read all of the repository around it.
//
//go:embed plugin.js
var plugin string

// Provider is OpenCode.
type Provider struct{}

// Capabilities implements [providers.Provider].
func (Provider) Capabilities() providers.Capabilities {
	return providers.Capabilities{
		Name:        "opencode",
		Policies:    []providers.Policy{providers.PolicyReadOnly, providers.PolicyNone},
		Schema:      providers.SchemaInPrompt,
		Streams:     true,
		StartsAlone: true,
	}
}

// ParseModel implements [providers.Provider]. The effort is OpenCode's variant.
func (Provider) ParseModel(text string) (providers.Model, error) {
	name, variant, hasVariant := strings.Cut(text, "#")
	model, err := providers.SplitModel(name)
	if hasVariant {
		model = providers.Model{Name: name, Effort: variant}
	}
	if vendor, id, _ := strings.Cut(model.Name, "/"); text != "" && (vendor == "" || id == "") {
		return model, fmt.Errorf("%q is not an OpenCode model; write PROVIDER/MODEL or PROVIDER/MODEL#VARIANT", text)
	}
	return model, err
}

// Agent implements [providers.Provider].
func (Provider) Agent(setup providers.Setup) (providers.Agent, error) {
	user, err := readUserConfig(setup.Env)
	if err != nil {
		return nil, err
	}
	cli := oneshot.Find("opencode", setup, ".opencode/bin")
	cli.Env = cli.Env.Without("OPENCODE_CONFIG", "OPENCODE_CONFIG_CONTENT").With(map[string]string{
		"OPENCODE_DISABLE_PROJECT_CONFIG": "1",
		"OPENCODE_DISABLE_CLAUDE_CODE":    "1",
		"OPENCODE_DISABLE_AUTOUPDATE":     "1",
		"OPENCODE_DISABLE_FILEWATCHER":    "1",
	})
	return &agent{cli: cli, user: user}, nil
}

type agent struct {
	cli  oneshot.CLI
	user userConfig
}

func (a *agent) Probe(ctx context.Context) (providers.Installation, error) {
	installation, err := a.cli.Identify(ctx)
	if err != nil {
		return installation, err
	}
	if major, _, _ := strings.Cut(installation.Version, "."); major != majorVersion {
		return installation, fmt.Errorf("%s is OpenCode version %q, and only major version %s is supported; install it with: npm install -g @opencode/cli",
			a.cli.Path, installation.Version, majorVersion)
	}
	installation.Secrets = a.user.secrets(a.cli.Env)
	return installation, nil
}

func modelFileOf(request providers.Request) string { return filepath.Join(request.Scratch, "model") }

func (a *agent) Plan(request providers.Request) (providers.Plan, error) {
	// Without a title, it asks the model for one.
	plan := a.cli.Plan(request, "run", "--standalone", "--format=json", "--title=agentbatch", "--agent="+agentName)
	plan.Stdin = request.Prompt

	// The default model is named too, because one that is out of reach would silently give way to another.
	model := a.user.model
	if request.Model.Name != "" {
		model = strings.TrimSuffix(request.Model.Name+"#"+request.Model.Effort, "#")
	} else if model == "" {
		plan.Setenv("OPENCODE_DISABLE_FREE_MODELS", "1") // a missing login must not send prompts to a hosted model
	}
	if model != "" {
		plan.Arg("--model=" + model)
	}

	job := rawjson.Object{
		{Key: "agent", Value: rawjson.Quote(agentName)},
		{Key: "directory", Value: rawjson.Quote(request.Dir)},
		{Key: "modelFile", Value: rawjson.Quote(modelFileOf(request))},
		{Key: "tools", Value: rawjson.Strings("read", "glob", "grep")},
	}
	if request.Policy == providers.PolicyNone {
		job.Set("tools", rawjson.Strings())
	}
	config := a.user.carried.Merge(rawjson.ParseObject(ownConfig))
	if request.ReplaceSystemPrompt && request.SystemPrompt != "" {
		job.Set("system", rawjson.Quote(request.SystemPrompt))
	} else if request.SystemPrompt != "" {
		config.Set("instructions", rawjson.Strings(plan.Write(request.Scratch, "system-prompt.md", request.SystemPrompt)))
	}

	dir := filepath.Join(request.Scratch, "opencode")
	plan.Setenv("OPENCODE_CONFIG_DIR", dir)
	plan.Write(dir, "opencode.json", config.String())
	plan.Write(dir, "job.json", job.String())
	plan.Write(dir, filepath.Join("plugins", "agentbatch.js"), plugin)
	return plan, nil
}

// ownConfig turns compaction off, which would send the model a summary in place of a long prompt.
const ownConfig = `{"compaction":{"auto":false},"snapshots":false,"share":"disabled","lsp":false,"formatter":false}`

func (a *agent) Run(ctx context.Context, request providers.Request, emit func(providers.Event)) (providers.Result, error) {
	plan, err := a.Plan(request)
	if err != nil {
		return providers.Result{}, err
	}
	result, err := oneshot.Stream(ctx, a.cli.Launcher, plan, request, &decoder{}, emit)
	if model, unread := os.ReadFile(modelFileOf(request)); unread == nil && (err == nil || result.Usage != nil) {
		result.Model = string(model)
	}
	return result, err
}
