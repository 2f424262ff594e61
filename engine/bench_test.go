package engine_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/agentbatch/agentbatch/engine"
	"github.com/agentbatch/agentbatch/engine/suite"
	"github.com/agentbatch/agentbatch/providers/builtin"
)

// BenchmarkTrial is the whole cost of one trial with a schema, journal and manifest included.
func BenchmarkTrial(b *testing.B) {
	for _, provider := range []string{"echo", "command"} {
		b.Run(provider, func(b *testing.B) {
			path := filepath.Join(b.TempDir(), "suite.yaml")
			jobFile := fmt.Sprintf(`{concurrency: 16, providers: {command: {command: [cat]}}, jobs: [
				{id: job, provider: %s, repeat: %d, prompt: '{"n": 1}', schema: {properties: {n: {type: integer}}}}]}`, provider, b.N)
			if err := os.WriteFile(path, []byte(jobFile), 0o600); err != nil {
				b.Fatal(err)
			}
			s, err := suite.Load(path, suite.Options{Providers: builtin.Providers()})
			if err != nil {
				b.Fatal(err)
			}
			outcome, err := engine.Run(b.Context(), s, engine.Options{Dir: b.TempDir()})
			if err != nil || outcome.Summary.Passed != b.N {
				b.Fatal(outcome, err)
			}
		})
	}
}
