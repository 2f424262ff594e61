// Package agent runs link-assistant's agent CLI, a fork of OpenCode.
//
// It follows that project's source and documentation, and is tested against a fake.
package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/agentbatch/agentbatch/internal/rawjson"
	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/providers/internal/driver"
	"github.com/agentbatch/agentbatch/providers/internal/steps"
)

var variables = regexp.MustCompile(`_(?:API_KEY|BASE_URL)$|^` + configVariable)

// Provider is the agent CLI.
type Provider struct{}

// Capabilities implements [providers.Provider]. Its tools cannot be kept to a directory, so read-only holds only in an empty one.
func (Provider) Capabilities() providers.Capabilities {
	return providers.Capabilities{
		Name:     "agent",
		Policies: providers.Policies(providers.PolicyEdit, providers.PolicyWorkspaceWrite),
		Schema:   providers.SchemaInPrompt,
		Options:  providers.RawOptions{},
		Project:  providers.Ambient{Instructions: []string{"AGENTS.md"}},
		MCP:      true, Sessions: true, Streams: true, StartsAlone: true,
		CountsTokens: true, ReportsCost: true, Variables: variables,
		Isolating: &providers.Isolating{Policies: []providers.Policy{providers.PolicyWorkspaceWrite}},
	}
}

// ParseModel implements [providers.Provider].
func (Provider) ParseModel(text string) (providers.Model, error) { return providers.PlainModel(text) }

// Agent implements [providers.Provider].
func (p Provider) Agent(setup providers.Setup) (providers.Agent, error) {
	env := setup.Env
	a := &agent{cli: driver.Find(p, setup), dir: filepath.Join(cmp.Or(env.Get("XDG_CONFIG_HOME"), filepath.Join(env.Home(), ".config")), "link-assistant-agent")}
	a.cli.Confined.Login = func(plan *providers.Plan, scratch string) {
		driver.LinkData(plan, scratch, env, "link-assistant-agent", "auth.json")
	}
	var paths []string
	for _, dir := range []string{a.dir, env.Get(configVariable + "_DIR")} {
		if dir != "" {
			paths = append(paths, driver.Under(dir, "opencode.json", "opencode.jsonc")...)
		}
	}
	user, err := driver.ParseJSONConfig(configVariable+"_CONTENT", []byte(env.Get(configVariable+"_CONTENT")))
	for _, path := range append(paths, env.Get(configVariable)) {
		layer, unread := driver.ReadJSONConfig(path)
		a.carried, err = a.carried.Merge(layer), errors.Join(err, unread)
	}
	a.carried = a.carried.Merge(user).Only([]string{"provider", "model"})
	for _, suffix := range []string{"", "_DIR", "_CONTENT"} {
		a.cli.Env = a.cli.Env.Without(configVariable+suffix, "OPENCODE_CONFIG"+suffix)
	}
	return a, err
}

type agent struct {
	cli     driver.CLI
	dir     string
	carried rawjson.Object
}

func (a *agent) Probe(ctx context.Context) (providers.Installation, error) {
	installation, err := a.cli.Identify(ctx)
	if err != nil {
		return installation, err
	}
	installation.User.Instructions = driver.Under(a.dir, "AGENTS.md")
	for key := range a.carried.Get("provider").Get("@values.#.options.apiKey").Values() {
		installation.Secrets = append(installation.Secrets, key.Str)
	}
	help, err := a.cli.Ask(ctx, "--help")
	if err == nil && !strings.Contains(help.Text+help.Exit.StderrTail, "--disable-tools") { // Cursor's CLI has the same name
		err = fmt.Errorf("%s is not a release of @link-assistant/agent that has --disable-tools", a.cli.Path)
	}
	return installation, err
}

func (a *agent) Plan(request providers.Request) (providers.Plan, error) {
	return a.plan(driver.FirstTurn(request))
}

func (a *agent) Open(request providers.Request) providers.Session {
	return driver.OneShot(request, a.run)
}

func (a *agent) run(ctx context.Context, turn driver.Turn, emit func(providers.Event)) (providers.Result, error) {
	plan, err := a.plan(turn)
	if err != nil {
		return providers.Result{}, err
	}
	process := driver.Start(ctx, a.cli.Launcher, plan, turn.Request)
	if turn.Policy != providers.PolicyAsk {
		process.CloseInput()
	}
	result, err := driver.ReadTurn(ctx, process, turn.Request, &steps.Decoder{}, emit, func(r *steps.Record) bool {
		switch r.Type {
		case "permission_request":
			process.Send(answer(ctx, turn.Request, r))
		case "session_idle":
			process.CloseInput()
		}
		return false
	})
	result.Exit = process.Close()
	return result, err
}

func answer(ctx context.Context, request providers.Request, asked *steps.Record) string {
	input := rawjson.ParseObject(string(asked.Metadata))
	input.Set("title", rawjson.Quote(asked.Title))
	decision := providers.Reject
	if request.Approve(ctx, providers.Permission{SessionID: asked.SessionID, CallID: asked.CallID, Tool: asked.Tool, Input: []byte(input.String())}).Allows() {
		decision = providers.Once
	}
	return `{"type":"permission_response","permissionID":` + rawjson.Quote(asked.PermissionID) + `,"response":"` + string(decision) + "\"}\n"
}
