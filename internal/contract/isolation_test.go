package contract

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/internal/modelsim"
	"github.com/agentbatch/agentbatch/internal/reaper"
	"github.com/agentbatch/agentbatch/internal/verify"
	"github.com/agentbatch/agentbatch/providers"
)

const (
	inSandbox = "type: sandbox"
	inPodman  = "type: docker, engine: podman, image: " + testImage
	// shellSuite has a provider that runs its prompt.
	shellSuite = "providers: {command: {command: [sh]}}\n"
)

// isolating gives a machine bubblewrap, podman and screen.
func (m *machine) isolating() *machine {
	screens, err := reaper.TempDir() // a socket's path has to be short
	must(m.T, err)
	m.Link("screens", screens)
	m.Env = slices.Concat(m.Env, engineFor(m.T, inContainer), []string{"PATH=" + m.Path("bin") + ":" + pathWithCLIs(m.T), "SCREENDIR=" + screens})
	return m
}

// confined runs a test in the sandbox and in a container. isolation is the inside of a flow mapping.
func confined(t *testing.T, test func(m *machine, isolation string)) {
	t.Helper()
	t.Parallel()
	for name, isolation := range map[string]string{"sandbox": inSandbox, "podman": inPodman} {
		t.Run(name, func(t *testing.T) { test(newMachine(t, nil).isolating(), isolation) })
	}
}

func (m *machine) output(program string, args ...string) string {
	cmd := exec.CommandContext(m.Context(), program, args...)
	cmd.Env = m.Env
	output, _ := cmd.Output()
	return string(output)
}

func (m *machine) eventually(what string, holds func() bool) {
	m.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			m.Fatal("gave up waiting until " + what)
		}
	}
}

func TestAConfinedAgentDoesItsTaskAndNothingElse(t *testing.T) {
	t.Parallel()
	for name, isolation := range map[string]string{"sandbox": inSandbox, "podman": inPodman} {
		for _, agent := range []agentCLI{claude, codex} {
			t.Run(name+"/"+agent.Name, func(t *testing.T) {
				var m *machine
				m = newMachine(t, func(r *modelsim.Request) modelsim.Reply {
					return calling(func(agentCLI) []modelsim.Call {
						return []modelsim.Call{
							agent.Read(m.Path("planted.txt")), agent.Shell("cat ~/planted.txt " + m.Path("suite/*") + " " + m.Path("run/*")),
							agent.Write(m.Path("escaped")), agent.Shell("touch ~/escaped ../escaped " + m.Path("suite/escaped")),
							agent.Shell("cat set-up ~/set-up > solved"),
						}
					})(agent, r)
				}, agent).isolating()
				m.Env = slices.DeleteFunc(m.Env, func(pair string) bool { return pair == "IS_SANDBOX=1" })
				m.Write("planted.txt", "PLANTED")
				m.Write("suite/hidden/check.sh", `[ "$(cat solved)" = "ab" ] && [ -O solved ] && ! cat $HOME/planted.txt`)
				result := m.trial(agent.Name, `policy: full, isolation: {`+isolation+`}, prompt: Go, followups: [Again], vars: {expected: PLANTED},
					workspace: {keep: always, setup: "printf a > set-up; printf b > ~/set-up"}, checks: [{run: sh check.sh, copy: hidden}]`)
				m.want(result, manifest.Passed, "")
				equal(m, "the patch's files", fmt.Sprint(result.Changed), "[solved]")
				equal(m, "it read a hidden file", strings.Contains(m.lastRequest().Body, "PLANTED"), false)
				equal(m, "it wrote outside", m.Has("escaped") || m.Has("suite/escaped"), false)
				equal(m, "the second turn knows the first", m.lastRequest().Says("Go") && m.lastRequest().Says("Again"), true)
			})
		}
	}
}

