package codex

import (
	"cmp"
	"path/filepath"
	"strings"

	"github.com/agentbatch/agentbatch/internal/rawjson"
	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/providers/internal/driver"
	"github.com/agentbatch/agentbatch/schema"
)

func homeOf(request providers.Request) string { return filepath.Join(request.Scratch, "codex") }

// usesServer is true where only the app server will do.
func usesServer(request providers.Request) bool {
	return request.Policy == providers.PolicyAsk || request.SharedProcess
}

func (a *agent) plan(turn driver.Turn) (providers.Plan, error) {
	request := turn.Request
	if request.Session != "" { // a session keeps the instructions that it began with
		request.Prompt, request.SystemPrompt = turn.PromptWithSystem(), ""
	}
	// Codex takes anything but a UUID for a name, and starts afresh if it knows none.
	if turn.Resume != "" && !driver.IsUUID(turn.Resume) {
		return providers.Plan{}, driver.SessionNotFound(turn.Resume)
	}
	if request.SharedProcess {
		request = driver.Apart(request)
	}
	plan := a.cli.Plan(request)
	if err := a.planHome(&plan, request); err != nil {
		return plan, err
	}
	options := providers.OptionsOf[Options](request)
	for _, image := range options.Images {
		plan.Show(providers.Mount{Path: string(image)})
	}
	for _, dir := range options.AdditionalDirectories {
		plan.Show(providers.Mount{Path: string(dir), Writable: true})
	}
	policy, err := a.policyArgs(request)
	if request.Model.Effort != "" {
		policy = append(policy, "-c", "model_reasoning_effort="+quote(request.Model.Effort))
	}
	if request.SharedProcess { // or the commands of a conversation would run on for a minute after it
		policy = append(policy, "-c", "thread_unload_delay_secs=0")
	}
	if err != nil || usesServer(request) {
		plan.Arg(append([]string{"app-server"}, policy...)...)
		return plan, err
	}

	plan.Stdin = request.Prompt
	plan.Arg("exec", "--json", "--skip-git-repo-check", "--ignore-rules")
	plan.Arg(policy...)
	if request.Model.Name != "" {
		plan.Arg("--model=" + request.Model.Name)
	}
	if request.Schema != nil {
		form, err := request.Schema.Adapt(schema.Strict)
		if err != nil {
			return plan, err
		}
		plan.Arg("--output-schema=" + plan.Write(request.Scratch, "schema.json", form.JSON))
	}
	plan.Arg(options.Args...)
	if turn.Resume != "" {
		plan.Arg("--cd="+request.Dir, "resume", turn.Resume)
	}
	plan.Arg("-")
	if !turn.Later {
		for _, image := range options.Images { // last, because the flag takes every word after it
			plan.Arg("--image=" + string(image))
		}
	}
	return plan, nil
}

func (a *agent) planHome(plan *providers.Plan, request providers.Request) error {
	home := homeOf(request)
	plan.Setenv("CODEX_HOME", home)
	if len(a.user.dotEnv) > 0 {
		plan.Write(home, ".env", string(a.user.dotEnv))
	}
	if key := a.cli.Env.Get(apiKeyVariable); key == "" {
		driver.LinkFile(plan, home, filepath.Join(a.user.dir, loginFile))
	} else if usesServer(request) { // the app server ignores the variable
		plan.Write(home, loginFile, loginWith(key))
	}
	if request.Keeps() {
		driver.LinkDir(plan, home, filepath.Join(a.user.dir, "sessions"))
	} else if request.Shared != "" { // to make its databases anew would double the cost of a start
		databases := filepath.Join(request.Shared, "codex")
		plan.Setenv("CODEX_SQLITE_HOME", databases)
		plan.Files = append(plan.Files, providers.File{Path: databases, Shared: true})
	}
	driver.CopySkills(plan, filepath.Join(home, "skills"), request)
	config, err := a.config(request)
	plan.Write(home, "config.toml", config)
	return err
}

func loginWith(key string) string {
	return `{"auth_mode":"apikey","OPENAI_API_KEY":` + rawjson.Quote(key) + `}`
}

// policyArgs go on the command line, where a key that this release does not
// know is fatal. In the file it would be ignored, and the policy with it.
func (a *agent) policyArgs(request providers.Request) ([]string, error) {
	args := []string{"-c", "project_doc_max_bytes=0"}
	if request.Policy.Unrestricted() {
		return append(args, providers.OptionsOf[Options](request).args(request.Policy)...), nil
	}

	var paths []string
	for _, path := range a.visiblePaths(request, homeOf(request)) {
		paths = append(paths, quote(path.Key)+"="+path.Value)
	}
	approval, search := `"never"`, `"disabled"`
	switch request.Policy {
	case providers.PolicyReadOnly, providers.PolicyEdit, providers.PolicyWorkspaceWrite:
	case providers.PolicyAsk:
		args = append(args, "--disable=view_image") // it never asks
	case providers.PolicyWeb:
		search = `"live"`
		fallthrough
	default:
		args = append(args, "--disable=shell_tool", "--disable=view_image")
	}
	if a.noSandbox != nil && request.Policy.ReadsFiles() {
		return nil, a.noSandbox
	}
	args = append(args, "-c", "approval_policy="+approval)
	if request.Isolation.Is(providers.Container) && request.Policy == providers.PolicyWorkspaceWrite { // which then confines it
		args = append(args, "-c", `sandbox_mode="danger-full-access"`)
	} else {
		args = append(args, "-c", `default_permissions="job"`, "-c", "permissions.job.filesystem={"+strings.Join(paths, ",")+"}")
	}
	return append(args,
		"-c", `shell_environment_policy.inherit="core"`, // keeps keys from the shell
		"-c", "web_search="+search,
		"-c", "agents.enabled=false",
	), nil
}

// visiblePaths are those of a permissions profile which, unlike the read-only sandbox, also hides the files outside it.
func (a *agent) visiblePaths(request providers.Request, home string) rawjson.Object {
	const read, write = `"read"`, `"write"`
	paths := rawjson.Object{{Key: ":minimal", Value: read}, {Key: a.install, Value: read}}
	if len(request.Skills) > 0 {
		paths.Set(filepath.Join(home, "skills"), read)
	}
	if request.Policy == providers.PolicyReadOnly {
		paths.Set(request.Dir, read)
	} else if request.Policy.ReadsFiles() {
		paths.Set(request.Dir, write)
		paths.Set(driver.TempOf(request), write)
	}
	return paths
}

func (o Options) args(policy providers.Policy) []string {
	if policy == providers.PolicyFull {
		o.SandboxMode, o.ApprovalPolicy = cmp.Or(o.SandboxMode, "danger-full-access"), cmp.Or(o.ApprovalPolicy, "never")
	}
	var args []string
	if o.SandboxMode != "" {
		args = append(args, "-c", "sandbox_mode="+quote(o.SandboxMode))
	}
	if o.ApprovalPolicy != "" {
		args = append(args, "-c", "approval_policy="+quote(o.ApprovalPolicy))
	}
	for _, dir := range o.AdditionalDirectories {
		args = append(args, "--add-dir="+string(dir))
	}
	return args
}

// quote returns a TOML string. Codex would silently take an invalid one as literal text.
func quote(text string) string { return strings.ReplaceAll(rawjson.Quote(text), "\x7f", `\u007f`) }
