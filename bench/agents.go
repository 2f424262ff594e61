//go:build linux

package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/agentbatch/agentbatch/internal/modelsim"
)

// A process for each trial costs the same however many there are, so fewer of those are run.
const freshTrials, sharedTrials = 32, 200

// thinking is long enough for 16 trials to be in flight.
const thinking = 3 * time.Second

// agent is a real CLI, with the least configuration that leads it to the simulated model.
type agent struct {
	name string
	// plain is its usual headless command, which reads the prompt on stdin.
	plain string
	// files and env have $URL for the model's address.
	files map[string]string
	env   string
	// freshTarget is how many times less CPU a fresh process is to take.
	freshTarget float64
	// servesMany says that one shared process has many trials at once.
	servesMany bool
}

const quiet = `"privacy": {"usageStatisticsEnabled": false}`

var (
	claude = agent{name: "claude", plain: "claude -p --output-format json", freshTarget: 1, env: "ANTHROPIC_BASE_URL=$URL ANTHROPIC_API_KEY=dummy-key"}
	codex  = agent{name: "codex", plain: "codex exec --json --skip-git-repo-check -", freshTarget: 2, servesMany: true, files: map[string]string{
		".codex/config.toml": "openai_base_url = '$URL/v1'\nanalytics.enabled = false",
		".codex/auth.json":   `{"auth_mode": "apikey", "OPENAI_API_KEY": "dummy-key"}`,
	}}
	opencode = agent{
		name: "opencode", plain: "opencode run --standalone --format json --title job", freshTarget: 1, servesMany: true, env: "OPENCODE_DISABLE_MODELS_FETCH=1",
		files: map[string]string{".config/opencode/opencode.json": `{"model": "sim/model", "providers": {"sim": {"package": "aisdk:@ai-sdk/openai-compatible",
			"settings": {"baseURL": "$URL/v1", "apiKey": "dummy-key"}, "models": {"model": {}}}}}`},
	}
	gemini = agent{
		name: "gemini", plain: "gemini -o json --skip-trust", freshTarget: 1.6, servesMany: true, env: "GOOGLE_GEMINI_BASE_URL=$URL GEMINI_API_KEY=dummy-key",
		files: map[string]string{".gemini/settings.json": `{"model": {"name": "gemini-2.5-pro"}, "security": {"auth": {"selectedType": "gemini-api-key"}}, ` + quiet + `}`},
	}
	qwen = agent{
		name: "qwen", plain: "qwen -o json", freshTarget: 1.6, servesMany: true, env: "OPENAI_BASE_URL=$URL/v1 OPENAI_API_KEY=dummy-key",
		files: map[string]string{".qwen/settings.json": `{"model": {"name": "qwen3-coder-plus"}, "security": {"auth": {"selectedType": "openai"}}, ` + quiet + `}`},
	}
)

func (a agent) measure(l *lab) {
	model, err := modelsim.Start(func(*modelsim.Request) modelsim.Reply {
		time.Sleep(thinking)
		return modelsim.Reply{Text: "OK"}
	})
	must(err)
	defer model.Close()
	for name, content := range a.files {
		l.write(name, strings.ReplaceAll(content, "$URL", model.URL))
	}
	l.env = append(l.env, strings.Fields(strings.ReplaceAll(a.env, "$URL", model.URL))...)
	l.write("project/README.md", l.words(100))

	each := func(trials int, line string) cost {
		l.cases(trials)
		before := len(model.Requests())
		c := l.sampled(line)
		if asked := len(model.Requests()) - before; asked < trials {
			must(fmt.Errorf("%s: the model got only %d requests", line, asked))
		}
		c.cpu /= time.Duration(trials)
		return c
	}
	plainly := `mkdir -p empty; cd empty; xargs -d '\n' -P16 -n1 sh -c 'echo "$0" | ` + a.plain + `' < ../texts.txt`
	each(1, plainly) // a first run makes its databases
	plain := each(freshTrials, plainly)

	compare := func(work, settings string, trials int, target float64, halvesMemory bool) {
		l.write("suite.yaml", "concurrency: 16\njobs: [{id: job, provider: "+a.name+", prompt: '{{ text }}', cases: cases.csv, checks: [{equals: OK}], "+settings+"}]")
		ours := each(trials, newRun)
		less, goal := ratio(plain.cpu, ours.cpu), fmt.Sprint(target, "x")
		if halvesMemory {
			goal += ", half the memory"
		}
		row(fmt.Sprintf("`%s`, %s", a.name, work), fmt.Sprintf("%s, %d MB", seconds(ours.cpu), ours.peak),
			fmt.Sprintf("plain %s, %d MB: %.1fx less CPU", seconds(plain.cpu), plain.peak, less), goal, less >= target && (!halvesMemory || 2*ours.peak <= plain.peak))
	}
	compare("fresh", "process: fresh", freshTrials, a.freshTarget, false)
	compare("shared", "process: shared", sharedTrials, 5, a.servesMany)
	if a.name == "opencode" { // which loads each directory anew
		compare("shared, a workspace for each", "process: shared, workspace: project", sharedTrials, 4, true)
	}
}
