//go:build !race

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/agentbatch/agentbatch/engine/manifest"
)

func TestAFloodOfOutputTakesLittleMemory(t *testing.T) {
	t.Parallel()
	const answer = `echo '{"type":"result","subtype":"success","num_turns":1,"result":"OK"}'`
	for name, c := range map[string]struct{ provider, script, status string }{
		"2 GB of long lines":   {"claude", `yes "$(head -c 65000 /dev/zero | tr '\0' x)" | head -c 2000000000; echo; ` + answer, "passed"},
		"a line of 100 MB":     {"claude", `printf '{"type":"user","x":"'; head -c 100000000 /dev/zero | tr '\0' x; echo '"}'; echo '{"type":"assistant","message":{"content":[{"type":"text","text":"OK"}]}}'; ` + answer, "passed"},
		"2 GB on stderr":       {"claude", `head -c 2000000000 /dev/zero >&2; ` + answer, "passed"},
		"tool calls for ever":  {"claude", `yes '{"type":"assistant","message":{"content":[{"type":"tool_use","id":"1","name":"Read","input":{}}]}}'`, "failed"},
		"an answer of 2 GB":    {"command", `head -c 2000000000 /dev/zero`, "failed"},
		"2 GB with no newline": {"codex", `head -c 2000000000 /dev/zero`, "failed"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			script := filepath.Join(dir, "agent")
			if err := os.WriteFile(script, []byte("#!/bin/sh\ncase $1 in --version|auth|sandbox) exit;; esac\n"+c.script), 0o700); err != nil {
				t.Fatal(err)
			}
			where := map[bool]string{true: "command: [./agent]", false: "executable: ./agent"}[c.provider == "command"]
			jobFile := fmt.Sprintf("{providers: {%s: {%s}}, jobs: [{id: job, provider: %[1]s, prompt: x, timeout: 2m}]}", c.provider, where)
			if err := os.WriteFile(filepath.Join(dir, "suite.yaml"), []byte(jobFile), 0o600); err != nil {
				t.Fatal(err)
			}
			cmd := exec.CommandContext(t.Context(), "agentbatch", "run", "suite.yaml", "--out=run")
			cmd.Dir, cmd.Env = dir, []string{"HOME=" + dir, "PATH=/usr/bin:/bin"}
			output, _ := cmd.CombinedOutput()
			stored, err := manifest.Read(filepath.Join(dir, "run"))
			if err != nil || string(stored.Results[0].Status) != c.status {
				t.Fatalf("%v, want %s\n%s", err, c.status, output)
			}
			megabytes := cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss / 1000
			if t.Log(megabytes, "MB"); megabytes > 150 {
				t.Error("that is too much memory")
			}
		})
	}
}
