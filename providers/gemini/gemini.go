// Package gemini runs the Gemini CLI.
//
// It has no flag for settings, so each attempt gets a home of its own, with
// settings that we write and links to the user's login.
package gemini

import (
	"cmp"
	"context"
	"path/filepath"
	"regexp"

	"github.com/agentbatch/agentbatch/internal/rawjson"
	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/providers/internal/driver"
)

const (
	loginFile = "oauth_creds.json"
	loginType = "oauth-personal"
	keyType   = "gemini-api-key"
)

var (
	carriedVariable = regexp.MustCompile(`^(?:GEMINI_(?:API_KEY|MODEL)|GOOGLE_.*|CODE_ASSIST_ENDPOINT|(?i:https?_proxy|no_proxy))$`)
	variables       = regexp.MustCompile(carriedVariable.String() + `|^GEMINI_CLI_HOME$`)
	skillDirs       = []string{".gemini/skills", ".agents/skills"}
)

// Options are the Gemini CLI's own settings. Each is the flag of the same name.
type Options struct {
	Sandbox      bool     `option:"sandbox" permissive:"" help:"Run in Gemini's own sandbox."`
	ApprovalMode string   `option:"approval_mode" choices:"default auto_edit yolo plan" permissive:"" help:"What Gemini does without asking."`
	Args         []string `option:"args" permissive:"" help:"More arguments, passed as they are."`
}

// Permissive implements [providers.Options].
func (o Options) Permissive() []string { return providers.PermissiveIn(o) }

// Provider is the Gemini CLI.
type Provider struct{}

// Capabilities implements [providers.Provider].
func (Provider) Capabilities() providers.Capabilities {
	return providers.Capabilities{
		Name: "gemini", TestedOn: "0.72.0",
		Policies: providers.Policies(providers.PolicyWorkspaceWrite),
		Schema:   providers.SchemaInPrompt,
		Options:  Options{},
		Project:  providers.Ambient{Instructions: []string{"GEMINI.md"}, Skills: skillDirs},
		MCP:      true, Skills: true, Sessions: true, ChoosesAuth: true, Streams: true, StartsAlone: true,
		CountsTokens: true, QuotaByModel: true, Variables: variables,
		Isolating: &providers.Isolating{Policies: []providers.Policy{providers.PolicyWorkspaceWrite}},
		Sharing: &providers.Sharing{HidesToolFailures: true, NotUnder: map[providers.Policy]string{
			providers.PolicyNative: "it would offer the tools that need a person's approval",
			providers.PolicyFull:   "it would not count what its sub-agents use",
		}},
	}
}

// ParseModel implements [providers.Provider].
func (Provider) ParseModel(text string) (providers.Model, error) { return providers.PlainModel(text) }

// Agent implements [providers.Provider].
func (p Provider) Agent(setup providers.Setup) (providers.Agent, error) {
	home := cmp.Or(setup.Env.Get("GEMINI_CLI_HOME"), setup.Env.Home())
	user, err := driver.ReadJSONConfig(filepath.Join(home, ".gemini", "settings.json"))
	if err != nil {
		return nil, err
	}
	setup.Env = driver.WithDotEnv(setup.Env, carriedVariable, driver.Under(home, ".gemini/.env", ".env")...)
	a := &agent{cli: driver.Find(p, setup), home: home, model: user.Get("model").Get("name").Str}
	a.cli.Env = a.cli.Env.Without("GEMINI_CLI_TRUST_WORKSPACE"). // it would run the project's hooks
									With(map[string]string{"GEMINI_CLI_NO_RELAUNCH": "true", "NO_BROWSER": "true"})
	a.auth = rawjson.ParseObject(user.Get("security").Get("auth").Raw)
	return a, a.chooseAuth(setup)
}

type agent struct {
	cli         driver.CLI
	home, model string
	auth        rawjson.Object
	billing     providers.Billing
	driver.Pool
}

func (a *agent) chooseAuth(setup providers.Setup) error {
	selected := a.auth.Get("selectedType").Str
	if selected != "" && selected != loginType && selected != keyType && setup.Auth == providers.AuthAuto {
		a.billing = providers.BillingCloud
		return nil
	}
	// A user who has selected the key has left the login, even if its file is still there.
	hasLogin := selected == loginType || driver.Exists(filepath.Join(a.home, ".gemini", loginFile)) && (selected == "" || setup.Auth == providers.AuthLogin)
	useKey, err := driver.UseKey(setup, hasLogin, "GEMINI_API_KEY")
	switch a.billing = providers.BillingNone; {
	case useKey || selected == keyType && !hasLogin:
		a.billing = providers.BillingKey
		a.auth.Set("selectedType", rawjson.Quote(keyType))
	case hasLogin:
		a.billing = providers.BillingSubscription
		a.auth.Set("selectedType", rawjson.Quote(loginType))
	}
	return err
}

func (a *agent) Probe(ctx context.Context) (providers.Installation, error) {
	installation, err := a.identify(ctx)
	installation.Billing, installation.Secrets = a.billing, driver.SecretsIn(filepath.Join(a.home, ".gemini", loginFile))
	installation.User = providers.Ambient{Instructions: driver.Under(a.home, ".gemini/GEMINI.md"), Skills: driver.Under(a.home, skillDirs...)}
	return installation, err
}

// identify reads the version of an npm package, which would take over a second to start and say it.
func (a *agent) identify(ctx context.Context) (providers.Installation, error) {
	script, _ := filepath.EvalSymlinks(a.cli.Path)
	about, _ := driver.ReadJSONConfig(filepath.Join(filepath.Dir(filepath.Dir(script)), "package.json"))
	if _, noNode := a.cli.Env.LookPath("node"); noNode != nil || a.cli.Isolation.Confines() || !filepath.IsAbs(script) || about.Get("name").Str != "@google/gemini-cli" {
		return a.cli.Identify(ctx)
	}
	return providers.Installation{Executable: a.cli.Path, Version: about.Get("version").Str}, nil
}

func (a *agent) Plan(request providers.Request) (providers.Plan, error) {
	return a.plan(driver.FirstTurn(request))
}

func (a *agent) Open(request providers.Request) providers.Session {
	if speaksACP(request) {
		return a.openACP(request)
	}
	return driver.OneShot(request, func(ctx context.Context, turn driver.Turn, emit func(providers.Event)) (providers.Result, error) {
		plan, err := a.plan(turn)
		if err != nil {
			return providers.Result{}, err
		}
		return driver.RunOnce(ctx, a.cli.Launcher, plan, request, &decoder{request: request, tools: map[string]string{}}, emit)
	})
}
