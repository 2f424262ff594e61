package qwen

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agentbatch/agentbatch/internal/rawjson"
	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/providers/internal/driver"
)

const (
	contextFile = "AGENTBATCH.md"
	// ownSettings turn off auto-memory, which is a second model request, and load instructions only from our file.
	ownSettings = `{"disableAllHooks":true,"memory":{"enableManagedAutoMemory":false},"privacy":{"usageStatisticsEnabled":false},` +
		`"general":{"enableAutoUpdate":false,"outputLanguage":"auto"},"context":{"fileName":"` + contextFile + `"},"tools":{"discoveryCommand":""},"mcp":{"serverCommand":""}}`
	readTools  = "read_file list_directory glob grep_search"
	knownTools = readTools + " edit write_file run_shell_command web_fetch tool_search agent task_stop send_message skill todo_write ask_user_question exit_plan_mode monitor"
	initialize = `{"type":"control_request","request_id":"start","request":{"subtype":"initialize"}}` + "\n"
)

var toolsByPolicy = map[providers.Policy]string{
	providers.PolicyWeb:            "web_fetch",
	providers.PolicyReadOnly:       readTools,
	providers.PolicyEdit:           readTools + " edit write_file",
	providers.PolicyWorkspaceWrite: readTools + " edit write_file run_shell_command",
	providers.PolicyAsk:            readTools + " edit write_file run_shell_command web_fetch",
}

// toolsFor returns the built-in tools that a request gets, or nil for all.
func toolsFor(request providers.Request) []string {
	if request.Policy.Unrestricted() {
		return nil
	}
	tools := strings.Fields(toolsByPolicy[request.Policy])
	if len(request.Skills) > 0 {
		tools = append(tools, "skill")
	}
	return tools
}

func (a *agent) Plan(request providers.Request) (providers.Plan, error) {
	plan := a.cli.Plan(request)
	if request.SharedProcess && !hasConfiguration(request.Dir) {
		plan = a.cli.PlanApart(&request)
	}
	if request.SharedProcess {
		plan.Arg("--acp")
	} else {
		planPrompt(&plan, request)
	}
	home := filepath.Join(request.Scratch, "home", ".qwen")
	plan.Setenv("QWEN_HOME", home)
	driver.LinkFile(&plan, home, filepath.Join(a.home, loginFile))
	driver.PlanSystemPrompt(&plan, request, home, contextFile, "QWEN_SYSTEM_MD")

	settings := a.carried.Merge(rawjson.ParseObject(ownSettings))
	settings.Set("security", `{"auth":`+a.auth.String()+`,"folderTrust":{"enabled":true}}`)
	if !request.SharedProcess { // there, the protocol brings them
		settings.Set("mcpServers", driver.Servers(request, `{"httpUrl":URL,"timeout":TIMEOUT}`))
	}
	a.planPolicy(&plan, &settings, request)
	plan.Write(home, "settings.json", settings.String())
	if err := a.planTrust(&plan, home, request); err != nil {
		return plan, err
	}

	if ambient := unavoidable(request); len(ambient) > 0 && !request.InheritProject && !request.Policy.Unrestricted() {
		return plan, fmt.Errorf("the CLI cannot be kept from loading %s; add inherit: [project], or move it", ambient[0])
	}
	if len(request.Skills) > 0 {
		driver.CopySkills(&plan, filepath.Join(home, "skills"), request)
		if request.Policy == providers.PolicyReadOnly || request.Policy == providers.PolicyEdit {
			plan.Setenv("HOME", filepath.Dir(home)) // hides ~/.agents/skills
		}
	}
	if request.Keeps() {
		driver.LinkDir(&plan, home, filepath.Join(a.home, "projects"))
	} else {
		plan.Arg("--chat-recording=false")
	}
	if request.Session != "" {
		plan.Arg("--resume=" + request.Session)
	}
	if request.Model.Name != "" {
		plan.Arg("--model=" + request.Model.Name)
	}
	plan.Arg(providers.OptionsOf[providers.RawOptions](request).Args...)
	return plan, nil
}

func planPrompt(plan *providers.Plan, request providers.Request) {
	plan.Arg("--input-format=stream-json", "--output-format=stream-json", "--include-partial-messages")
	line, warning := frame(request.Prompt)
	if plan.Stdin = line; warning != "" {
		plan.Warnings = append(plan.Warnings, warning)
	}
	// Without the handshake, a call that needs approval hangs. With it, there are no sub-agents.
	if request.Policy != providers.PolicyFull {
		plan.Stdin = initialize + plan.Stdin
	}
}

