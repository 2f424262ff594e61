package gemini

import (
	"cmp"
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agentbatch/agentbatch/internal/rawjson"
	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/providers/internal/driver"
)

const (
	// maxPrompt is where the CLI silently cuts its input.
	maxPrompt   = 8 << 20
	ownSettings = `{"privacy":{"usageStatisticsEnabled":false},"general":{"enableAutoUpdate":false,"sessionRetention":{"enabled":false}},` +
		`"hooksConfig":{"enabled":false},"advanced":{"ignoreLocalEnv":true},"context":{"memoryBoundaryMarkers":[],"fileFiltering":{"enableRecursiveFileSearch":false}}}`
	readTools = "read_file list_directory glob grep_search"
)

// preload keeps the project's GEMINI.md files and settings out, for which there is no setting.
//
//go:embed preload.cjs
var preload string

// Its approval modes are no help: a headless run can leave plan mode by itself, and then has every tool.
var toolsByPolicy = map[providers.Policy]string{
	providers.PolicyWeb:            "web_fetch google_web_search",
	providers.PolicyReadOnly:       readTools,
	providers.PolicyEdit:           readTools + " write_file replace",
	providers.PolicyWorkspaceWrite: readTools + " write_file replace run_shell_command",
	providers.PolicyAsk:            readTools + " write_file replace run_shell_command web_fetch google_web_search",
}

// toolsFor returns the built-in tools that a request gets, or nil for all.
func toolsFor(request providers.Request) []string {
	if request.Policy.Unrestricted() {
		return nil
	}
	tools := strings.Fields(toolsByPolicy[request.Policy])
	if len(request.Skills) > 0 {
		tools = append(tools, "activate_skill")
	}
	return tools
}

func homeIn(scratch string) string { return filepath.Join(scratch, "home", ".gemini") }

func (a *agent) plan(turn driver.Turn) (providers.Plan, error) {
	request, options := turn.Request, providers.OptionsOf[Options](turn.Request)
	hidden := hiddenSkills(request)
	plan := a.cli.Plan(request)
	if request.SharedProcess {
		plan = a.cli.PlanApart(&request)
	}
	if speaksACP(request) {
		plan.Arg("--acp")
	} else {
		if err := planPrompt(&plan, turn); err != nil {
			return plan, err
		}
	}
	// This trusts the directory only after its settings and hooks have been passed over.
	plan.Arg("--skip-trust")

	home, own := homeIn(request.Scratch), filepath.Join(a.home, ".gemini")
	plan.Setenv("GEMINI_CLI_HOME", filepath.Dir(home))
	for _, name := range []string{loginFile, "google_accounts.json", "gemini-credentials.json"} {
		driver.LinkFile(&plan, home, filepath.Join(own, name))
	}
	if request.Keeps() {
		driver.LinkDir(&plan, home, filepath.Join(own, "tmp"))
	}
	plan.Write(home, "settings.json", a.settings(request, hidden).String())
	driver.PlanSystemPrompt(&plan, request, home, "GEMINI.md", "GEMINI_SYSTEM_MD")
	driver.CopySkills(&plan, filepath.Join(home, "skills"), request)
	plan.Setenv("NODE_OPTIONS", strings.TrimSpace(a.cli.Env.Get("NODE_OPTIONS")+" --require="+rawjson.Quote(plan.Write(home, "preload.cjs", preload))))
	driver.ShadowDotEnv(&plan, ".gemini/.env")

	if rules := policyRules(request); rules != "" {
		plan.Write(home, filepath.Join("policies", "agentbatch.toml"), rules)
	}
	if request.Policy == providers.PolicyFull {
		options.ApprovalMode = cmp.Or(options.ApprovalMode, "yolo")
	}
	if options.ApprovalMode != "" {
		plan.Arg("--approval-mode=" + options.ApprovalMode)
	}
	if options.Sandbox {
		plan.Arg("--sandbox")
	}
	if request.Model.Name != "" {
		plan.Arg("--model=" + request.Model.Name)
	}
	plan.Arg(options.Args...)
	return plan, nil
}

