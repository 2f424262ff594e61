package contract

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/internal/modelsim"
	"github.com/agentbatch/agentbatch/providers"
)

// These tests take the ways in which CLIs are reported to fail, and have a shell script play each CLI.

// dialect is the output of a CLI.
type dialect struct {
	name string
	// working is a record of a turn that goes on, and answer and failure are records that end it. %s is a text.
	working, answer, failure string
}

const (
	stepsWorking = `{"type":"step_finish","part":{"reason":"tool-calls"}}`
	stepsAnswer  = `{"type":"step_start","part":{"messageID":"m"}}` + "\n" + `{"type":"text","part":{"messageID":"m","text":"%s"}}` + "\n" +
		`{"type":"step_finish","part":{"reason":"stop"}}`
	stepsFailure  = `{"type":"error","error":{"type":"provider.quota","message":"%s"}}`
	claudeWorking = `{"type":"assistant","message":{"content":[{"type":"text","text":"Looking."}]}}`
	claudeAnswer  = `{"type":"assistant","message":{"model":"other","content":[{"type":"text","text":"Done."}]}}` + "\n" +
		`{"type":"result","subtype":"success","num_turns":1,"result":"%s"}`
	claudeFailure = `{"type":"result","subtype":"success","is_error":true,"result":"%s"}`
)

var dialects = []dialect{
	{"claude", claudeWorking, claudeAnswer, claudeFailure},
	{"qwen", claudeWorking, claudeAnswer, claudeFailure},
	{"opencode", stepsWorking, stepsAnswer, stepsFailure},
	{"agent", stepsWorking, stepsAnswer, stepsFailure},
	{
		"codex", `{"type":"item.completed","item":{"type":"agent_message","text":"Looking."}}`,
		`{"type":"item.completed","item":{"type":"agent_message","text":"%s"}}` + "\n" + `{"type":"turn.completed"}`,
		`{"type":"turn.failed","error":{"message":"%s"}}`,
	},
	{
		"gemini", `{"type":"tool_use","tool_id":"1"}` + "\n" + `{"type":"tool_result","tool_id":"1"}`,
		`{"type":"message","role":"assistant","content":"%s"}` + "\n" + `{"type":"result","status":"success"}`,
		`{"type":"result","status":"error","error":{"message":"%s: daily quota"}}`,
	},
}

func prints(records, text string) string {
	return "cat <<'END'\n" + strings.Replace(records, "%s", text, 1) + "\nEND\n"
}

func (d dialect) works() string              { return prints(d.working, "") }
func (d dialect) answers(text string) string { return prints(d.answer, text) }

// play has a script stand in for a CLI, and runs a job on it.
func (m *machine) play(cli, script, job string) *manifest.Manifest {
	m.Helper()
	m.Write("suite/cli", "#!/bin/sh\ncase \"$*\" in --version|--help|auth*|sandbox*|*/status) echo 2.0.0 --disable-tools; exit;; esac\n"+script)
	must(m.T, os.Chmod(m.Path("suite/cli"), 0o700))
	m.Env[1] = "PATH=/usr/bin:/bin"
	stored, _ := m.run("providers: {" + cli + ": {executable: ./cli}}\ndefaults: {timeout: 1m}\njobs: [{id: job, prompt: Hello, provider: " + cli + ", " + job + "}]")
	return stored
}

func forEachDialect(t *testing.T, test func(*machine, dialect)) {
	t.Helper()
	t.Parallel()
	var waiting sync.WaitGroup // they mostly sleep, so they need not queue for a processor
	for _, d := range dialects {
		waiting.Go(func() { t.Run(d.name, func(t *testing.T) { test(newSerialMachine(t, nil), d) }) })
	}
	waiting.Wait()
}

func TestACLIThatAnswersAndStaysIsStopped(t *testing.T) {
	forEachDialect(t, func(m *machine, d dialect) {
		result := m.play(d.name, d.answers("OK")+"sleep 600", "").Results[0]
		m.want(result, manifest.Passed, "")
		equal(m, "it was stopped long before its timeout", *result.DurationMS < 30_000, true)
	})
}

func TestTheLastResultWinsAfterBackgroundWork(t *testing.T) {
	m, d := newMachine(t, nil), dialects[0]
	script := prints(`{"type":"system","subtype":"task_started","task_id":"1"}`, "") + d.answers("A") + "sleep 7\n" + d.answers("B")
	equal(m, "text", known(m.play(d.name, script, "").Results[0].Text), "B")
}

func TestSilenceIsAStallThatCanBeRetried(t *testing.T) {
	forEachDialect(t, func(m *machine, d dialect) {
		result := m.play(d.name, d.works()+"sleep 600", "idle_timeout: 1s, retries: 1").Results[0]
		m.want(result, manifest.Errored, providers.KindStalled)
		equal(m, "attempts that keep their transcript", len(result.Attempts) == 2 && result.Attempts[0].Transcript != "", true)
	})
}

func TestOutputThatEndsEarlyIsNoAnswer(t *testing.T) {
	forEachDialect(t, func(m *machine, d dialect) {
		cut := strings.TrimSuffix(d.answer, "}")
		for _, script := range []string{"", d.works(), d.works() + prints(cut, "{}")} {
			m.want(m.play(d.name, script, "schema: {type: object}").Results[0], manifest.Errored, providers.KindProtocol)
		}
	})
}

