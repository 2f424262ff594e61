// Package command runs the user's own program as an agent: it reads the prompt
// on stdin and prints its answer.
package command

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"path/filepath"

	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/providers/internal/driver"
)

// exitRateLimited is EX_TEMPFAIL of sysexits.h.
const exitRateLimited = 75

// Provider is any program.
type Provider struct{}

// Capabilities implements [providers.Provider].
func (Provider) Capabilities() providers.Capabilities {
	return providers.Capabilities{
		Name:          "command",
		Policies:      []providers.Policy{providers.PolicyFull, providers.PolicyNative},
		DefaultPolicy: providers.PolicyNative,
		Schema:        providers.SchemaNative,
		NeedsCommand:  true,
		Isolating:     &providers.Isolating{Policies: []providers.Policy{providers.PolicyWorkspaceWrite}},
	}
}

// ParseModel implements [providers.Provider]. The text is the program's to read.
func (Provider) ParseModel(text string) (providers.Model, error) {
	return providers.Model{Name: text}, nil
}

// Agent implements [providers.Provider].
func (Provider) Agent(setup providers.Setup) (providers.Agent, error) {
	setup.Env = setup.Env.Without("AGENTBATCH_SCHEMA_FILE") // of a run that started this one
	cli, args, err := driver.Own(setup)
	return &agent{cli, append([]string{cli.Path}, args...)}, err
}

type agent struct {
	driver.CLI
	argv []string
}

func (a *agent) Probe(ctx context.Context) (providers.Installation, error) { return a.Present(ctx) }

func (a *agent) Plan(request providers.Request) (providers.Plan, error) {
	plan := providers.Plan{Stdin: request.WithSystemPromptFirst().Prompt, Files: []providers.File{{Path: request.Scratch}}}
	env := map[string]string{
		"PWD":                  request.Dir,
		"TMPDIR":               request.Scratch,
		"AGENTBATCH_TRIAL":     request.ID,
		"AGENTBATCH_MODEL":     request.Model.String(),
		"AGENTBATCH_SUITE_DIR": request.SuiteDir,
	}
	if request.Schema != nil {
		text := request.Schema.String()
		path := filepath.Join(cmp.Or(request.Shared, request.Scratch), fmt.Sprintf("schema-%.8x.json", sha256.Sum256([]byte(text))))
		env["AGENTBATCH_SCHEMA_FILE"], plan.Files = path, append(plan.Files, providers.File{Path: path, Content: text, Shared: true})
	}
	plan.Command = providers.Command{Argv: a.argv, Dir: request.Dir, Env: a.Env.With(env)}
	a.Isolate(&plan, request)
	return plan, nil
}

func (a *agent) Open(request providers.Request) providers.Session {
	return driver.OneShot(request, a.run)
}

func (a *agent) run(ctx context.Context, turn driver.Turn, emit func(providers.Event)) (providers.Result, error) {
	request := turn.Request
	plan, err := a.Plan(request)
	if err != nil {
		return providers.Result{}, err
	}
	output, err := driver.Capture(ctx, a.Launcher, plan, request.MaxOutput)
	result := providers.Result{Exit: output.Exit}
	switch {
	case err != nil:
		return result, err
	case output.Overflowed:
		return result, providers.OutputLimit(request)
	case output.Exit.Is(exitRateLimited):
		return result, driver.ExitError(providers.KindRateLimit, output.Exit)
	case !output.Exit.Is(0):
		return result, driver.ExitError(providers.KindExit, output.Exit)
	}
	result.Text, result.Model = output.Text, request.Model.Name
	emit(providers.Event{Kind: providers.EventMessage, Text: result.Text})
	return result, nil
}