func planPrompt(plan *providers.Plan, turn driver.Turn) error {
	prompt, warning := driver.Defuse(turn.Prompt, func(word string) bool { return expands(turn.Request, word) })
	if plan.Stdin = prompt; warning != "" {
		plan.Warnings = append(plan.Warnings, warning)
	}
	plan.Arg("--output-format=stream-json")
	switch {
	case len(prompt) > maxPrompt:
		return providers.Errorf(providers.KindInvalidRequest, "the prompt is longer than the %d MiB that the CLI reads", maxPrompt>>20)
	case turn.Resume == "":
	case !driver.IsUUID(turn.Resume): // --resume also takes "latest" and an index
		return driver.SessionNotFound(turn.Resume)
	default:
		plan.Arg("--resume=" + turn.Resume)
	}
	return nil
}

// expands reports whether the CLI might take @word for a file, a resource or an agent. A word that is none stays as typed.
func expands(request providers.Request, word string) bool {
	word = strings.TrimRight(word, ".")
	if word == "" || request.Policy.Unrestricted() || strings.ContainsAny(word, `"'\:~%*`+"`") {
		return true
	}
	first, _, _ := strings.Cut(word, "/")
	_, err := os.Lstat(filepath.Join(request.Dir, first))
	return err == nil
}

func (a *agent) settings(request providers.Request, hiddenSkills []string) rawjson.Object {
	settings := rawjson.ParseObject(ownSettings)
	settings.Set("security", `{"auth":`+a.auth.String()+`}`)
	if a.model != "" {
		settings.Set("model", `{"name":`+rawjson.Quote(a.model)+`}`)
	}
	if !speaksACP(request) { // there, the protocol brings them
		settings.Set("mcpServers", driver.Servers(request, `{"type":"http","url":URL,"timeout":TIMEOUT}`))
	}
	if !request.Policy.Unrestricted() {
		settings.Set("experimental", `{"enableAgents":false}`)
	}
	settings.Set("skills", fmt.Sprintf(`{"enabled":%t,"disabled":%s}`, len(request.Skills) > 0, rawjson.Strings(hiddenSkills...)))
	return settings
}

// hiddenSkills names those that the CLI would offer beside the request's own.
func hiddenSkills(request providers.Request) []string {
	if len(request.Skills) == 0 {
		return nil
	}
	hidden := []string{"skill-creator", "antigravity-support"} // built in
	for _, skill := range providers.FindSkills(driver.Under(request.Dir, skillDirs...)...) {
		hidden = append(hidden, driver.SkillName(skill))
	}
	for _, skill := range request.Skills {
		hidden = slices.DeleteFunc(hidden, func(name string) bool { return name == driver.SkillName(skill) })
	}
	return hidden
}

// policyRules returns a file for the CLI's policy engine.
func policyRules(request providers.Request) string {
	var rules strings.Builder
	rule := func(match, decision string, priority int) {
		fmt.Fprintf(&rules, "[[rule]]\n%s\ndecision = %q\npriority = %d\n\n", match, decision, priority)
	}
	decision := "allow"
	if request.Policy == providers.PolicyAsk {
		decision = "ask_user"
	}
	tools := toolsFor(request)
	if tools != nil {
		rule(`toolName = "*"`, "deny", 900)
	} else if len(request.Skills) > 0 {
		tools = []string{"activate_skill"}
	}
	if len(tools) > 0 {
		rule("toolName = "+rawjson.Strings(tools...), decision, 950)
	}
	if len(request.MCPServers) > 0 { // it has no others, and would misread a name that holds "_"
		rule("toolName = \"*\"\nmcpName = \"*\"", decision, 950)
	}
	return rules.String()
}
