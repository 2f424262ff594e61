package gemini

import (
	"testing"

	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/providers/internal/recorded"
)

func TestStreams(t *testing.T) {
	recorded.Check(t, Provider{}, []recorded.Case{
		{Name: "simple", Text: "pong"},
		{Name: "multi-step", Text: "Final answer."},
		{Name: "tool-denied", Text: "Final answer."},
		{Name: "http-401", Code: 145, Kind: providers.KindAuth},
		{Name: "quota-429", Code: 173, Kind: providers.KindUsageLimit},
		{Name: "empty-response", Kind: providers.KindServer},
		{Name: "sigterm", Code: 143, Kind: providers.KindExit},

		{Name: "no login", Stdout: "\n", Code: 41, Kind: providers.KindAuth},
		{Name: "context overflow", Stdout: `{"type":"result","status":"success","stats":{"models":{}}}`, Kind: providers.KindInvalidRequest},
		{Name: "loop", Stdout: `{"type":"message","role":"assistant","content":"a a a"}
			{"type":"error","message":"Loop detected, stopping execution"}
			{"type":"result","status":"success"}`, Kind: providers.KindAgentLimit},
		{Name: "a tool that the policy forbids", Policy: providers.PolicyReadOnly, Stdout: `{"type":"tool_use","tool_name":"run_shell_command","tool_id":"1"}
			{"type":"tool_result","tool_id":"1","status":"success"}`, Kind: providers.KindSetup},
	})
}
