package cli_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const largeSuite = `
providers:
  good: {use: echo, options: {echo: {reply: "{{ good }}"}}}
  poor: {use: echo, options: {echo: {reply: "{{ poor }}"}}}
defaults: {provider: [good, poor], prompt: "Question {{ id }}", repeat: 2, checks: [{contains: right}]}
jobs: [{id: job, cases: cases.csv}]
`

// TestThePageInABrowser makes the reports that testdata/page.cjs then uses as a person would.
func TestThePageInABrowser(t *testing.T) {
	tools := os.Getenv("AGENTBATCH_TEST_CLIS")
	if tools == "" {
		t.Skip("set AGENTBATCH_TEST_CLIS to drive Chromium")
	}
	script, err := filepath.Abs("testdata/page.cjs")
	must(t, err)
	runHostile(t)
	agentbatch(t, 0, "report", "-o", "hostile.html")

	must(t, os.WriteFile("large.yaml", []byte(largeSuite), 0o600))
	for _, run := range []struct {
		name       string
		wrongEvery int
	}{{"before", 1000}, {"large", 4}} {
		cases := []string{"id,good,poor"}
		for id := 1; id <= 5000; id++ {
			cases = append(cases, fmt.Sprintf("%d,right,%s", id, map[bool]string{true: "wrong", false: "right"}[id%run.wrongEvery == 0]))
		}
		must(t, os.WriteFile("cases.csv", []byte(strings.Join(cases, "\n")), 0o600))
		agentbatch(t, 1, "run", "large.yaml", "--out", run.name)
	}
	agentbatch(t, 0, "report", "large", "--baseline", "before", "-o", "large.html")

	chromium, err := exec.LookPath("chromium")
	must(t, err)
	browse := exec.CommandContext(t.Context(), "node", script, chromium)
	browse.Env = append(os.Environ(), "NODE_PATH="+filepath.Dir(tools))
	output, err := browse.CombinedOutput()
	t.Logf("%s", output)
	must(t, err)
}
