package contract

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/agentbatch/agentbatch/internal/cli"
)

// TestSmoke asks real services one short question each, on the caller's own
// logins and money: AGENTBATCH_SMOKE=claude:haiku,codex go test ./internal/contract -run Smoke
func TestSmoke(t *testing.T) {
	labels := os.Getenv("AGENTBATCH_SMOKE")
	if labels == "" {
		t.Skip("set AGENTBATCH_SMOKE to a list of providers to call real services")
	}
	for label := range strings.SplitSeq(labels, ",") {
		t.Run(label, func(t *testing.T) {
			var output bytes.Buffer
			args := []string{"run", filepath.Join("testdata", "smoke.yaml"), "--provider", label, "--out", t.TempDir()}
			if code := cli.Main(t.Context(), cli.Process{Args: args, Environ: os.Environ(), Stdout: &output, Stderr: &output}); code != 0 {
				t.Errorf("exit code %d", code)
			}
			t.Log(output.String())
		})
	}
}