func (a *agent) planPolicy(plan *providers.Plan, settings *rawjson.Object, request providers.Request) {
	tools := toolsFor(request)
	// Without tool_search, MCP tools are in the first request.
	excluded := []string{"tool_search"}
	if tools != nil {
		excluded = slices.Concat(strings.Fields(knownTools), a.builtIn)
		slices.Sort(excluded)
		excluded = slices.DeleteFunc(slices.Compact(excluded), func(tool string) bool { return slices.Contains(tools, tool) })
	} else if len(request.Skills) == 0 {
		excluded = append(excluded, "skill")
	}
	plan.Arg("--exclude-tools=" + strings.Join(excluded, ","))

	var allowed []string
	for _, name := range driver.ServerNames(request) {
		allowed = append(allowed, "mcp__"+name)
	}
	if request.Policy == providers.PolicyFull {
		plan.Arg("--approval-mode=yolo")
		return
	}
	switch request.Policy {
	case providers.PolicyAsk:
		settings.Set("permissions", `{"ask":`+rawjson.Strings(append(tools, allowed...)...)+`}`)
		allowed = nil
	case providers.PolicyReadOnly, providers.PolicyEdit:
		settings.Set("permissions", `{"ask":["glob"]}`)
	case providers.PolicyWeb:
		allowed = append(allowed, "web_fetch")
	default:
	}
	if request.Policy != providers.PolicyNative {
		plan.Arg("--approval-mode=default")
	}
	if len(request.Skills) > 0 && request.Policy != providers.PolicyAsk {
		allowed = append(allowed, "skill")
	}
	if len(allowed) > 0 {
		plan.Arg("--allowed-tools=" + strings.Join(allowed, ","))
	}
}

// planTrust keeps the project's settings out, by not trusting its directory.
func (a *agent) planTrust(plan *providers.Plan, home string, request providers.Request) error {
	plan.Setenv("QWEN_CODE_TRUSTED_FOLDERS_PATH", plan.Write(home, "trustedFolders.json", "{"+rawjson.Quote(request.Dir)+`:"DO_NOT_TRUST"}`))
	if len(request.MCPServers) == 0 && !request.Policy.Unrestricted() {
		return nil
	}
	// MCP and the looser modes need trust. Qwen 0.15 decides on the project's settings
	// from the user's, and on all else from the system's, so these can differ. Later releases have one answer for both.
	if own := driver.Under(request.Dir, ".qwen/settings.json", ".mcp.json"); !strings.HasPrefix(a.version, "0.15.") && !request.Policy.Unrestricted() {
		if i := slices.IndexFunc(own, driver.Exists); i >= 0 {
			return fmt.Errorf("given MCP servers, this release of Qwen also loads %s, which can lift the policy", own[i])
		}
	}
	system := rawjson.ParseObject(ownSettings).Merge(rawjson.ParseObject(`{"security":{"folderTrust":{"enabled":false}}}`))
	plan.Setenv("QWEN_CODE_SYSTEM_SETTINGS_PATH", plan.Write(request.Scratch, "system-settings.json", system.String()))
	driver.ShadowDotEnv(plan, ".env", ".qwen/.env")
	for name, value := range a.carried.Get("env").All() { // the user's own, which would now count as set
		if plan.Command.Env.Get(name.Str) == "" {
			plan.Setenv(name.Str, value.String())
		}
	}
	return nil
}

// unavoidable returns the project's instructions that Qwen would load for this request, whatever we set.
func unavoidable(request providers.Request) []string {
	found := driver.Under(request.Dir, ".qwen/output-language.md")
	if len(request.MCPServers) > 0 {
		root := request.Dir
		if repositories := driver.Upward(root, ".git"); len(repositories) > 0 {
			root = filepath.Dir(repositories[0])
		}
		found = append(found, filepath.Join(root, ".qwen", "rules"))
	}
	if len(request.Skills) > 0 {
		found = append(found, providers.FindSkills(driver.Under(request.Dir, projectSkills...)...)...)
	}
	return slices.DeleteFunc(found, func(path string) bool { return !driver.Exists(path) })
}
