package contract

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/internal/cli"
	"github.com/agentbatch/agentbatch/internal/modelsim"
	"github.com/agentbatch/agentbatch/internal/verify"
	"github.com/agentbatch/agentbatch/providers"
)

// fakes are the programs that the test binary plays, by the name that it is started under.
var fakes = map[string]func(args []string) int{
	"devin":      fakeDevin,
	"agent":      fakeAgent,
	"agentbatch": asInTheManual,
	"mcp-server": func([]string) int {
		_ = os.WriteFile("server-env", []byte(strings.Join(os.Environ(), "\n")), 0o600)
		_ = new(modelsim.Tools).Serve(context.Background()) // until its input ends
		return 0
	},
}

func TestMain(m *testing.M) {
	if fake := fakes[filepath.Base(os.Args[0])]; fake != nil {
		os.Exit(fake(os.Args[1:]))
	}
	os.Exit(m.Run())
}

// machine is a user's computer, with CLIs that are logged in to a simulated model.
type machine struct {
	*testing.T
	*verify.Machine
	// shared has every job and call run with process: shared.
	shared bool
}

func pathWithCLIs(t *testing.T) string {
	t.Helper()
	dir := os.Getenv("AGENTBATCH_TEST_CLIS")
	if dir == "" {
		t.Skip("set AGENTBATCH_TEST_CLIS to run the real CLIs")
	}
	return dir + string(os.PathListSeparator) + os.Getenv("PATH")
}

func newMachine(t *testing.T, script modelsim.Script, agents ...agentCLI) *machine {
	t.Helper()
	t.Parallel()
	return newSerialMachine(t, script, agents...)
}

func newSerialMachine(t *testing.T, script modelsim.Script, agents ...agentCLI) *machine {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("needs symbolic links")
	}
	home := t.TempDir()
	path := filepath.Join(home, "bin")
	if slices.ContainsFunc(agents, func(a agentCLI) bool { return fakes[a.Name] == nil }) {
		path += string(os.PathListSeparator) + pathWithCLIs(t)
	}
	simulated, err := verify.NewMachine(home, path, script)
	must(t, err)
	t.Cleanup(simulated.Close)

	m := &machine{T: t, Machine: simulated}
	self, err := os.Executable()
	must(t, err)
	for name := range fakes {
		m.Link("bin/"+name, self)
	}
	for _, agent := range agents {
		agent.LogIn(m.Machine)
	}
	return m
}

// forEach runs a test for each CLI, and for a real one with each kind of process.
func forEach(t *testing.T, agents []agentCLI, script func(agentCLI, *modelsim.Request) modelsim.Reply, test func(*machine, agentCLI)) {
	t.Helper()
	forThese(t, slices.Concat(agents, sharing(agents...)), script, test)
}

// forThese runs a test once for each CLI as it is given, on a machine of its own.
func forThese(t *testing.T, agents []agentCLI, script func(agentCLI, *modelsim.Request) modelsim.Reply, test func(*machine, agentCLI)) {
	t.Helper()
	t.Parallel()
	for _, agent := range agents {
		t.Run(agent.String(), func(t *testing.T) {
			m := newMachine(t, func(r *modelsim.Request) modelsim.Reply { return script(agent, r) }, agent)
			m.shared = agent.shared
			test(m, agent)
		})
	}
}

// forEachThatWaits is [forEach] for a test that mostly sleeps. They overlap, and so hold only one of the places for parallel tests.
func forEachThatWaits(t *testing.T, agents []agentCLI, script func(agentCLI, *modelsim.Request) modelsim.Reply, test func(*machine, agentCLI)) {
	t.Helper()
	pathWithCLIs(t)
	t.Parallel()
	const startingTime = 3 * time.Second
	var waiting sync.WaitGroup
	for _, agent := range slices.Concat(agents, sharing(agents...)) {
		waiting.Go(func() {
			t.Run(agent.String(), func(t *testing.T) {
				m := newSerialMachine(t, func(r *modelsim.Request) modelsim.Reply { return script(agent, r) }, agent)
				m.shared = agent.shared
				test(m, agent)
			})
		})
		time.Sleep(startingTime)
	}
	waiting.Wait()
}

