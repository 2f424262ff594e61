// Package claude runs Claude Code.
package claude

import (
	"context"
	"encoding/json"
	"errors"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/agentbatch/agentbatch/internal/rawjson"
	"github.com/agentbatch/agentbatch/internal/spell"
	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/providers/internal/driver"
	"github.com/agentbatch/agentbatch/providers/internal/streamjson"
	"github.com/agentbatch/agentbatch/schema"
)

var (
	// efforts are checked here because the CLI only warns of an unknown one, and runs with its default.
	efforts      = []string{"low", "medium", "high", "xhigh", "max"}
	variables    = regexp.MustCompile(carriedVariable.String() + `|^CLAUDE_(?:CODE_|CONFIG_DIR$)`)
	keyVariables = []string{"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"}
)

// Provider is Claude Code.
type Provider struct{}

// Capabilities implements [providers.Provider].
func (Provider) Capabilities() providers.Capabilities {
	return providers.Capabilities{
		Name: "claude", TestedOn: "2.1.358", HomeDirs: []string{".claude/local"},
		Policies: providers.Policies(),
		Schema:   providers.SchemaNative, Dialect: schema.Draft7,
		Options: Options{},
		Project: providers.Ambient{Instructions: []string{"CLAUDE.md", ".claude/CLAUDE.md", ".claude/rules/*.md", "CLAUDE.local.md", "AGENTS.md"}, Skills: []string{".claude/skills"}},
		MCP:     true, Skills: true, Sessions: true, ChoosesAuth: true, Streams: true, StartsAlone: true,
		CountsTokens: true, ReportsCost: true, Sharing: &providers.Sharing{ByDirectory: true}, Isolating: &providers.Isolating{}, Variables: variables,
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
func (p Provider) Agent(setup providers.Setup) (providers.Agent, error) {
	user, err := readUserSettings(setup.Env)
	if err != nil {
		return nil, err
	}
	setup.Env = setup.Env.WithDefaults(user.env).
		Without("CLAUDECODE", "CLAUDE_CODE_ENTRYPOINT"). // with these it refuses to run, as a nested session
		With(map[string]string{"CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1", "DISABLE_AUTOUPDATER": "1"})
	a := &agent{setup: setup, cli: driver.Find(p, setup), settings: user.carried}
	if setup.Isolation.Confines() {
		a.cli.Confined.Login, err = confinedLogin(setup.Env)
	}
	return a, err
}

type agent struct {
	setup    providers.Setup
	cli      driver.CLI
	settings rawjson.Object
	// noSandbox is why it cannot confine a command inside our own sandbox.
	noSandbox error
	driver.Pool
}

func (a *agent) Probe(ctx context.Context) (providers.Installation, error) {
	installation, err := a.cli.Identify(ctx)
	if err != nil {
		return installation, err
	}
	if a.cli.Isolation.Is(providers.Sandbox) {
		a.noSandbox = probeNesting(ctx, a.cli)
	}
	dir := configDir(a.cli.Env)
	installation.Secrets = append(driver.SecretsIn(filepath.Join(dir, loginFile)), driver.SecretsIn(statePath(a.cli.Env))...)
	installation.User = providers.Ambient{Instructions: driver.Under(dir, "CLAUDE.md"), Skills: driver.Under(dir, "skills")}

	// A key in the environment would silently beat the saved login, and move billing off the subscription.
	keyless := a.cli
	keyless.Env = keyless.Env.Without(keyVariables...)
	installation.Billing = savedBilling(ctx, keyless)
	useKey, err := driver.UseKey(a.setup, installation.Billing == providers.BillingSubscription, keyVariables...)
	switch {
	case installation.Billing == providers.BillingCloud && a.setup.Auth == providers.AuthAuto:
	case useKey:
		installation.Billing = providers.BillingKey
	case a.setup.Auth == providers.AuthLogin:
		a.settings.Delete("apiKeyHelper")
		fallthrough
	default:
		if a.cli = keyless; a.settings.Has("apiKeyHelper") {
			installation.Billing = providers.BillingKey
		}
	}
	return installation, err
}

func savedBilling(ctx context.Context, cli driver.CLI) providers.Billing {
	var status struct {
		Method   string `json:"authMethod"`
		Provider string `json:"apiProvider"`
	}
	output, err := cli.Ask(ctx, "auth", "status")
	switch {
	case err != nil || json.Unmarshal([]byte(output.Text), &status) != nil || status.Method == "":
		return ""
	case status.Provider != "firstParty":
		return providers.BillingCloud
	case status.Method == "claude.ai" || status.Method == "oauth_token":
		return providers.BillingSubscription
	case status.Method == "none":
		return providers.BillingNone
	default:
		return providers.BillingKey
	}
}

func (a *agent) Open(request providers.Request) providers.Session {
	if request.SharedProcess {
		return a.share(request)
	}
	return newSession(request, driver.Fresh(a.cli.Launcher, a.Plan, request))
}

func newSession(request providers.Request, start driver.Starter) *streamjson.Session {
	return &streamjson.Session{
		Request: request, Start: start, Tools: toolsFor(request),
		Frame:   func(prompt string) (string, string) { return streamjson.UserFrame(prompt), "" },
		Asks:    request.Policy == providers.PolicyAsk,
		Resumes: !providers.OptionsOf[Options](request).ForkSession,
	}
}
