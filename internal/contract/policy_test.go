package contract

import (
	"regexp"
	"slices"
	"testing"

	"github.com/agentbatch/agentbatch/internal/modelsim"
	"github.com/agentbatch/agentbatch/internal/verify"
	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/providers/builtin"
)

// TestPolicies is the table that "doctor --verify" runs.
func TestPolicies(t *testing.T) {
	path := pathWithCLIs(t)
	t.Parallel()
	for _, profile := range verify.Profiles() {
		provider, err := providers.Choose(builtin.Providers(), profile.Name, providers.Env{})
		must(t, err)
		can := provider.Capabilities()
		for _, row := range slices.Concat(verify.Rows(can), verify.RowsIn(can, &providers.Isolation{Type: providers.Sandbox}), verify.RowsIn(can, inContainer)) {
			if row.Isolation == inContainer && row.Policy != providers.PolicyFull && slices.Contains([]string{"opencode", "gemini", "qwen"}, profile.Name) {
				continue // they plan the same as for the sandbox, and are slow to start
			}
			t.Run(profile.Name+"/"+row.String(), func(t *testing.T) {
				t.Parallel()
				finding := verify.Subject{Profile: profile, Path: path, Env: engineFor(t, row.Isolation)}.Try(t.Context(), row)
				if finding.Fault == nil {
					return
				}
				t.Errorf("%v\nstderr: %.600q", finding.Fault, finding.Result.Exit.StderrTail)
				if len(finding.Requests) > 0 {
					last := slices.MaxFunc(finding.Requests, func(a, b *modelsim.Request) int { return a.Turn - b.Turn })
					t.Log(last.Tools, regexp.MustCompile(`.{0,150}AMBIENT.{0,30}`).FindAllString(last.Body, 4))
					for i, result := range last.ToolResults {
						t.Logf("%d: %.200q", i, result)
					}
				}
			})
		}
	}
}
