// Package opencode runs OpenCode, major version 2.
package opencode

import (
	"context"
	"crypto/rand"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/providers/internal/driver"
	"github.com/agentbatch/agentbatch/providers/internal/steps"
)

const majorVersion = "2"

// Provider is OpenCode.
type Provider struct{}

// Capabilities implements [providers.Provider].
func (Provider) Capabilities() providers.Capabilities {
	return providers.Capabilities{
		Name: "opencode", TestedOn: "2.2.5", HomeDirs: []string{".opencode/bin"},
		Policies: providers.Policies(providers.PolicyWorkspaceWrite, providers.PolicyAsk),
		Schema:   providers.SchemaInPrompt,
		Options:  providers.RawOptions{},
		Project:  providers.Ambient{Instructions: []string{"AGENTS.md"}, Skills: []string{".opencode/skills", ".agents/skills"}},
		MCP:      true, Skills: true, Sessions: true, Streams: true, StartsAlone: true,
		CountsTokens: true, ReportsCost: true, Sharing: &providers.Sharing{ByDirectory: true}, Variables: variables,
		Isolating: &providers.Isolating{Policies: []providers.Policy{providers.PolicyWorkspaceWrite}},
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
func (p Provider) Agent(setup providers.Setup) (providers.Agent, error) {
	user, err := readUserConfig(setup.Env)
	if err != nil {
		return nil, err
	}
	cli := driver.Find(p, setup)
	cli.Env = cli.Env.Without("OPENCODE_CONFIG", "OPENCODE_CONFIG_CONTENT").With(map[string]string{
		"OPENCODE_DISABLE_PROJECT_CONFIG": "1",
		"OPENCODE_DISABLE_CLAUDE_CODE":    "1",
		"OPENCODE_DISABLE_AUTOUPDATE":     "1",
		"OPENCODE_DISABLE_FILEWATCHER":    "1",
	})
	cli.Confined.AlsoNeeds(user.variables())
	cli.Confined.Mounts = user.files(setup.Env)
	return &agent{cli: cli, user: user, password: rand.Text()}, nil
}

type agent struct {
	cli  driver.CLI
	user userConfig
	// password keeps this machine's other users from a shared process.
	password string
	logins   logins
	driver.Pool
}

func (a *agent) Probe(ctx context.Context) (providers.Installation, error) {
	cli, _, remove, err := a.cli.Aside() // even --version unpacks files
	if err != nil {
		return providers.Installation{}, err
	}
	defer remove()
	installation, err := cli.Identify(ctx)
	if err != nil {
		return installation, err
	}
	if major, _, _ := strings.Cut(installation.Version, "."); major != majorVersion {
		return installation, fmt.Errorf("%s is OpenCode version %q, and only major version %s is supported; install it with: npm install -g @opencode/cli",
			a.cli.Path, installation.Version, majorVersion)
	}
	installation.Secrets = a.user.secrets(a.cli.Env)
	if vendor, _, _ := strings.Cut(a.user.model, "/"); a.user.hasKeyFor(vendor) {
		installation.Billing = providers.BillingKey
	}
	installation.User = providers.Ambient{
		Instructions: driver.Under(a.user.dir, "AGENTS.md"),
		Skills:       []string{filepath.Join(a.user.dir, "skills"), filepath.Join(a.cli.Env.Home(), ".agents", "skills")},
	}
	if a.cli.Isolation.Confines() && a.cli.Confined.Program != "" {
		a.logins, err = readLogins(ctx, a.cli)
		installation.Secrets = append(installation.Secrets, a.logins.keys...)
	}
	return installation, err
}

func (a *agent) Plan(request providers.Request) (providers.Plan, error) {
	return a.plan(driver.FirstTurn(request))
}

func (a *agent) Open(request providers.Request) providers.Session {
	if request.SharedProcess {
		return a.share(request)
	}
	return driver.OneShot(request, func(ctx context.Context, turn driver.Turn, emit func(providers.Event)) (providers.Result, error) {
		plan, err := a.plan(turn)
		if err != nil {
			return providers.Result{}, err
		}
		return driver.RunOnce(ctx, a.cli.Launcher, plan, request, &steps.Decoder{}, emit)
	})
}
