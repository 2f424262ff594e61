package report

import (
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/internal/terminal"
)

func TestABarKeepsItsFiguresOnANarrowTerminal(t *testing.T) {
	now := time.Now()
	progress := &manifest.Progress{Since: now.Add(-time.Minute), Providers: []*manifest.ProviderProgress{
		{Provider: "claude:sonnet@high", Counts: manifest.Counts{Total: 1000, Pending: 1000}},
	}}
	for range 270 {
		progress.Add(&manifest.Result{Provider: "claude:sonnet@high", Outcome: manifest.Outcome{Status: manifest.Passed, CostUSD: new(0.5)}})
	}
	for _, width := range []int{60, 80, 120} {
		var line strings.Builder
		Bars(&line, progress, now, terminal.Style{Width: width})
		if got := strings.TrimSpace(line.String()); utf8.RuneCountInString(got) > width || !strings.HasSuffix(got, "$135.00  2m42s left") {
			t.Errorf("at %d columns: %s", width, got)
		}
	}
}
