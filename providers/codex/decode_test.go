package codex

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/providers/internal/recorded"
)

const completed = `{"type":"turn.completed"}` + "\n"

func said(text string) string {
	return `{"type":"item.completed","item":{"type":"agent_message","text":"` + text + `"}}` + "\n"
}

func TestStreams(t *testing.T) {
	huge := strings.Repeat("x", 2<<20)
	recorded.Check(t, Provider{}, []recorded.Case{
		{Name: "success", Text: "OK"},
		{Name: "schema", Text: `{"answer":42}`},
		{Name: "tool-use", Text: "Done."},
		{Name: "mcp-tool", Text: "OK"},
		{Name: "resume", Text: "OK"},
		{Name: "retry-then-success", Text: "OK"},
		{Name: "not-logged-in", Code: 1, Kind: providers.KindAuth},
		{Name: "unauthorized-401", Code: 1, Kind: providers.KindAuth},
		{Name: "rate-limit-429", Code: 1, Kind: providers.KindRateLimit},
		{Name: "usage-limit", Code: 1, Kind: providers.KindUsageLimit},
		{Name: "server-500", Code: 1, Kind: providers.KindServer},
		{Name: "stream-cut", Code: 1, Kind: providers.KindServer},
		{Name: "connection-refused", Code: 1, Kind: providers.KindServer},
		{Name: "connection-refused-killed", Code: 137, Kind: providers.KindExit},
		{Name: "context-too-long", Code: 1, Kind: providers.KindInvalidRequest},
		{Name: "unknown-model", Code: 1, Kind: providers.KindInvalidRequest},
		{Name: "schema-rejected", Code: 1, Kind: providers.KindInvalidRequest},
		{Name: "session-not-found", Code: 1, Kind: providers.KindSessionNotFound},
		{Name: "mcp-required-down", Code: 1, Kind: providers.KindMCP},
		{Name: "sigterm", Code: 1, Kind: providers.KindExit},

		{Name: "last message wins", Stdout: said("working") + said("done") + completed, Text: "done"},
		{Name: "message but no end", Stdout: said("working"), Kind: providers.KindProtocol},
		{Name: "oversized line before the answer", Stdout: huge + "\n" + said("done") + completed, Text: "done"},
		{Name: "oversized answer", Stdout: said("working") + said(huge) + completed, Kind: providers.KindOutputLimit},
	})
}

func TestInputExcludesCachedTokens(t *testing.T) {
	result, err := recorded.File(t, "success", 0).Call(t, Provider{}, providers.Request{})
	if err != nil {
		t.Fatal(err)
	}
	want := &providers.Usage{Input: new(int64(50)), Output: new(int64(20)), CacheRead: new(int64(40)), CacheWrite: new(int64(10)), Reasoning: new(int64(5))}
	if diff := cmp.Diff(want, result.Usage); diff != "" || result.CostUSD != nil {
		t.Error(diff, result.CostUSD)
	}
}
