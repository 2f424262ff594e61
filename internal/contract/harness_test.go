package contract

import (
	"bytes"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/internal/cli"
	"github.com/agentbatch/agentbatch/internal/modelsim"
	"github.com/agentbatch/agentbatch/providers"
)

func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) == "devin" {
		os.Exit(fakeDevin(os.Args[1:]))
	}
	os.Exit(m.Run())
}

// machine is a user's computer, with CLIs that are logged in to a simulated model.
type machine struct {
	*testing.T
	*modelsim.Server
	home string
	env  []string
}

func newMachine(t *testing.T, script modelsim.Script, agents ...agentCLI) *machine {
	t.Helper()
	realCLIs := os.Getenv("AGENTBATCH_TEST_CLIS")
	if realCLIs == "" && slices.ContainsFunc(agents, func(a agentCLI) bool { return a.name != devin.name }) {
		t.Skip("set AGENTBATCH_TEST_CLIS to run the real CLIs")
	}
	if runtime.GOOS == "windows" {
		t.Skip("needs symbolic links")
	}
	t.Parallel()
	server, err := modelsim.Start(script)
	must(t, err)
	t.Cleanup(server.Close)

	m := &machine{T: t, Server: server, home: t.TempDir()}
	self, err := os.Executable()
	must(t, err)
	m.link("bin/devin", self)
	path := strings.Join([]string{m.path("bin"), realCLIs, os.Getenv("PATH")}, string(os.PathListSeparator))
	m.env = []string{"HOME=" + m.home, "PATH=" + path, "LANG=C.UTF-8"}
	for _, agent := range agents {
		agent.logIn(m)
	}
	return m
}

// forEach runs a test once for each CLI, on a machine of its own.
func forEach(t *testing.T, agents []agentCLI, script func(agentCLI, *modelsim.Request) modelsim.Reply, test func(*machine, agentCLI)) {
	t.Helper()
	t.Parallel()
	for _, agent := range agents {
		t.Run(agent.name, func(t *testing.T) {
			test(newMachine(t, func(r *modelsim.Request) modelsim.Reply { return script(agent, r) }, agent), agent)
		})
	}
}

func always(reply modelsim.Reply) func(agentCLI, *modelsim.Request) modelsim.Reply {
	return func(agentCLI, *modelsim.Request) modelsim.Reply { return reply }
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (m *machine) path(name string) string { return filepath.Join(m.home, name) }

// write makes a file under the home directory. $URL and $HOME in it are filled in.
func (m *machine) write(name, content string) {
	m.Helper()
	must(m.T, os.MkdirAll(filepath.Dir(m.path(name)), 0o700))
	must(m.T, os.WriteFile(m.path(name), []byte(strings.NewReplacer("$URL", m.URL, "$HOME", m.home).Replace(content)), 0o600))
}

func (m *machine) link(name, target string) {
	m.Helper()
	must(m.T, os.MkdirAll(filepath.Dir(m.path(name)), 0o700))
	must(m.T, os.Symlink(target, m.path(name)))
}

// run runs a job file as the command line does.
func (m *machine) run(jobFile string, flags ...string) (*manifest.Manifest, int) {
	m.Helper()
	m.write("suite/suite.yaml", jobFile)
	out := filepath.Join(m.TempDir(), "run")
	var output bytes.Buffer
	args := append([]string{"run", m.path("suite/suite.yaml"), "--out", out}, flags...)
	code := cli.Main(m.Context(), cli.Process{Args: args, Environ: m.env, Stdout: &output, Stderr: &output})
	m.Log(output.String())
	stored, err := manifest.Read(out)
	must(m.T, err)
	return stored, code
}

// trial runs one job, given as the inside of a flow mapping, on one provider.
func (m *machine) trial(provider, job string) manifest.Result {
	m.Helper()
	stored, _ := m.run("defaults: {timeout: 3m}\njobs:\n  - {id: job, "+job+"}", "--provider", provider)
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
		m.Errorf("%s is %.300v, want %.300v", what, got, want)
	}
}

func known[T any](value *T) (zero T) {
	if value == nil {
		return zero
	}
	return *value
}
