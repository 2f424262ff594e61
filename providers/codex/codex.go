// Package codex runs OpenAI's Codex CLI.
//
// Each attempt gets a CODEX_HOME of its own, with a configuration that we write
// and a link to the user's login. No flag keeps the user's AGENTS.md out, and a
// file also keeps long system prompts and the endpoint's secrets out of argv.
package codex

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"

	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/providers/internal/driver"
	"github.com/agentbatch/agentbatch/schema"
)

const apiKeyVariable = "CODEX_API_KEY"

var variables = regexp.MustCompile(`^(?:OPENAI|CODEX)_`)

// Options are the Codex CLI's own settings.
type Options struct {
	ApprovalPolicy        string           `option:"approval_policy" choices:"on-request never" permissive:"" help:"When Codex asks for approval."`
	SandboxMode           string           `option:"sandbox_mode" choices:"read-only workspace-write danger-full-access" permissive:"" help:"What Codex's sandbox allows."`
	AdditionalDirectories []providers.Path `option:"additional_directories" permissive:"" help:"More directories that it may write to."`
	// Images are attached to the first prompt.
	Images []providers.Path `option:"images" help:"Images to send with the prompt."`
	Args   []string         `option:"args" permissive:"" help:"More arguments, passed as they are."`
}

// Permissive implements [providers.Options].
func (o Options) Permissive() []string { return providers.PermissiveIn(o) }

// Provider is the Codex CLI.
type Provider struct{}

// Capabilities implements [providers.Provider].
func (Provider) Capabilities() providers.Capabilities {
	return providers.Capabilities{
		Name: "codex", TestedOn: "0.177.4",
		Policies: providers.Policies(),
		Schema:   providers.SchemaNative, Dialect: schema.Strict,
		Options: Options{},
		Project: providers.Ambient{Instructions: []string{"AGENTS.md"}, Skills: skillDirs},
		MCP:     true, Skills: true, Sessions: true, ChoosesAuth: true, Streams: true, StartsAlone: true,
		CountsTokens: true, Sharing: &providers.Sharing{}, Variables: variables,
		Isolating: &providers.Isolating{NotInContainer: []providers.Policy{providers.PolicyReadOnly, providers.PolicyPlan, providers.PolicyEdit, providers.PolicyAsk}},
	}
}

// ParseModel implements [providers.Provider].
func (Provider) ParseModel(text string) (providers.Model, error) { return providers.SplitModel(text) }

// Agent implements [providers.Provider].
func (p Provider) Agent(setup providers.Setup) (providers.Agent, error) {
	user, err := readUserHome(setup.Env)
	if err != nil {
		return nil, err
	}
	a := &agent{cli: driver.Find(p, setup), user: user, billing: user.login}
	a.install = a.cli.Path
	a.cli.Confined.AlsoNeeds(user.variables())
	if program := a.cli.Confined.Program; program != "" {
		a.cli.Confined.Program = packageOf(program)
	}
	if catalog := user.config.Catalog; filepath.IsAbs(catalog) {
		a.cli.Confined.Mounts = []providers.Mount{{Path: catalog}}
	}

	// A key in the environment beats the saved login, and moves billing off the subscription.
	useKey, err := driver.UseKey(setup, user.login != providers.BillingNone || user.loginInKeyring(), apiKeyVariable, "OPENAI_API_KEY")
	switch env := setup.Env; {
	case user.endpointHasItsOwnKey() && setup.Auth != providers.AuthLogin:
		a.billing, err = providers.BillingKey, nil
	case useKey: // Codex itself reads only the first
		key := cmp.Or(env.Set[apiKeyVariable], env.Set["OPENAI_API_KEY"], env.Get(apiKeyVariable), env.Get("OPENAI_API_KEY"))
		a.billing, a.cli.Env = providers.BillingKey, env.With(map[string]string{apiKeyVariable: key})
	default:
		a.cli.Env = env.Without(apiKeyVariable)
	}
	return a, err
}

type agent struct {
	cli     driver.CLI
	user    userHome
	billing providers.Billing
	// install must be readable in the sandbox, or every command fails while the run succeeds.
	install string
	// noSandbox is why Codex cannot confine a command here.
	noSandbox error
	driver.Pool
}

func (a *agent) Probe(ctx context.Context) (providers.Installation, error) {
	installation, err := a.cli.Identify(ctx)
	if err != nil {
		return installation, err
	}
	installation.Billing, installation.Secrets = a.billing, a.user.secrets(a.cli.Env)
	installation.User = providers.Ambient{
		Instructions: driver.Under(a.user.dir, "AGENTS.md"),
		Skills:       []string{filepath.Join(a.user.dir, "skills"), filepath.Join(a.cli.Env.Home(), ".agents", "skills")},
	}
	if a.user.loginInKeyring() && a.cli.Env.Get(apiKeyVariable) == "" {
		return installation, errors.New(`the Codex login is in the system keyring, where a private CODEX_HOME cannot reach it; ` +
			`set cli_auth_credentials_store = "file" in config.toml and run "codex login", or set auth: key and ` + apiKeyVariable)
	}
	return installation, a.probeSandbox(ctx)
}

// probeSandbox checks that Codex can confine a command here, and asks from
// inside where the real executable is: the one on PATH is often a wrapper.
func (a *agent) probeSandbox(ctx context.Context) error {
	if runtime.GOOS == "windows" || a.cli.Isolation.Is(providers.Container) {
		return nil
	}
	cli, dir, remove, err := a.cli.Aside()
	if err != nil {
		return err
	}
	defer remove()
	cli.Env = cli.Env.With(map[string]string{"CODEX_HOME": dir})

	output, err := cli.Ask(ctx, "sandbox", "--", "/bin/sh", "-c", `PATH="$PATH:/usr/bin:/bin"; readlink "$(command -v apply_patch)"`)
	if err != nil {
		return err
	}
	if stderr := output.Exit.StderrTail; !output.Exit.Is(0) && (strings.Contains(stderr, "bwrap") || strings.Contains(stderr, "sandbox-exec")) {
		a.noSandbox = fmt.Errorf("the Codex sandbox does not work on this machine, so the agent could read nothing: %s", driver.Complaint(stderr))
	}
	for _, candidate := range []string{strings.TrimSpace(output.Text), a.cli.Path} {
		if executable, err := filepath.EvalSymlinks(candidate); err == nil && filepath.IsAbs(executable) {
			a.install = packageOf(executable)
			if onPath, _ := filepath.EvalSymlinks(a.cli.Path); filepath.Base(onPath) == "codex.js" { // npm's wrapper starts Node only to find it
				a.cli.Path = executable
			}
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

func (a *agent) Plan(request providers.Request) (providers.Plan, error) {
	return a.plan(driver.FirstTurn(request))
}

func (a *agent) Open(request providers.Request) providers.Session {
	if request.SharedProcess {
		return a.share(request)
	} else if usesServer(request) {
		return &serverSession{agent: a, request: request, home: homeOf(request)}
	}
	return driver.OneShot(request, func(ctx context.Context, turn driver.Turn, emit func(providers.Event)) (providers.Result, error) {
		plan, err := a.plan(turn)
		if err != nil {
			return providers.Result{}, err
		}
		files := newRollouts(homeOf(request), request.Policy)
		result, err := driver.RunOnce(ctx, a.cli.Launcher, plan, request, withRollouts{newDecoder(), files}, emit)
		if turn.Resume != "" {
			result.Usage = nil // it is the whole session's
		}
		files.complete(&result, emit)
		return result, err
	})
}