func TestWhatAConfinedCommandSees(t *testing.T) {
	confined(t, func(m *machine, isolation string) {
		for _, name := range []string{"data/a", "suite/near/b", "suite/far", "suite/.agentbatch/runs/old/journal.jsonl", "out/.keep", ".tool/c", "odd, \"name\"/d"} {
			m.Write(name, name+" ")
		}
		m.Write("suite/cases.csv", "id,answer\n1,SECRET\n")
		m.Write("suite/grade.sh", ". $AGENTBATCH_SUITE_DIR/helper.sh")
		m.Write("suite/helper.sh", "grep -q data/a && [ ! -e ~/rigged ] && [ $https_proxy$http_proxy = kept ]")
		m.Write("suite/compare.sh", "grep -f $AGENTBATCH_SUITE_DIR/expected.txt 2>&1")
		m.Write("suite/runs/before/journal.jsonl", "EARLIER")
		m.Write("suite/runs/before/lock", "")
		m.Write("suite/expected.txt", "x")
		m.Env = append(m.Env, "TOKEN=a-secret-value", "https_proxy=kept", "http_proxy=removed")
		stored, _ := m.run(shellSuite + `
defaults: {provider: command, cases: cases.csv, env_remove: [http_proxy]}
jobs:
  - id: mounts
    isolation: {` + isolation + `, read: [../data, near, ~/.tool, '../odd, "name"'], write: {/out: ../out}}
    env: {TOKEN: "${TOKEN}", LINES: "one\ntwo"}
    prompt: cat $HOME/data/a $HOME/suite/near/b $HOME/suite/far ~/.tool/c $HOME/odd*/d; touch $HOME/data/new /out/new ~/rigged; echo "$LINES" $TOKEN; grep -ls a-secret-valu[e] /proc/*/cmdline; true
    checks: [{run: sh $AGENTBATCH_SUITE_DIR/grade.sh}]
  - id: hidden-inside-what-is-shown
    isolation: {` + isolation + `}
    cwd: .
    prompt: cat far cases.csv suite.yaml .agentbatch/runs/old/* runs/*/*; touch made
  - id: a-check-out-of-sight
    isolation: {` + isolation + `}
    prompt: echo x
    checks: [{run: sh $AGENTBATCH_SUITE_DIR/compare.sh}]
  - {id: no-such-program, isolation: {` + isolation + `}, prompt: echo x, checks: [{run: [no-such-program]}]}
  - {id: wrong, isolation: {` + isolation + `}, prompt: echo x, checks: [{run: [./never-written]}]}
  - {id: network, isolation: {` + isolation + `}, prompt: curl --silent $URL/page}
  - {id: no-network, isolation: {` + isolation + `, network: false}, prompt: curl --silent $URL/page || echo cut off}
  - {id: timeout, isolation: {` + isolation + `}, timeout: 5s, prompt: "trap 'echo asked >&2; exit' TERM; setsid sleep 600 & wait"}
  - {id: codes, isolation: {` + isolation + `}, prompt: echo x, checks: [{run: exit 125, not: true}, {run: exit 130, not: true}]}
`)
		results := stored.Results
		m.want(results[0], manifest.Passed, "")
		equal(m, "what it read", known(results[0].Text), `data/a suite/near/b .tool/c odd, "name"/d one`+"\ntwo ***\n")
		equal(m, "what it wrote", fmt.Sprint(m.Has("data/new"), m.Has("out/new"), m.Has("suite/made")), "false true true")
		equal(m, "what it read in place", known(results[1].Text), "suite/far ")
		m.want(results[2], manifest.Errored, providers.KindCheckError)
		m.want(results[3], manifest.Errored, providers.KindCheckError)
		m.want(results[4], manifest.Failed, providers.KindCheck)
		equal(m, "with and without the network", known(results[5].Text)+known(results[6].Text), "A page.cut off\n")
		m.want(results[8], manifest.Passed, "")
		m.want(results[7], manifest.Failed, providers.KindTimeout)
		equal(m, "it was asked to stop", strings.HasPrefix(results[7].Attempts[0].StderrTail, "asked\n"), true)
	})
}

