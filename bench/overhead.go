//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/gofrs/flock"
)

const (
	schema = `{"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}`
	// jsonJob has a provider that repeats its prompt pass the schema.
	jsonJob   = `prompt: '{"text": "{{ text }}"}', cases: cases.csv, schema: ` + schema
	echoSuite = "concurrency: 16\njobs: [{id: job, provider: echo, " + jsonJob + "}]"
	newRun    = "agentbatch run suite.yaml --out $(mktemp -d -p .)"

	promptfoo = "PROMPTFOO_DISABLE_TELEMETRY=1 PROMPTFOO_DISABLE_UPDATE=1 promptfoo eval --no-cache --no-table --no-progress-bar -j 16 -o results.json"
)

// forPromptfoo writes the same work for it: each prompt is given back by a program, and checked against the schema.
func (l *lab) forPromptfoo(provider string) {
	l.write("promptfooconfig.yaml", `{prompts: ['{"text": "{{text}}"}'], providers: [`+provider+`], tests: file://cases.csv,
  defaultTest: {assert: [{type: is-json, value: `+schema+`}]}}`)
}

func startUp(l *lab) {
	l.cases(1)
	l.write("suite.yaml", echoSuite)
	l.forPromptfoo("echo")
	peer := "promptfoo " + seconds(l.medians(3, promptfoo)[0].wall)
	for i, c := range l.medians(21, "exec agentbatch validate suite.yaml", "exec agentbatch run suite.yaml") {
		row([]string{"`validate`", "`run`"}[i]+" of one `echo` trial", seconds(c.wall), peer, "25 ms", c.wall <= 25*time.Millisecond)
	}
}

func commands(l *lab) {
	l.cases(5000)
	// The prompt comes on stdin from us, and as an argument from the others; promptfoo adds two more.
	l.write("suite.yaml", "concurrency: 16\nproviders: {command: {command: [cat]}}\njobs: [{id: job, provider: command, "+jsonJob+"}]")
	l.forPromptfoo(`"exec: /usr/bin/printf %s%.0s%.0s"`)
	costs := l.medians(5, newRun, `xargs -d '\n' -P16 -n1 /usr/bin/printf %s < texts.txt`)
	const work = "5,000 `command` trials"
	ours, times := seconds(costs[0].wall), ratio(costs[0].wall, costs[1].wall)
	row(work, ours, fmt.Sprintf("`xargs -P16` %s: %.2fx its time", seconds(costs[1].wall), times), "1.25x", times <= 1.25)
	for _, peer := range []struct {
		name, line string
		target     float64
	}{{"GNU parallel", "parallel --will-cite -j16 --joblog jobs --results results /usr/bin/printf %s :::: texts.txt", 4}, {"promptfoo", promptfoo, 20}} {
		wall := l.run(peer.line).wall
		faster := ratio(wall, costs[0].wall)
		row(work, ours, fmt.Sprintf("%s %s: %.1fx faster", peer.name, seconds(wall), faster), fmt.Sprint(peer.target, "x"), faster >= peer.target)
	}
}

func echoes(l *lab) {
	l.write("suite.yaml", echoSuite)
	l.cases(100_000)
	small := l.sized(newRun)
	rate := 100_000 / small.wall.Seconds()
	row("100,000 `echo` trials", fmt.Sprintf("%v: %.0f a second", small, rate), "", "15,000 a second, 100 MB", rate >= 15_000 && small.peak <= 100)
	l.cases(1_000_000)
	large := l.sized(newRun)
	const slack = 12 // for ten times the work
	growth := ratio(large.wall, small.wall)
	row("1,000,000 `echo` trials", large.String(), fmt.Sprintf("%.1fx the time of 100,000", growth), "linear, 400 MB", growth <= slack && large.peak <= 400)
}

