package opencode

import (
	"testing"

	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/providers/internal/recorded"
)

func TestStreams(t *testing.T) {
	recorded.Check(t, Provider{}, []recorded.Case{
		{Name: "simple", Text: "pong"},
		{Name: "multi-step", Text: "The file says INSIDE."},
		{Name: "tool-denied", Text: "Done."},
		{Name: "mcp-late", Text: "Done."},
		{Name: "length-no-usage", Text: "cut shortmore"},
		{Name: "recovered-exit-1", Code: 1, Text: "partok"},
		{Name: "auth-401", Code: 1, Kind: providers.KindAuth},
		{Name: "rate-limit-429", Code: 1, Kind: providers.KindRateLimit},
		{Name: "unknown-model", Code: 1, Kind: providers.KindInvalidRequest},
		{Name: "sigterm", Code: 130, Kind: providers.KindExit},

		{Name: "stops mid-turn", Stdout: `{"type":"step_finish","part":{"reason":"tool-calls"}}`, Kind: providers.KindProtocol},
		{Name: "prints nothing", Stdout: "\n", Kind: providers.KindProtocol},
		{Name: "error with exit 0", Stdout: `{"type":"error","error":{"type":"provider.internal","status":500}}`, Kind: providers.KindServer},
		{Name: "no login", Stdout: `{"type":"error","error":{"type":"provider.no-route","message":"No model is available"}}`, Code: 1, Kind: providers.KindAuth},
	})
}

func TestZerosAreUnknown(t *testing.T) {
	result, err := recorded.File(t, "length-no-usage", 0).Call(t, Provider{}, providers.Request{})
	if err != nil || result.Usage != nil || result.CostUSD != nil {
		t.Errorf("got %+v, %v; want no usage and no cost", result, err)
	}
}
