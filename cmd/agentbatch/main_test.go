package main

import (
	"errors"
	"flag"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/tidwall/gjson"
)

var update = flag.Bool("update", false, "rewrite the expected output in the scripts")

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"agentbatch": main, "fake": fake})
}

func TestCommands(t *testing.T) { runScripts(t, "script", nil) }

// TestFaults holds job files with the messages that they are to get.
func TestFaults(t *testing.T) { runScripts(t, "faults", nil) }

type commands = map[string]func(*testscript.TestScript, bool, []string)

func runScripts(t *testing.T, dir string, more commands, programs ...string) {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("the scripts assume Unix")
	}
	repository, err := filepath.Abs(filepath.Join("..", ".."))
	if err != nil {
		t.Fatal(err)
	}
	all := commands{"exits": exitsOf("agentbatch"), "json": checkJSON, "same": same, "await": await, "gone": gone, "alive": isAlive}
	maps.Copy(all, more)
	testscript.Run(t, testscript.Params{
		Dir: filepath.Join("testdata", dir), UpdateScripts: *update, RequireExplicitExec: true, Deadline: time.Now().Add(10 * time.Minute),
		Setup: func(env *testscript.Env) error {
			// Only the test's own programs and the system's, so that no real agent CLI can be found.
			own, _, _ := strings.Cut(env.Getenv("PATH"), string(os.PathListSeparator))
			env.Setenv("PATH", strings.Join(append(programs, own, "/usr/bin", "/bin"), ":"))
			env.Setenv("REPOSITORY", repository)
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return nil
		},
		Cmds:      all,
		Condition: func(name string) (bool, error) { return name == "clis" && os.Getenv("AGENTBATCH_TEST_CLIS") != "", nil },
	})
}

// exitsOf makes the command CODE ARG..., which runs a program and checks its exit code.
func exitsOf(program string) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, _ bool, args []string) {
		code, err := 0, ts.Exec(program, args[1:]...)
		if exit, ok := errors.AsType[*exec.ExitError](err); ok {
			code, err = exit.ExitCode(), nil
		}
		ts.Check(err)
		if strconv.Itoa(code) != args[0] {
			ts.Fatalf("exit code is %d, want %s", code, args[0])
		}
	}
}

// json RUN PATH WANT checks the JSON at a gjson path in a run's manifest.
// A * stands for gjson's #, which would start a comment.
func checkJSON(ts *testscript.TestScript, _ bool, args []string) {
	manifest := ts.ReadFile(filepath.Join(args[0], "manifest.json"))
	checkManifest(ts, manifest)
	if got := gjson.Get(manifest, strings.ReplaceAll(args[1], "*", "#")).Get("@ugly").Raw; got != args[2] {
		ts.Fatalf("%s is\n%s\nwant\n%s", args[1], got, args[2])
	}
}

// same RUN RUN PATH checks that two manifests agree at a path, as json reads it.
func same(ts *testscript.TestScript, _ bool, args []string) {
	first := gjson.Get(ts.ReadFile(filepath.Join(args[0], "manifest.json")), strings.ReplaceAll(args[2], "*", "#")).Get("@ugly").Raw
	if len(first) <= len("[[]]") {
		ts.Fatalf("%s has nothing at %s", args[0], args[2])
	}
	checkJSON(ts, false, []string{args[1], args[2], first})
}

func eventually(ts *testscript.TestScript, what string, patience time.Duration, holds func() bool) {
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			ts.Fatalf("gave up waiting for %s", what)
		}
	}
}

// await FILE waits for a file to have content.
func await(ts *testscript.TestScript, _ bool, args []string) {
	eventually(ts, args[0], 30*time.Second, func() bool {
		info, err := os.Stat(ts.MkAbs(args[0]))
		return err == nil && info.Size() > 0
	})
}

// gone FILE waits ten seconds for the process whose id is in the file to end.
func gone(ts *testscript.TestScript, _ bool, args []string) {
	pid, err := strconv.Atoi(strings.TrimSpace(ts.ReadFile(args[0])))
	ts.Check(err)
	eventually(ts, "the end of "+args[0], 10*time.Second, func() bool { return !alive(pid) })
}

// alive FILE checks that the process whose id is in the file still runs.
func isAlive(ts *testscript.TestScript, _ bool, args []string) {
	if pid, _ := strconv.Atoi(strings.TrimSpace(ts.ReadFile(args[0]))); !alive(pid) {
		ts.Fatalf("the process in %s has gone", args[0])
	}
}
