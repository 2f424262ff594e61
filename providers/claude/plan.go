package claude

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/agentbatch/agentbatch/internal/rawjson"
	"github.com/agentbatch/agentbatch/internal/secret"
	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/providers/internal/driver"
	"github.com/agentbatch/agentbatch/providers/internal/streamjson"
	"github.com/agentbatch/agentbatch/schema"
)

var toolsByPolicy = map[providers.Policy]string{
	providers.PolicyWeb:            "WebSearch WebFetch",
	providers.PolicyReadOnly:       "Read Glob Grep",
	providers.PolicyEdit:           "Read Glob Grep Edit Write",
	providers.PolicyWorkspaceWrite: "Read Glob Grep Edit Write Bash",
	providers.PolicyAsk:            "Read Glob Grep Edit Write Bash WebSearch WebFetch",
}

// toolsFor returns the built-in tools that a request gets, or nil for all.
func toolsFor(request providers.Request) []string {
	if request.Policy.Unrestricted() {
		return nil
	}
	tools := strings.Fields(toolsByPolicy[request.Policy])
	if len(request.Skills) > 0 {
		tools = append(tools, "Skill")
	}
	return tools
}

func (a *agent) Plan(request providers.Request) (providers.Plan, error) {
	plan := a.cli.Plan(request, "--print", "--input-format=stream-json", "--output-format=stream-json", "--verbose",
		"--include-partial-messages", "--strict-mcp-config")
	plan.Command.Interrupt = true // after SIGINT, unlike SIGTERM, it still reports what it spent
	if !request.SharedProcess {
		plan.Stdin = streamjson.UserFrame(request.Prompt)
	}
	settings, options := slices.Clone(a.settings), providers.OptionsOf[Options](request)

	if err := a.planPolicy(&plan, &settings, request); err != nil {
		return plan, err
	}
	planContext(&plan, &settings, request)
	if len(settings) > 0 {
		plan.Arg("--settings=" + plan.Write(request.Scratch, "settings.json", settings.String()))
	}

	switch continues := request.Session != "" || options.ContinueSession; {
	case options.ForkSession && !continues:
		return plan, errors.New(`"fork_session" needs "session" or "continue_session"`)
	case options.ContinueSession && request.Disposable:
		return plan, errors.New(`"continue_session" goes on with a directory's last session, so it needs "cwd"`)
	case continues:
		plan.Arg("--system-prompt-snapshot=off") // or a new system prompt would be ignored
	case !request.Keeps() && options.SessionID == "":
		plan.Arg("--no-session-persistence")
	}
	if request.Session != "" {
		plan.Arg("--resume=" + request.Session)
	}
	if request.Model.Name != "" {
		plan.Arg("--model=" + request.Model.Name)
	}
	if request.Model.Effort != "" {
		plan.Arg("--effort=" + request.Model.Effort)
		plan.Command.Env = plan.Command.Env.Without("CLAUDE_CODE_EFFORT_LEVEL") // it would beat the flag
	}
	if request.Schema != nil {
		form, err := request.Schema.Adapt(schema.Draft7)
		if err != nil {
			return plan, err
		}
		plan.Arg("--json-schema=" + form.JSON)
	}
	plan.Arg(options.args()...)
	return plan, nil
}

func (a *agent) planPolicy(plan *providers.Plan, settings *rawjson.Object, request providers.Request) error {
	tools := toolsFor(request)
	if tools != nil {
		plan.Arg("--tools=" + strings.Join(tools, ","))
	}
	var allowed []string
	for _, name := range driver.ServerNames(request) {
		allowed = append(allowed, "mcp__"+name)
	}

	switch request.Policy {
	case providers.PolicyNative:
	case providers.PolicyFull:
		if request.Isolation.Confines() {
			plan.Setenv("IS_SANDBOX", "1")
		} else if os.Geteuid() == 0 && a.cli.Env.Get("IS_SANDBOX") != "1" {
			return errors.New(`as root, Claude Code refuses policy "full"; add isolation "sandbox", run as another user or, if this machine is a sandbox, set IS_SANDBOX: "1" in env`)
		}
		plan.Arg("--permission-mode=bypassPermissions")
	case providers.PolicyAsk:
		// Without the rule, it would run what it takes for harmless unasked.
		settings.Set("permissions", `{"ask":`+rawjson.Strings(append(tools, allowed...)...)+`}`)
		plan.Arg("--permission-mode=manual", "--permission-prompt-tool=stdio")
		allowed = nil
	case providers.PolicyWorkspaceWrite:
		if request.Isolation.Is(providers.Container) {
			allowed = append(allowed, "Bash")
		} else if err := a.planSandbox(settings, request); err != nil {
			return err
		}
		fallthrough
	case providers.PolicyEdit:
		plan.Arg("--restricted", "--permission-mode=acceptEdits")
	case providers.PolicyWeb:
		allowed = append(allowed, tools...)
		fallthrough
	default:
		plan.Arg("--restricted", "--permission-mode=dontAsk")
	}
	if !slices.Contains(plan.Command.Argv, "--restricted") {
		plan.Arg("--setting-sources=")
		plan.Setenv("CLAUDE_CODE_DISABLE_AUTO_MEMORY", "1")
	}
	if len(allowed) > 0 {
		plan.Arg("--allowedTools=" + strings.Join(allowed, ","))
	}
	return nil
}