func readers(l *lab) {
	l.write("suite.yaml", echoSuite)
	for _, size := range []int{25_000, 100_000} {
		l.cases(size)
		l.write(fmt.Sprint(size, "/suite.yaml"), echoSuite)
		l.run(fmt.Sprintf("mv cases.csv %d; agentbatch run %[1]d/suite.yaml --out %[1]d/run", size))
	}
	for _, reader := range [][2]string{
		{"run --resume", "run $N/suite.yaml --out $N/run --resume"},
		{"status", "status $N/run"},
		{"compare", "compare $N/run $N/run"},
		{"report", "report $N/run"},
		{"report` as `html", "report $N/run -o out.html"},
		{"report` as `markdown", "report $N/run -o out.md"},
		{"report` as `junit", "report $N/run -o out.xml"},
		{"report` as `csv", "report $N/run -o out.csv"},
		{"report` as `jsonl", "report $N/run -o out.jsonl"},
		{"report` as `atif", "report $N/run --format atif -o out$N"},
	} {
		at := func(size int) cost {
			return l.sized("agentbatch " + os.Expand(reader[1], func(string) string { return strconv.Itoa(size) }))
		}
		quarter, whole := at(25_000), at(100_000)
		growth := ratio(whole.wall, quarter.wall)
		row("`"+reader[0]+"`, 100,000 trials", whole.String(), fmt.Sprintf("%.1fx the time of 25,000", growth), "5 s, 200 MB, linear",
			whole.wall <= 5*time.Second && whole.peak <= 200 && growth <= 6)
	}
}

const (
	admitted     = 8
	admittedWork = 2 * time.Second
)

// admit plays a provider that serves only so many at once.
func admit() (exitCode int) {
	const rateLimited = 75
	for slot := range admitted {
		if free, _ := flock.New(filepath.Join(os.Getenv("AGENTBATCH_SUITE_DIR"), fmt.Sprint("slot", slot))).TryLock(); free {
			time.Sleep(admittedWork)
			fmt.Println("done")
			return 0
		}
	}
	return rateLimited
}

func limited(l *lab) {
	const trials = 240
	self, err := os.Executable()
	must(err)
	l.cases(trials)
	l.write("suite.yaml", fmt.Sprintf("concurrency: 32\nproviders: {command: {command: [%q, admit]}}\njobs: [{id: job, provider: command, prompt: '{{ text }}', cases: cases.csv}]", self))
	wall, ideal := l.run(newRun).wall, trials/admitted*admittedWork // exit code 0 says that none was lost
	times := ratio(wall, ideal)
	row("240 trials, 32 at a time, on a provider that admits 8", seconds(wall), fmt.Sprintf("ideal %s: %.2fx", seconds(ideal), times), "1.15x", times <= 1.15)
}

func workspaces(l *lab) {
	for file := range 5000 {
		l.write(fmt.Sprintf("repository/%d/%d/%d.txt", file%20, file%250, file), l.words(10+l.random.IntN(1000)))
	}
	l.run("cd repository && git init -q && git add -A && git -c user.name=bench -c user.email=bench@localhost commit -qm Start && git gc -q")
	peer := l.run(`seq 200 | xargs -P4 -n1 sh -c 'git clone -q repository clone$0 && rm -rf clone$0'`).wall
	for _, c := range [][2]string{{"with a file changed in each", "echo more >> 0/0/0.txt"}, {"none of which can be reused", "touch ../beside"}} {
		l.write("suite.yaml", "concurrency: 4\nproviders: {command: {command: [sh]}}\n"+
			"jobs: [{id: job, provider: command, repeat: 200, workspace: {git: repository}, prompt: '"+c[1]+"'}]")
		ours := l.run(newRun).wall
		row("200 workspaces of 5,000 files, "+c[0], seconds(ours), fmt.Sprintf("`git clone` and `rm` %s: %.2fx its time", seconds(peer), ratio(ours, peer)), "1x", ours <= peer)
	}
}

func isolations(l *lab) {
	l.cases(500)
	line := func(isolation string) string {
		l.write(isolation+".yaml", "concurrency: 4\nproviders: {command: {command: [cat]}}\njobs: [{id: job, provider: command, isolation: "+isolation+", "+jsonJob+"}]")
		return "agentbatch run " + isolation + ".yaml --out $(mktemp -d -p .)"
	}
	costs := l.medians(3, line("none"), line("sandbox"), line("screen"))
	for i, name := range []string{"sandbox", "screen"} {
		fmt.Printf("| 500 `command` trials under `isolation: %s` | %s | none %s | | |\n", name, seconds(costs[i+1].wall), seconds(costs[0].wall))
	}
}
