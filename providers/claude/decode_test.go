package claude

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/providers/internal/recorded"
)

const success = `{"type":"result","subtype":"success","num_turns":1,"result":"OK"}` + "\n"

func TestStreams(t *testing.T) {
	recorded.Check(t, Provider{}, []recorded.Case{
		{Name: "stream", Text: "Hello, world."},
		{Name: "tool-use", Text: "Read a.txt; could not write b.txt."},
		{Name: "subagent-two-results", Text: "final"},
		{Name: "mcp-down", Text: "d"},
		{Name: "schema", Text: `{"n":2}`},
		{Name: "schema-missing", Text: "{\"n\":1}"},
		{Name: "schema-exhausted", Code: 1, Text: `{"n":"x"}`},
		{Name: "not-logged-in", Code: 1, Kind: providers.KindAuth},
		{Name: "auth-401", Code: 1, Kind: providers.KindAuth},
		{Name: "rate-limit-429", Code: 1, Kind: providers.KindRateLimit},
		{Name: "usage-limit", Code: 1, Kind: providers.KindUsageLimit},
		{Name: "overloaded-529", Code: 1, Kind: providers.KindServer},
		{Name: "server-500", Code: 1, Kind: providers.KindServer},
		{Name: "connection-refused", Code: 1, Kind: providers.KindServer},
		{Name: "prompt-too-long", Code: 1, Kind: providers.KindInvalidRequest},
		{Name: "unknown-model", Code: 1, Kind: providers.KindInvalidRequest},
		{Name: "max-turns", Code: 1, Kind: providers.KindAgentLimit},
		{Name: "max-budget", Code: 1, Kind: providers.KindAgentLimit},
		{Name: "unknown-session", Code: 1, Kind: providers.KindSessionNotFound},
		{Name: "sigint", Kind: providers.KindExit},

		{Name: "error with exit 0", Stdout: `{"type":"result","subtype":"success","is_error":true,"result":"API Error: Rate limit reached"}`, Kind: providers.KindRateLimit},
		{Name: "refusal", Stdout: `{"type":"result","is_error":true,"stop_reason":"refusal"}`, Code: 1, Kind: providers.KindRefusal},
		{Name: "a tool that the policy forbids", Policy: providers.PolicyReadOnly, Stdout: `{"type":"system","subtype":"init","tools":["Read","Bash"]}`, Kind: providers.KindSetup},
		{Name: "no model call", Stdout: `{"type":"result","subtype":"success","num_turns":0,"result":"Cleared"}`, Kind: providers.KindProtocol},
		{Name: "cut record", Stdout: success[:40], Kind: providers.KindProtocol},
		{Name: "crash", Stdout: "\n", Stderr: "out of memory", Code: 137, Kind: providers.KindExit},
		{Name: "noise first", Stdout: "Loaded cached credentials.\n" + `{"type":"new","message":7}` + "\n" + success, Text: "OK"},
		{Name: "error words in an answer", Stdout: `{"type":"result","num_turns":1,"result":"usage limit"}`, Stderr: "429", Text: "usage limit"},
	})
}

func TestUsageCoversSubagents(t *testing.T) {
	result, err := recorded.File(t, "subagent-two-results", 0).Call(t, Provider{}, providers.Request{Policy: providers.PolicyNative})
	if err != nil {
		t.Fatal(err)
	}
	want := &providers.Usage{Input: new(int64(400)), Output: new(int64(80)), CacheRead: new(int64(4000)), CacheWrite: new(int64(800)), Reasoning: new(int64)}
	if diff := cmp.Diff(want, result.Usage); diff != "" {
		t.Error(diff)
	}
}