func always(reply modelsim.Reply) func(agentCLI, *modelsim.Request) modelsim.Reply {
	return func(agentCLI, *modelsim.Request) modelsim.Reply { return reply }
}

// calling has the model make the calls one after another, and then say OK.
func calling(calls func(agentCLI) []modelsim.Call) func(agentCLI, *modelsim.Request) modelsim.Reply {
	return func(agent agentCLI, r *modelsim.Request) modelsim.Reply {
		if rest := calls(agent); len(r.ToolResults) < len(rest) {
			return modelsim.Reply{Calls: rest[len(r.ToolResults):][:1]}
		}
		return ok
	}
}

func (m *machine) lastRequest() *modelsim.Request {
	m.Helper()
	requests := m.Requests()
	if len(requests) == 0 {
		m.Fatal("the model got no request")
	}
	return requests[len(requests)-1]
}

func statuses(calls []providers.ToolCall) string {
	var all []string
	for _, call := range calls {
		all = append(all, string(call.Status))
	}
	return strings.Join(all, " ")
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// agentbatch runs the command line.
func (m *machine) agentbatch(stdin io.Reader, args ...string) (stdout string, code int) {
	m.Helper()
	must(m.T, m.Err)
	args = m.inItsMode(args)
	var output, log bytes.Buffer
	code = cli.Main(m.Context(), cli.Process{Args: args, Environ: m.Env, Stdin: stdin, Stdout: &output, Stderr: &log})
	m.Logf("%s%.2000s", &log, &output)
	return output.String(), code
}

// inItsMode sets the kind of process for a command, in the job file if it has one.
func (m *machine) inItsMode(args []string) []string {
	switch {
	case m.shared && args[0] == "call":
		return append(args, "--process=shared")
	case m.shared && args[0] == "run":
		jobFile := read(m.T, args[1])
		if !strings.Contains(jobFile, "defaults: {") {
			jobFile += "\ndefaults: {}"
		}
		must(m.T, os.WriteFile(args[1], []byte(strings.Replace(jobFile, "defaults: {", "defaults: {process: shared, ", 1)), 0o600))
	}
	return args
}

// run runs a job file.
func (m *machine) run(jobFile string, flags ...string) (*manifest.Manifest, int) {
	m.Helper()
	m.Write("suite/suite.yaml", jobFile)
	must(m.T, os.RemoveAll(m.Path("run")))
	_, code := m.agentbatch(nil, append([]string{"run", m.Path("suite/suite.yaml"), "--out", m.Path("run")}, flags...)...)
	stored, err := manifest.Read(m.Path("run"))
	must(m.T, err)
	return stored, code
}

// trial runs one job, given as the inside of a flow mapping, on one provider.
func (m *machine) trial(provider, job string) manifest.Result {
	m.Helper()
	stored, _ := m.run("defaults: {timeout: 100s}\njobs:\n  - {id: job, "+job+"}", "--provider", provider)
	return stored.Results[0]
}

func (m *machine) want(result manifest.Result, status manifest.Status, kind providers.ErrorKind) {
	m.Helper()
	var reason manifest.Reason
	if result.Reason != nil {
		reason = *result.Reason
	}
	if result.Status != status || reason.Kind != kind {
		m.Fatalf("%s is %s %+v, want %s %s\nwarnings: %q\nattempts: %+v", result.ID, result.Status, reason, status, kind, result.Warnings, result.Attempts)
	}
}

// onlyRequest returns the model request, and checks that nothing else was paid for.
func (m *machine) onlyRequest() *modelsim.Request {
	m.Helper()
	requests := m.Requests()
	if len(requests) != 1 {
		m.Fatalf("the model got %d requests, want 1", len(requests))
	}
	return requests[0]
}

func equal[T comparable](m *machine, what string, got, want T) {
	m.Helper()
	if got != want {
		m.Errorf("%s is %.300s, want %.300s", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func known[T any](value *T) (zero T) {
	if value == nil {
		return zero
	}
	return *value
}
