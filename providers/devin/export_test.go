package devin

import (
	"testing"

	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/providers/internal/driver"
	"github.com/agentbatch/agentbatch/providers/internal/recorded"
)

// These follow reports of Devin's output, and are not recordings.
func TestWithoutAnExport(t *testing.T) {
	const rejected = "warning: rejected a tool call that requires confirmation\n"
	recorded.Check(t, Provider{}, []recorded.Case{
		{Name: "escapes", Stdout: "\x1b]0;devin\a\x1b[1mOK\x1b[0m\n", Text: "OK"},
		{Name: "rejected, blank", Stdout: "\n", Stderr: rejected, Kind: providers.KindProtocol},
		{Name: "rejected, answered", Stdout: "I could not.", Stderr: rejected, Text: "I could not."},
		{Name: "blank", Stdout: "\n", Kind: providers.KindProtocol},
		{Name: "login", Stdout: "\n", Stderr: "Error: Login canceled\n", Code: 1, Kind: providers.KindAuth},
		{Name: "model", Stdout: "\n", Stderr: "Error: Unknown model: x\nAvailable: a, b\n", Code: 1, Kind: providers.KindInvalidRequest},
		{Name: "arguments", Stdout: "partial", Stderr: "error: unexpected argument", Code: 2, Kind: providers.KindExit},
	})
}

func TestMessageInParts(t *testing.T) {
	result, _ := readExport([]byte(`{"steps":[{"source":"agent","model_name":"m","message":[{"type":"text","text":"O"},{"type":"text","text":"K"}]}]}`), func(providers.Event) {})
	if result.Text != "OK" || result.Model != "m" || result.Usage != nil {
		t.Errorf("got %+v", result)
	}
}

func TestNarrationBeforeARejectedCallIsNoAnswer(t *testing.T) {
	output := driver.Output{Text: "I will test.", Exit: providers.Exit{Code: new(0), StderrTail: rejectedCall}}
	result, failure := conclude(output, []byte(`{"steps":[{"source":"agent","message":"I will test.","tool_calls":[{}]}]}`), func(providers.Event) {})
	if result.Text != "" || failure == nil || failure.Kind != providers.KindProtocol {
		t.Errorf("got %q, %v", result.Text, failure)
	}
}
