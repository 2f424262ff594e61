// Package devin runs the Devin CLI.
//
// It follows Devin's documentation and public reports, and is tested against a
// fake: the real CLI cannot run without an account.
package devin

import (
	"context"
	"errors"
	"path/filepath"
	"strings"

	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/providers/internal/oneshot"
)

// Provider is the Devin CLI.
type Provider struct{}

// Capabilities implements [providers.Provider]. No mode of Devin's is read-only:
// a skill in any directory it reads can grant it a shell.
func (Provider) Capabilities() providers.Capabilities {
	return providers.Capabilities{
		Name:        "devin",
		Policies:    []providers.Policy{providers.PolicyNative},
		Schema:      providers.SchemaInPrompt,
		StartsAlone: true,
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
func (Provider) Agent(setup providers.Setup) (providers.Agent, error) {
	return &agent{cli: oneshot.Find("devin", setup)}, nil
}

type agent struct {
	cli oneshot.CLI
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
	return installation, err
}

func exportOf(request providers.Request) string { return filepath.Join(request.Scratch, "export.json") }

func (a *agent) Plan(request providers.Request) (providers.Plan, error) {
	plan := a.cli.Plan(request, "-p")
	plan.Arg("--prompt-file", plan.Write(request.Scratch, "prompt.md", request.WithSystemPromptFirst().Prompt),
		"--respect-workspace-trust", "false", "--permission-mode", "auto", "--export", exportOf(request))
	if request.Model.Name != "" {
		plan.Arg("--model", request.Model.Name)
	}
	if a.hasDaemon {
		plan.Arg("--process-model", "in-process")
	}
	return plan, nil
}

func (a *agent) Run(ctx context.Context, request providers.Request, _ func(providers.Event)) (providers.Result, error) {
	plan, err := a.Plan(request)
	if err != nil {
		return providers.Result{}, err
	}
	// Stdout holds the narration as well as the answer.
	output, err := oneshot.Capture(ctx, a.cli.Launcher, plan, request.MaxOutput+providers.DefaultMaxOutput)
	export, unread := oneshot.ReadIfPresent(exportOf(request))
	result, failure := conclude(output, export)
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
