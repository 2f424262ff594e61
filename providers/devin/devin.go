// Package devin runs the Devin CLI.
//
// It follows Devin's documentation and public reports, and is tested against a
// fake: the real CLI cannot run without an account.
package devin

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/providers/internal/driver"
)

var variables = regexp.MustCompile(`^(?:DEVIN|WINDSURF)_`)

// Provider is the Devin CLI.
type Provider struct{}

// Capabilities implements [providers.Provider]. No mode of Devin's is read-only:
// a skill in any directory it reads can grant it a shell.
func (Provider) Capabilities() providers.Capabilities {
	return providers.Capabilities{
		Name:     "devin",
		Policies: []providers.Policy{providers.PolicyFull, providers.PolicyNative}, DefaultPolicy: providers.PolicyNative,
		Schema:   providers.SchemaInPrompt,
		Options:  providers.RawOptions{},
		Sessions: true, StartsAlone: true,
		CountsTokens: true, Isolating: &providers.Isolating{}, Variables: variables,
	}
}

// ParseModel implements [providers.Provider].
func (Provider) ParseModel(text string) (providers.Model, error) {
	model, err := providers.SplitModel(text)
	if err == nil && model.Effort != "" {
		err = errors.New("in Devin the effort is part of the model's name, as in swe-2-flash-medium")
	}
	return model, err
}

// Agent implements [providers.Provider].
func (p Provider) Agent(setup providers.Setup) (providers.Agent, error) {
	cli := driver.Find(p, setup)
	cli.Confined.Login = func(plan *providers.Plan, scratch string) {
		driver.LinkData(plan, scratch, setup.Env, "devin", "credentials.toml")
		plan.Setenv("XDG_CONFIG_HOME", filepath.Join(scratch, "config"))
		plan.Write(scratch, "config/devin/config.json", `{"shell":{"setup_complete":true}}`) // or it would wait for a person
	}
	return &agent{cli: cli}, nil
}

type agent struct {
	cli driver.CLI
	// hasDaemon says that this release can run a turn in a shared daemon, which a timeout would not stop.
	hasDaemon bool
}

func (a *agent) Probe(ctx context.Context) (providers.Installation, error) {
	installation, err := a.cli.Identify(ctx)
	if err != nil {
		return installation, err
	}
	help, err := a.cli.Ask(ctx, "--help")
	a.hasDaemon = strings.Contains(help.Text, "--process-model")
	if login, _ := a.cli.Ask(ctx, "auth", "status"); strings.HasPrefix(login.Text, "Logged in") {
		installation.Billing = providers.BillingSubscription
	} else if strings.HasPrefix(login.Text, "Not logged in") {
		installation.Billing = providers.BillingNone
	}
	return installation, err
}

func exportOf(request providers.Request) string { return filepath.Join(request.Scratch, "export.json") }

func (a *agent) Plan(request providers.Request) (providers.Plan, error) {
	return a.plan(driver.FirstTurn(request)), nil
}

func (a *agent) plan(turn driver.Turn) providers.Plan {
	request, mode := turn.Request, "auto"
	if request.Policy == providers.PolicyFull {
		mode = "dangerous"
	}
	plan := a.cli.Plan(request, "-p")
	plan.Arg("--prompt-file", plan.Write(request.Scratch, "prompt.md", turn.PromptWithSystem()),
		"--respect-workspace-trust", "false", "--permission-mode", mode, "--export", exportOf(request))
	if request.Model.Name != "" {
		plan.Arg("--model", request.Model.Name)
	}
	if turn.Resume != "" {
		plan.Arg("--resume=" + turn.Resume)
	}
	if a.hasDaemon {
		plan.Arg("--process-model", "in-process")
	}
	plan.Arg(providers.OptionsOf[providers.RawOptions](request).Args...)
	return plan
}

func (a *agent) Open(request providers.Request) providers.Session {
	return driver.OneShot(request, a.run)
}

func (a *agent) run(ctx context.Context, turn driver.Turn, emit func(providers.Event)) (providers.Result, error) {
	request, plan := turn.Request, a.plan(turn)
	_ = os.Remove(exportOf(request)) // the last turn's
	// Stdout holds the narration as well as the answer.
	output, err := driver.Capture(ctx, a.cli.Launcher, plan, request.MaxOutput+providers.DefaultMaxOutput)
	export, unread := driver.ReadIfPresent(exportOf(request))
	result, failure := conclude(output, export, emit)
	switch {
	case err != nil || unread != nil:
		return result, errors.Join(err, unread)
	case output.Overflowed:
		return result, providers.OutputLimit(request)
	case failure != nil:
		return result, failure
	}
	return result, nil
}