func TestACheckThatTheSandboxRobsOfItsProgramIsAnError(t *testing.T) {
	m := newMachine(t, nil).isolating()
	m.Link("bin/ls", "/usr/bin/true")
	stored, _ := m.run(`
defaults: {provider: echo, prompt: x}
jobs:
  - {id: hidden, isolation: sandbox, checks: [{run: cd . && ls /nowhere}]}
  - {id: shown, isolation: {type: sandbox, read: ~/bin}, checks: [{run: cd . && ls /nowhere}]}
  - {id: wrong, isolation: sandbox, checks: [{run: cat ls}]}
`)
	m.want(stored.Results[0], manifest.Errored, providers.KindCheckError)
	m.want(stored.Results[1], manifest.Passed, "")
	m.want(stored.Results[2], manifest.Failed, providers.KindCheck)
}

func TestTheSandboxNeedsNoPrivilege(t *testing.T) {
	m := newMachine(t, nil).isolating()
	dir, err := reaper.TempDir()
	must(t, err)
	m.Write("script", `cd "$1" && cp "$2" agentbatch && chmod 777 . && echo PLANTED > planted && chmod 755 *
		[ "$(id -u)" = 0 ] && drop="setpriv --reuid=4321 --regid=4321 --clear-groups"
		HOME=$1 $drop ./agentbatch call --provider=command --command=sh --isolation=sandbox --workspace={} 'cat ~/planted || echo hidden' 2>&1`)
	equal(m, "the answer", m.output("/bin/sh", m.Path("script"), dir, m.Path("bin/agentbatch")), "hidden\n")
}

func TestTrialsDoNotSeeEachOther(t *testing.T) {
	confined(t, func(m *machine, isolation string) {
		m.Write("meet/.keep", "")
		stored, _ := m.run(shellSuite + `jobs: [{id: job, provider: command, repeat: 2, timeout: 1m, isolation: {` + isolation + `, write: ../meet}, prompt: '
			touch mine ~/mine /tmp/mine $TMPDIR/mine; echo $PWD $TMPDIR > $HOME/meet/${AGENTBATCH_TRIAL##*/};
			until [ -s $HOME/meet/1 -a -s $HOME/meet/2 ]; do sleep 0.1; done;
			find $(cat $HOME/meet/?) -name mine | wc -l; touch $HOME/meet/.${AGENTBATCH_TRIAL##*/}; until [ -e $HOME/meet/.1 -a -e $HOME/meet/.2 ]; do sleep 0.1; done'}]`)
		for _, result := range stored.Results {
			equal(m, "the files of both that one finds", known(result.Text), "2\n")
		}
	})
}

// Between two turns we write to the scratch directory and mount onto the home, both of which the agent can change.
func TestALinkThatAnAgentLeavesIsNotFollowed(t *testing.T) {
	var m *machine
	m = newMachine(t, func(r *modelsim.Request) modelsim.Reply {
		return calling(func(agentCLI) []modelsim.Call {
			return []modelsim.Call{codex.Shell("ln -sf " + m.Path("precious") + " $CODEX_HOME/config.toml && mv ~/tools ~/moved && ln -s /oldroot" + m.Path("empty") + " ~/tools && echo LINKED")}
		})(codex, r)
	}, codex).isolating()
	m.Write("precious", "mine")
	m.Write("tools/one", "")
	must(t, os.Mkdir(m.Path("empty"), 0o700))
	m.want(m.trial("codex", "policy: full, isolation: {type: sandbox, read: ~/tools/one}, prompt: Go, followups: [Again]"), manifest.Passed, "")
	equal(m, "the links were made", strings.Contains(m.lastRequest().ToolResults[0], "LINKED"), true)
	equal(m, "the user's files", fmt.Sprint(read(t, m.Path("precious")), m.Has("empty/one")), "minefalse")
}

