package qwen

import (
	"testing"

	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/providers/internal/recorded"
)

func TestStreams(t *testing.T) {
	const quoting = `{"type":"assistant","message":{"content":[{"type":"text","text":"[API Error: 401]"}],"usage":{"total_tokens":9}}}
		{"type":"result","subtype":"success","num_turns":1,"result":"[API Error: 401]"}`
	recorded.Check(t, Provider{}, []recorded.Case{
		{Name: "simple", Text: "pong"},
		{Name: "multi-step", Text: "Final answer."},
		{Name: "tool-denied", Text: "Final answer."},
		{Name: "http-401", Kind: providers.KindAuth},
		{Name: "no-auth", Code: 1, Kind: providers.KindAuth},

		{Name: "an answer that quotes an error", Stdout: quoting, Text: "[API Error: 401]"},
		{Name: "a tool that the policy forbids", Policy: providers.PolicyReadOnly, Stdout: `{"type":"system","subtype":"init","tools":["glob","new_tool"]}`, Kind: providers.KindSetup},
	})
}