func (a *agent) planSandbox(settings *rawjson.Object, request providers.Request) error {
	for _, helper := range []string{"bwrap", "socat"} {
		if _, err := a.cli.Env.LookPath(helper); err != nil && runtime.GOOS == "linux" {
			return fmt.Errorf("to confine commands, Claude Code needs bubblewrap and socat: %w", err)
		}
	}
	// Left alone, the sandbox lets a command read everything.
	hidden := rawjson.Strings(a.cli.Env.Home(), filepath.Dir(request.Scratch), cmp.Or(request.SuiteDir, request.Scratch))
	visible := rawjson.Strings(request.Dir, driver.TempOf(request), filepath.Join(request.Scratch, "skills"))
	if request.Isolation.Confines() { // which has hidden those already, and shows only what it is told to
		hidden = rawjson.Strings(filepath.Join(request.Scratch, "claude"), filepath.Join(configDir(a.cli.Env), loginFile), filepath.Join(request.Scratch, "settings.json"))
	}
	settings.Set("sandbox", `{"enabled":true,"enableWeakerNestedSandbox":`+strconv.FormatBool(request.Isolation.Confines())+`,"autoAllowBashIfSandboxed":true,"allowUnsandboxedCommands":false,"failIfUnavailable":true,`+
		`"filesystem":{"denyRead":`+hidden+`,"allowRead":`+visible+`},"credentials":{"envVars":`+deniedVariables(a.cli.Env)+`}}`)
	return a.noSandbox
}

func deniedVariables(env providers.Env) string {
	var rules []string
	for _, name := range secret.Names(env.Pairs()) {
		rules = append(rules, `{"name":`+rawjson.Quote(name)+`,"mode":"deny"}`)
	}
	return rawjson.Array(rules...)
}

func serversOf(request providers.Request) string {
	return driver.Servers(request, `{"type":"http","url":URL,"alwaysLoad":true,"timeout":TIMEOUT}`)
}

// planContext gives the model its system prompt, MCP servers and skills.
func planContext(plan *providers.Plan, settings *rawjson.Object, request providers.Request) {
	if request.SystemPrompt != "" {
		flag := "--append-system-prompt-file="
		if request.ReplaceSystemPrompt {
			flag = "--system-prompt-file="
		}
		plan.Arg(flag + plan.Write(request.Scratch, "system-prompt.md", request.SystemPrompt))
	}
	if len(request.MCPServers) > 0 && !request.SharedProcess {
		plan.Arg("--mcp-config=" + plan.Write(request.Scratch, "mcp.json", `{"mcpServers":`+serversOf(request)+`}`))
	}
	if len(request.Skills) == 0 {
		// A release that does not know client_composed would inline @path. The list of skills is an attachment too.
		if !request.Policy.Unrestricted() {
			plan.Setenv("CLAUDE_CODE_DISABLE_ATTACHMENTS", "1")
		}
		return
	}
	plugin := filepath.Join(request.Scratch, "skills")
	driver.CopySkills(plan, filepath.Join(plugin, "skills"), request)
	plan.Arg("--plugin-dir="+plugin, "--add-dir="+plugin)
	if !request.Policy.Unrestricted() { // a skill can carry hooks and commands of its own
		*settings = settings.Merge(rawjson.ParseObject(`{"disableAllHooks":true,"disableSkillShellExecution":true,"disableBundledSkills":true}`))
		if request.Policy != providers.PolicyAsk {
			plan.Arg("--allowedTools=Skill")
		}
	}
}