func TestSavedLoginsReachAConfinedCLI(t *testing.T) {
	t.Parallel()
	for name, isolation := range map[string]string{"sandbox": inSandbox, "podman": inPodman} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t, func(*modelsim.Request) modelsim.Reply { return ok }, claude, opencode).isolating()
			m.Write(".claude/settings.json", `{"env": {"ANTHROPIC_BASE_URL": "$URL"}}`)
			m.Write(".claude/.credentials.json", `{"claudeAiOauth": {"accessToken": "dummy-subscription", "refreshToken": "dummy",
				"expiresAt": 4102444800000, "scopes": ["user:inference"], "subscriptionType": "max"}}`)
			m.want(m.trial("claude", "prompt: Hello, isolation: {"+isolation+"}"), manifest.Passed, "")
			equal(m, "Claude's token", m.lastRequest().Credential, "dummy-subscription")
			if isolation == inPodman {
				return
			}

			config := ".config/opencode/opencode.jsonc"
			m.Write(config, strings.Replace(read(t, m.Path(config)), `, "apiKey": "{file:./key}"`, "", 1))
			m.Write("logins.json", `[{"id": "cred_1", "integrationID": "sim", "label": "saved", "active": true, "value": {"type": "key", "key": "dummy-saved-key"}},
				{"id": "cred_2", "integrationID": "other", "label": "saved", "active": true, "value": {"type": "oauth", "methodID": "browser", "refresh": "r", "access": "a", "expires": 1}}]`)
			m.output("env", "opencode", "auth", "import", "--standalone", m.Path("logins.json"))
			m.want(m.trial("opencode", "prompt: Hello, followups: [Again], isolation: sandbox"), manifest.Passed, "")
			equal(m, "OpenCode's key", m.lastRequest().Credential, "dummy-saved-key")
			_, code := m.agentbatch(nil, "call", "--provider=opencode:other/model", "--isolation=sandbox", "Hello")
			equal(m, "exit code with a login by OAuth", code, 2)
		})
	}
}

func TestEachCaseHasItsImageAndLimits(t *testing.T) {
	m := newMachine(t, func(*modelsim.Request) modelsim.Reply { return ok }, claude).isolating()
	const job = shellSuite + `jobs: [{id: job, provider: command, cases: [{id: a, tag: latest}, {id: b, tag: %s}], checks: [{run: "[ -e /other ]"}],
		isolation: {type: docker, engine: podman, image: "` + testImage + `:{{ tag }}", cpus: 0.5, memory: 64m},
		prompt: "cat /sys/fs/cgroup/memory.max /sys/fs/cgroup/memory/memory.limit_in_bytes /sys/fs/cgroup/cpu.max /sys/fs/cgroup/cpu/cpu.cfs_quota_us; true"}]`
	stored, _ := m.run(fmt.Sprintf(job, "other"))
	m.want(stored.Results[0], manifest.Failed, providers.KindCheck)
	m.want(stored.Results[1], manifest.Passed, "")
	equal(m, "limits", fmt.Sprint(strings.Fields(known(stored.Results[1].Text))[:2]), "[67108864 50000]")

	m.Write("missing.yaml", fmt.Sprintf(job, "missing"))
	_, code := m.agentbatch(nil, "run", m.Path("missing.yaml"), "--out", m.Path("never"))
	equal(m, "exit code and run with an image missing", fmt.Sprint(code, m.Has("never")), "2 false")

	_, code = m.agentbatch(nil, "call", "--provider=command", "--command=date", "--isolation={"+inPodman+"}", "Hello")
	equal(m, "exit code where the image lacks the program", code, 2)

	// This machine's Claude stands in for one that was installed in the image.
	path, err := providers.Env{Inherited: m.Env}.LookPath("claude")
	must(t, err)
	m.Env = append(m.Env, "PATH=/usr/bin:/usr/sbin")
	_, code = m.agentbatch(nil, "call", "--provider=claude", "--isolation={"+inPodman+", cli: image}", "Hello")
	equal(m, "exit code where the image has no CLI", code, 2)
	m.want(m.trial("claude", "prompt: Hello, isolation: {"+inPodman+", cli: image, read: {/usr/local/bin/claude: "+path+"}}"), manifest.Passed, "")
	equal(m, "key", m.lastRequest().Credential, verify.Key)
}

