// Package codex runs OpenAI's Codex CLI.
//
// Each attempt gets a CODEX_HOME of its own, with a configuration that we write
// and a link to the user's login. No flag keeps the user's AGENTS.md out, and a
// file also keeps long system prompts and the endpoint's secrets out of argv.
package codex

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/providers/internal/oneshot"
	"github.com/agentbatch/agentbatch/schema"
)

const apiKeyVariable = "CODEX_API_KEY"

// Provider is the Codex CLI.
type Provider struct{}

// Capabilities implements [providers.Provider].
func (Provider) Capabilities() providers.Capabilities {
	return providers.Capabilities{
		Name:        "codex",
		Policies:    []providers.Policy{providers.PolicyReadOnly, providers.PolicyNone},
		Schema:      providers.SchemaNative,
		Dialect:     schema.Strict,
		Streams:     true,
		StartsAlone: true,
	}
}

// ParseModel implements [providers.Provider].
func (Provider) ParseModel(text string) (providers.Model, error) { return providers.SplitModel(text) }

// Agent implements [providers.Provider].
func (Provider) Agent(setup providers.Setup) (providers.Agent, error) {
	user, err := readUserHome(setup.Env)
	if err != nil {
		return nil, err
	}
	cli := oneshot.Find("codex", setup)
	// A key in the environment beats the saved login, and moves billing off the subscription.
	if user.hasLogin && cli.Env.OnlyInherits(apiKeyVariable) {
		cli.Env = cli.Env.Without(apiKeyVariable)
	}
	return &agent{cli: cli, user: user, install: cli.Path}, nil
}

type agent struct {
	cli  oneshot.CLI
	user userHome
	// install must be readable in the sandbox, or every command fails while the run succeeds.
	install string
}

func (a *agent) Probe(ctx context.Context) (providers.Installation, error) {
	installation, err := a.cli.Identify(ctx)
	if err != nil {
		return installation, err
	}
	installation.Secrets = a.user.secrets(a.cli.Env)
	if a.user.loginInKeyring() && a.cli.Env.Get(apiKeyVariable) == "" {
		return installation, errors.New(`the Codex login is in the system keyring, where a private CODEX_HOME cannot reach it; ` +
			`set cli_auth_credentials_store = "file" in config.toml and run "codex login", or set ` + apiKeyVariable)
	}
	return installation, a.probeSandbox(ctx)
}

// probeSandbox checks that Codex can confine a command here, and asks from
// inside where the real executable is: the one on PATH is often a wrapper.
func (a *agent) probeSandbox(ctx context.Context) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	scratch, err := os.MkdirTemp("", "agentbatch-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	home, temp := filepath.Join(scratch, "home"), filepath.Join(scratch, "tmp")
	if err := errors.Join(os.Mkdir(home, 0o700), os.Mkdir(temp, 0o700)); err != nil {
		return err
	}
	cli := a.cli
	cli.Env = cli.Env.With(map[string]string{"CODEX_HOME": home, "TMPDIR": temp})

	output, err := cli.Ask(ctx, "sandbox", "--", "/bin/sh", "-c", `PATH="$PATH:/usr/bin:/bin"; readlink "$(command -v apply_patch)"`)
	if err != nil {
		return err
	}
	if stderr := output.Exit.StderrTail; !output.Exit.Is(0) && (strings.Contains(stderr, "bwrap") || strings.Contains(stderr, "sandbox-exec")) {
		return fmt.Errorf("the Codex sandbox does not work on this machine, so the agent could read nothing: %s", oneshot.Complaint(stderr))
	}
	for _, candidate := range []string{strings.TrimSpace(output.Text), a.cli.Path} {
		if executable, err := filepath.EvalSymlinks(candidate); err == nil && filepath.IsAbs(executable) {
			a.install = packageOf(executable)
			break
		}
	}
	return nil
}

// packageOf widens an executable to its package, which also holds rg.
func packageOf(executable string) string {
	root := filepath.Dir(filepath.Dir(executable))
	if _, err := os.Stat(filepath.Join(root, "codex-package.json")); err == nil {
		return root
	}
	return executable
}

func homeOf(request providers.Request) string { return filepath.Join(request.Scratch, "codex") }

func (a *agent) Plan(request providers.Request) (providers.Plan, error) {
	home := homeOf(request)
	plan := a.cli.Plan(request, "exec", "--json", "--skip-git-repo-check")
	plan.Arg(a.policyArgs(request)...)
	plan.Stdin = request.Prompt
	plan.Setenv("CODEX_HOME", home)
	// Linked, never copied: a refreshed token replaces the one before it.
	for _, path := range a.user.loginFiles {
		plan.Files = append(plan.Files, providers.File{Path: filepath.Join(home, filepath.Base(path)), LinkTo: path})
	}

	config, err := a.config(request)
	if err != nil {
		return plan, err
	}
	plan.Write(home, "config.toml", config)
	if request.Model.Name != "" {
		plan.Arg("--model=" + request.Model.Name)
	}
	if request.Model.Effort != "" {
		plan.Arg("-c", "model_reasoning_effort="+quote(request.Model.Effort))
	}
	if request.Schema != nil {
		form, err := request.Schema.Adapt(schema.Strict)
		if err != nil {
			return plan, err
		}
		plan.Arg("--output-schema=" + plan.Write(request.Scratch, "schema.json", form.JSON))
	}
	plan.Arg("-")
	return plan, nil
}

func (a *agent) Run(ctx context.Context, request providers.Request, emit func(providers.Event)) (providers.Result, error) {
	plan, err := a.Plan(request)
	if err != nil {
		return providers.Result{}, err
	}
	result, err := oneshot.Stream(ctx, a.cli.Launcher, plan, request, newDecoder(), emit)
	completeFromRollout(&result, homeOf(request))
	return result, err
}
