package builtin_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/providers/builtin"
	"github.com/agentbatch/agentbatch/providers/internal/recorded"
)

// FuzzStreams gives each adapter any output. It is to end with an answer or a typed error.
func FuzzStreams(f *testing.F) {
	all := slices.DeleteFunc(builtin.Providers(), func(p providers.Provider) bool { return !p.Capabilities().IsCLI() })
	for i, provider := range all {
		recordings, _ := filepath.Glob("../" + provider.Capabilities().Name + "/testdata/*.jsonl")
		for _, path := range recordings {
			content, _ := os.ReadFile(path)
			f.Add(string(content), uint8(i), false)
		}
		f.Add(`{"id":1,"result":{"protocolVersion":1}}`+"\n"+`{"id":2,"result":{}}`+"\n"+`{"id":9,"method":"session/request_permission","params":{}}`, uint8(i), true)
	}
	f.Fuzz(func(t *testing.T, stdout string, index uint8, asks bool) {
		request := providers.Request{Prompt: "Hello", Policy: providers.PolicyNative}
		if asks {
			request.Policy = providers.PolicyAsk
		}
		result, err := recorded.Output{Stdout: stdout}.Call(t, all[int(index)%len(all)], request)
		if failure, typed := errors.AsType[*providers.Error](err); result.Answered == (err != nil) || err != nil && (!typed || failure.Kind == "") {
			t.Errorf("got %+v, %v", result, err)
		}
	})
}