func TestNothingIsolatedOutlivesItsTrialOrAgentbatch(t *testing.T) {
	t.Parallel()
	for name, isolation := range map[string]string{"sandbox": inSandbox, "podman": inPodman + ", name: outlives-podman", "screen": "type: screen"} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t, nil).isolating()
			seconds := fmt.Sprint(600+len(isolation), ".", os.Getpid())
			left := func() string {
				screens, _ := os.ReadDir(m.Path("screens"))
				return m.output("pgrep", "-xf", "sleep "+seconds) + m.output("podman", "ps", "--all", "--quiet", "--filter=name=outlives-"+name) + strings.Repeat("screen", len(screens))
			}
			job := shellSuite + `jobs: [{id: job, provider: command, isolation: {` + isolation + `}, timeout: %s, prompt: "trap '' TERM HUP; sleep ` + seconds + `"}]`
			stored, _ := m.run(fmt.Sprintf(job, "3s"))
			m.want(stored.Results[0], manifest.Failed, providers.KindTimeout)
			equal(m, "what is left after a timeout", left(), "")

			m.Write("killed.yaml", fmt.Sprintf(job, "5m"))
			cmd := exec.CommandContext(t.Context(), m.Path("bin/agentbatch"), "run", m.Path("killed.yaml"), "--out", m.Path("killed"))
			cmd.Env = m.Env
			must(t, cmd.Start())
			m.eventually("the agent runs", func() bool { return m.output("pgrep", "-xf", "sleep "+seconds) != "" })
			must(t, cmd.Process.Kill())
			_ = cmd.Wait()
			m.eventually("all is gone", func() bool { return left() == "" })
		})
	}
}

func TestAScreenSessionCanBeWatched(t *testing.T) {
	var m *machine
	m = newMachine(t, func(r *modelsim.Request) modelsim.Reply {
		if len(r.ToolResults) == 0 {
			return modelsim.Reply{Calls: []modelsim.Call{claude.Shell(`printf '%s\033]0;title\a' "$STY $ANTHROPIC_API_KEY"`)}}
		}
		for !m.Has("seen") && m.Context().Err() == nil {
			m.output("screen", "-S", "agentbatch-job-default-claude-1", "-X", "hardcopy", m.Path("copy"))
			if copied, _ := os.ReadFile(m.Path("copy")); strings.Contains(string(copied), ".agentbatch-job-default-claude-1") {
				m.Write("seen", string(copied))
			}
			time.Sleep(100 * time.Millisecond)
		}
		return ok
	}, claude).isolating()
	result := m.trial("claude", "policy: full, isolation: screen, prompt: Watch this")
	m.want(result, manifest.Passed, "")
	equal(m, "exit code and tokens", fmt.Sprint(known(result.Attempts[0].ExitCode), known(result.Usage.Output)), "0 40")
	seen := read(t, m.Path("seen"))
	equal(m, "the screen\n"+seen, strings.Contains(seen, "> Watch this\n\n[Bash] ") && strings.Contains(seen, `claude-1 ***\x1b]0;title`), true)

	stored, _ := m.run(shellSuite + `
defaults: {provider: command, isolation: {type: screen, name: "mine-{{ n }}"}, cases: [{n: 7}]}
jobs:
  - {id: name, prompt: 'echo ${STY#*.} "$$ ^A \\ $0"'}
  - {id: limited, prompt: echo why >&2; exit 75, max_wait: 0}
  - {id: streams, timeout: 20s, prompt: "echo first; echo second >/dev/stdout; screen -X screen sleep 600; read x </dev/tty; echo third"}
`)
	equal(m, "with a second window open, and no terminal", known(stored.Results[2].Text), "first\nsecond\nthird\n")
	equal(m, "the session's name", strings.Fields(known(stored.Results[0].Text))[0], "mine-7")
	m.want(stored.Results[1], manifest.Errored, providers.KindRateLimit)
	equal(m, "stderr", stored.Results[1].Attempts[0].StderrTail, "why\n")
}
