//go:build unix

package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/agentbatch/agentbatch/engine/manifest"
)

func TestKilledAtRandomMomentsARunLosesNothing(t *testing.T) {
	t.Parallel()
	const kills, concurrency = 200, 4
	dir := t.TempDir()
	read := func(name string) string {
		content, _ := os.ReadFile(filepath.Join(dir, name))
		return string(content)
	}
	const jobFile = `{providers: {command: {command: [sh, -c, 'echo "$INVOCATION $AGENTBATCH_TRIAL" >> "$AGENTBATCH_SUITE_DIR/calls"; echo "$AGENTBATCH_TRIAL"']}},
		jobs: [{id: job, provider: command, prompt: x}]}`
	if err := os.WriteFile(filepath.Join(dir, "suite.yaml"), []byte(jobFile), 0o600); err != nil {
		t.Fatal(err)
	}
	invocation := 0
	agentbatch := func(trials int) *exec.Cmd {
		invocation++
		cmd := exec.CommandContext(t.Context(), "agentbatch", "run", "suite.yaml", "--out=run", "--resume", fmt.Sprint("--repeat=", trials), fmt.Sprint("--concurrency=", concurrency))
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "GORACE=atexit_sleep_ms=0", fmt.Sprint("INVOCATION=", invocation))
		return cmd
	}
	recorded := func() map[string]string {
		ids := map[string]string{}
		for line := range strings.Lines(read("run/journal.jsonl")) {
			if id := gjson.Get(line, "result.id").Str; id != "" && strings.HasSuffix(line, "\n") {
				ids[id] = line
			}
		}
		return ids
	}

	random := rand.New(rand.NewPCG(1, 2))
	span, trials := 30*time.Millisecond, 0
	for killed := 0; killed < kills; {
		before, calls := recorded(), len(read("calls"))
		trials = max(trials, len(before)+5) // so that a kill can also land as the manifest is written
		cmd := agentbatch(trials)
		var output strings.Builder
		cmd.Stdout = &output
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		timer := time.AfterFunc(time.Duration(random.Int64N(int64(span))), func() { _ = cmd.Process.Kill() })
		_ = cmd.Wait()
		timer.Stop()
		switch code := cmd.ProcessState.ExitCode(); code {
		case -1:
			killed, span = killed+1, span*51/50
		case 0: // the kills are spread over as long as a run takes on this machine
			span = span * 9 / 10
		default:
			t.Fatalf("exit code %d after %d kills\n%s", code, killed, &output)
		}
		for line := range strings.Lines(read("calls")[calls:]) {
			// An orphan of an earlier invocation may write its line late.
			if by, id, _ := strings.Cut(strings.TrimSpace(line), " "); by == fmt.Sprint(invocation) && before[id] != "" {
				t.Fatalf("%s ran again after it was recorded as %s", id, before[id])
			}
		}
	}

	if output, err := agentbatch(trials).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	stored, err := manifest.Read(filepath.Join(dir, "run"))
	if err != nil || stored.Summary.Counts != (manifest.Counts{Total: trials, Passed: trials}) {
		t.Fatalf("%v: %+v, want %d", err, stored, trials)
	}
	for i, result := range stored.Results {
		if want := fmt.Sprint("job/default/command/", i+1); result.ID != want || *result.Text != want+"\n" {
			t.Errorf("result %d is %s: %q", i, result.ID, *result.Text)
		}
	}
	again := strings.Count(read("calls"), "\n") - trials
	if t.Logf("%d trials, %d run again", trials, again); again == 0 || again > kills*concurrency {
		t.Errorf("%d trials ran again; some were in flight, and at most %d at each kill", again, concurrency)
	}
}
