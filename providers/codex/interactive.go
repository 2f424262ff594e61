package codex

import (
	"regexp"

	"github.com/tidwall/gjson"

	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/providers/internal/driver"
)

// TUI implements [providers.Interactive].
func (a *agent) TUI(request providers.Request) (providers.TUI, error) {
	switch {
	case request.Policy == providers.PolicyAsk: // only the app server can be made to ask about every command
		return providers.TUI{}, providers.NotInteractive("codex", `policy "ask"`)
	case request.Session != "" && request.SystemPrompt != "":
		return providers.TUI{}, providers.NotInteractive("codex", "a system prompt for a session that has begun")
	case request.Session != "" && !driver.IsUUID(request.Session):
		return providers.TUI{}, driver.SessionNotFound(request.Session)
	}
	plan := a.cli.Plan(request)
	if request.Session != "" {
		plan.Arg("resume", request.Session)
	}
	if err := a.planHome(&plan, request); err != nil {
		return providers.TUI{}, err
	}
	if key := a.cli.Env.Get(apiKeyVariable); key != "" { // only exec reads the variable
		plan.Write(homeOf(request), loginFile, loginWith(key))
	}
	policy, err := a.policyArgs(request)
	if err != nil {
		return providers.TUI{}, err
	}
	plan.Arg("--no-daemon", "--no-alt-screen", "--cd="+request.Dir, "-c", "check_for_update_on_startup=false")
	plan.Arg(policy...)
	if request.Model.Name != "" {
		plan.Arg("--model=" + request.Model.Name)
	}
	if request.Model.Effort != "" {
		plan.Arg("-c", "model_reasoning_effort="+quote(request.Model.Effort))
	}
	options := providers.OptionsOf[Options](request)
	plan.Arg(options.Args...)
	for _, image := range options.Images {
		plan.Arg("--image=" + string(image))
	}
	tui := driver.TUI(plan)
	tui.Ready, tui.Reprints = regexp.MustCompile(`(?m)^› \D`), true
	tui.Dialogs = []providers.Dialog{{Shows: "1. Open restricted", Answer: "\r"}, {Shows: "2. Use existing model", Answer: "2"}}
	tui.Follow = driver.Follow(homeOf(request), a.user.dir, "sessions/*/*/*/rollout-*"+request.Session+".jsonl", readRolloutLine)
	return tui, nil
}

func readRolloutLine(line gjson.Result, emit func(providers.Event)) (endsTurn bool) {
	emit(providers.Event{Kind: "raw", Text: line.Raw})
	return line.Get("payload.type").Str == "task_complete"
}
