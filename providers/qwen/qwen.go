// Package qwen runs Qwen Code.
//
// Each attempt gets a QWEN_HOME of its own, because the allow rules in the
// user's settings would be added to ours.
package qwen

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/agentbatch/agentbatch/internal/rawjson"
	"github.com/agentbatch/agentbatch/internal/secret"
	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/providers/internal/driver"
	"github.com/agentbatch/agentbatch/providers/internal/streamjson"
)

const (
	loginFile = "oauth_creds.json"
	loginType = "qwen-oauth"
)

var (
	carriedVariable = regexp.MustCompile(`_(?:API_KEY|BASE_URL|MODEL)$|^QWEN_CUSTOM_API_KEY|^(?i:https?_proxy|no_proxy)$`)
	variables       = regexp.MustCompile(carriedVariable.String() + `|^QWEN_HOME$`)
	projectSkills   = []string{".qwen/skills", ".agents/skills"}
)

// Provider is Qwen Code.
type Provider struct{}

// Capabilities implements [providers.Provider]. Qwen's own setting for a schema
// is not used: it rounds big integers, and cannot take a second turn.
func (Provider) Capabilities() providers.Capabilities {
	return providers.Capabilities{
		Name: "qwen", TestedOn: "0.15.10",
		Policies: providers.Policies(providers.PolicyWorkspaceWrite),
		Schema:   providers.SchemaInPrompt,
		Options:  providers.RawOptions{},
		Project:  providers.Ambient{Instructions: []string{"QWEN.md", "AGENTS.md"}, Skills: projectSkills},
		MCP:      true, Skills: true, Sessions: true, ChoosesAuth: true, Streams: true, StartsAlone: true,
		CountsTokens: true, Variables: variables,
		Isolating: &providers.Isolating{Policies: []providers.Policy{providers.PolicyWorkspaceWrite}},
		Sharing: &providers.Sharing{NotUnder: map[providers.Policy]string{
			providers.PolicyNative: "it would offer the tools that need a person's approval",
			providers.PolicyAsk:    "it would not say which tool it asks about",
		}},
	}
}

// ParseModel implements [providers.Provider].
func (Provider) ParseModel(text string) (providers.Model, error) { return providers.PlainModel(text) }

// Agent implements [providers.Provider].
func (p Provider) Agent(setup providers.Setup) (providers.Agent, error) {
	home := cmp.Or(setup.Env.Get("QWEN_HOME"), filepath.Join(setup.Env.Home(), ".qwen"))
	user, err := driver.ReadJSONConfig(filepath.Join(home, "settings.json"))
	if err != nil {
		return nil, err
	}
	setup.Env = driver.WithDotEnv(setup.Env, carriedVariable, filepath.Join(home, ".env"), filepath.Join(setup.Env.Home(), ".env"))
	a := &agent{cli: driver.Find(p, setup), home: home, carried: user.Only([]string{"model", "modelProviders", "env"})}
	a.cli.Env = a.cli.Env.With(map[string]string{"QWEN_CODE_NO_RELAUNCH": "true"}) // the launcher passes on no signal
	a.auth = rawjson.ParseObject(user.Get("security").Get("auth").Raw)
	return a, a.chooseAuth(setup)
}

type agent struct {
	cli           driver.CLI
	home, version string
	carried, auth rawjson.Object
	billing       providers.Billing
	// builtIn are all the tools that this release has.
	builtIn []string
	driver.Pool
}

func (a *agent) chooseAuth(setup providers.Setup) error {
	selected := a.auth.Get("selectedType").Str
	if selected != "" && selected != loginType && setup.Auth != providers.AuthLogin {
		if a.billing = providers.BillingKey; !a.hasSomeKey() { // the user has chosen an endpoint
			a.billing = providers.BillingNone
			_, err := driver.UseKey(setup, false, "OPENAI_API_KEY")
			return err
		}
		return nil
	}
	hasLogin := driver.Exists(filepath.Join(a.home, loginFile))
	useKey, err := driver.UseKey(setup, hasLogin, "OPENAI_API_KEY")
	switch a.billing = providers.BillingNone; {
	case useKey:
		a.billing = providers.BillingKey
		a.auth.Set("selectedType", `"openai"`)
	case hasLogin:
		a.billing = providers.BillingSubscription
		a.auth.Set("selectedType", rawjson.Quote(loginType))
	}
	return err
}

func (a *agent) hasSomeKey() bool {
	return a.auth.Has("apiKey") || a.carried.Has("env") || a.carried.Has("modelProviders") || len(secret.Names(a.cli.Env.Pairs())) > 0
}

func (a *agent) Probe(ctx context.Context) (providers.Installation, error) {
	installation, err := a.identify(ctx)
	if err != nil {
		return installation, err
	}
	a.version = installation.Version
	installation.Billing, installation.Secrets = a.billing, append(driver.SecretsIn(filepath.Join(a.home, loginFile)), a.auth.Get("apiKey").Str)
	for name, value := range a.carried.Get("env").All() {
		if strings.Contains(name.Str, "KEY") {
			installation.Secrets = append(installation.Secrets, value.Str)
		}
	}
	installation.User = providers.Ambient{
		Instructions: driver.Under(a.home, "QWEN.md"),
		Skills:       []string{filepath.Join(a.home, "skills"), filepath.Join(a.cli.Env.Home(), ".agents", "skills")},
	}
	return installation, nil
}

// identify asks which tools there are, since a policy can only name those to take away. A slash
// command makes it say so without a model request, and with its version, which spares a second start.
func (a *agent) identify(ctx context.Context) (installation providers.Installation, err error) {
	cli, dir, remove, err := a.cli.Aside()
	if err != nil {
		return installation, err
	}
	defer remove()
	cli.Env = cli.Env.With(map[string]string{"QWEN_HOME": dir, "OPENAI_API_KEY": "unused", "OPENAI_BASE_URL": "http://127.0.0.1:9", "QWEN_CODE_DISABLE_PRECONNECT": "1"})
	if err := os.WriteFile(filepath.Join(dir, "settings.json"), []byte(ownSettings), 0o600); err != nil {
		return installation, err
	}
	output, _ := cli.Ask(ctx, "--output-format=stream-json", "--approval-mode=yolo", "--auth-type=openai", "--model=unused", "--chat-recording=false", "/status")
	for line := range strings.Lines(output.Text) {
		installation.Version = cmp.Or(installation.Version, gjson.Get(line, "qwen_code_version").Str)
		for tool := range gjson.Get(line, "tools").Values() {
			a.builtIn = append(a.builtIn, tool.Str)
		}
	}
	if installation.Executable = cli.Path; installation.Version == "" {
		return a.cli.Identify(ctx) // which says what is wrong
	}
	return installation, nil
}

func (a *agent) Open(request providers.Request) providers.Session {
	if request.Policy == providers.PolicyReadOnly || request.Policy == providers.PolicyEdit || request.Policy == providers.PolicyWorkspaceWrite {
		request.Approve = keepTo(request.Dir)
	}
	if request.SharedProcess {
		return a.share(request)
	}
	return &streamjson.Session{Request: request, Start: driver.Fresh(a.cli.Launcher, a.Plan, request), Frame: frame, Tools: toolsFor(request), Asks: true, Resumes: true}
}

// frame escapes every @, because even one that names no file makes Qwen respace the prompt.
func frame(prompt string) (line, warning string) {
	prompt, warning = driver.Defuse(prompt, func(string) bool { return true })
	return streamjson.UserFrame(prompt), warning
}
