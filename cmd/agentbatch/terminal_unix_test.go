//go:build unix

package main

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/creack/pty"
)

// onTerminal runs a job file, and returns all that is written to the terminal.
func onTerminal(t *testing.T, jobFile string, env ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "agentbatch", "run", "suite.yaml")
	cmd.Dir = t.TempDir()
	cmd.Env = slices.Concat(env, []string{"PATH=" + os.Getenv("PATH"), "WORK=" + cmd.Dir})
	if err := os.WriteFile(filepath.Join(cmd.Dir, "suite.yaml"), []byte(jobFile), 0o600); err != nil {
		t.Fatal(err)
	}
	terminal, err := pty.Start(cmd)
	if err != nil {
		t.Fatal(err)
	}
	defer terminal.Close()
	output, _ := io.ReadAll(terminal) // a terminal ends with an error
	_ = cmd.Wait()
	return string(output)
}

func TestBarsOnATerminal(t *testing.T) {
	const jobFile = `
providers:
  steady: {use: echo, concurrency: 1, options: {echo: {delay: 0.4}}}
  limited: {use: command, command: [sh, -c, 'mkdir $WORK/met && echo "retry after 2 seconds" >&2 && exit 75; cat']}
jobs: [{id: job, provider: [steady, limited], prompt: hello, repeat: 4}]`
	colour := regexp.MustCompile(`\x1b\[\d+m`)
	for setting, coloured := range map[string]bool{"TERM=xterm": true, "NO_COLOR=1": false} {
		t.Run(setting, func(t *testing.T) {
			t.Parallel()
			output := onTerminal(t, jobFile, setting)
			if colour.MatchString(output) != coloured {
				t.Errorf("coloured is %t", !coloured)
			}
			output = colour.ReplaceAllString(output, "")
			for _, want := range []string{`steady +█+░+ +[123]/4 +[123] passed +0 failed +0 errored +\ds left`, `limited is paused until .*\d \(rate_limit\)`, `\x1b\[JJOB `} {
				if !regexp.MustCompile(want).MatchString(output) {
					t.Errorf("no %s in %q", want, output)
				}
			}
		})
	}
}