func TestNoiseAndAHugeLineDoNotHideTheAnswer(t *testing.T) {
	forEachDialect(t, func(m *machine, d dialect) {
		const noise = `[ -f /dev/stdout ] || exit 9 # a pipe would lose the end of a long write
			echo Loaded cached credentials.; echo '{"type":"new"}'; echo 'Error: 429 rate limit' >&2
			printf '{"type":"x","output":"'; head -c 70000000 /dev/zero | tr '\0' x; echo '"}'
		`
		result := m.play(d.name, noise+d.answers("usage limit reached"), "").Results[0]
		m.want(result, manifest.Passed, "")
		equal(m, "text", known(result.Text), "usage limit reached")
	})
}

func TestAUsageLimitIsWaitedOut(t *testing.T) {
	forEachDialect(t, func(m *machine, d dialect) {
		script := "if mkdir $HOME/met 2>/dev/null; then\n" + prints(d.failure, "You have hit your usage limit, try again in 2 seconds") + "exit; fi\n" + d.answers("OK")
		result := m.play(d.name, script, "").Results[0]
		m.want(result, manifest.Passed, "")
		equal(m, "first attempt", known(result.Attempts[0].Reason).Kind, providers.KindUsageLimit)
		equal(m, "it waited for the reset", result.Attempts[1].StartedAt.Before(known(result.ResetsAt)), false)
	})
}

func TestStartsThatCollideAreRetried(t *testing.T) {
	forEachDialect(t, func(m *machine, d dialect) {
		const lock = `[ -d $HOME/warm ] && ! mkdir $HOME/lock && { echo "Error: database is locked" >&2; exit 1; }
			sleep 0.3; rmdir $HOME/lock; mkdir -p $HOME/warm
		`
		equal(m, "passed", m.play(d.name, lock+d.answers("OK"), "repeat: 5").Summary.Passed, 5)
	})
}

func TestALostRaceForTheRefreshTokenCostsNoTrial(t *testing.T) {
	forEachDialect(t, func(m *machine, d dialect) {
		// The first is alone. Of those that then overlap, all but one lose.
		const race = `mkdir $HOME/first 2>/dev/null || mkdir $HOME/second 2>/dev/null || [ -d $HOME/refreshed ] ||
				{ echo "Error: your refresh token was already used" >&2; exit 41; }
			[ -d $HOME/second ] && sleep 1 && mkdir -p $HOME/refreshed
		`
		stored := m.play(d.name, race+d.answers("OK"), "repeat: 5")
		equal(m, "passed", stored.Summary.Passed, 5)
		equal(m, "the third trial's first attempt", known(stored.Results[2].Attempts[0].Reason).Kind, providers.KindAuth)
	})
}

func TestAnotherModelThanTheOneAskedForIsFlagged(t *testing.T) {
	m, d := newMachine(t, nil), dialects[0]
	equal(m, "warnings", fmt.Sprint(m.play(d.name, d.answers("OK"), "model: sonnet").Results[0].Warnings), "[sonnet was asked for, and other answered]")
}

func TestAChangedCLIVersionIsReportedOnResume(t *testing.T) {
	m, d := newMachine(t, nil), dialects[0]
	m.play(d.name, d.answers("OK"), "")
	m.Write("suite/cli", "#!/bin/sh\necho 3.0.0")
	_, code := m.agentbatch(nil, "run", m.Path("suite/suite.yaml"), "--resume", "--out", m.Path("run"))
	stored, err := manifest.Read(m.Path("run"))
	must(t, err)
	program := stored.Run.Providers[d.name]
	equal(m, "exit code and versions", fmt.Sprint(code, " ", known(program.Version), program.EarlierVersions), "0 3.0.0[2.0.0]")
}

func TestPricesKeepABudget(t *testing.T) {
	m := newMachine(t, func(*modelsim.Request) modelsim.Reply { return ok }, devin)
	stored, code := m.run(`{concurrency: 1, budget: {usd: 0.25}, jobs: [{id: job, provider: "devin:small", prompt: Hello, repeat: 5}],
		providers: {devin: {price: {small: {input: 1000, output: 1500, cache_read: 250}}}}}`)
	equal(m, "cost", fmt.Sprintf("%.4f", known(stored.Results[0].CostUSD)), "0.1000")
	equal(m, "exit code and trials", fmt.Sprint(code, stored.Summary.Counts), "3 {5 3 0 0 2 0}")
	m.want(stored.Results[4], manifest.Skipped, providers.KindBudget)
}

func TestFullAsRootIsRefusedBeforeTheRun(t *testing.T) {
	m := newMachine(t, nil)
	m.play("claude", dialects[0].answers("OK"), "")
	_, code := m.agentbatch(nil, "call", "--provider=claude", "--executable", m.Path("suite/cli"), "--policy=full", "Hello")
	equal(m, "it is refused", code == 2, os.Geteuid() == 0)
}

func TestThePromisesNameTestsThatExist(t *testing.T) {
	var all strings.Builder
	must(t, filepath.WalkDir("../..", func(path string, entry fs.DirEntry, err error) error {
		if entry.IsDir() && entry.Name() == "node_modules" {
			return fs.SkipDir
		}
		if all.WriteString(entry.Name() + "("); strings.HasSuffix(path, "_test.go") {
			source, _ := os.ReadFile(path)
			all.Write(source)
		}
		return err
	}))
	page, err := os.ReadFile("../../docs/reliability.md")
	must(t, err)
	for _, name := range regexp.MustCompile(`\b(?:Test|Fuzz)[A-Z]\w+|[\w-]+\.txtar`).FindAllString(string(page), -1) {
		if !strings.Contains(all.String(), name+"(") {
			t.Errorf("there is no %s", name)
		}
	}
}
