package driver

import (
	"context"
	"io"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/agentbatch/agentbatch/providers"
)

// idler is a process that runs until it is stopped.
type idler struct{ started, running atomic.Int64 }

func (i *idler) Launch(ctx context.Context, _ providers.Command, _ io.Reader, _ io.Writer) (providers.Exit, error) {
	i.started.Add(1)
	i.running.Add(1)
	defer i.running.Add(-1)
	<-ctx.Done()
	return providers.Exit{Stopped: true}, nil
}

// usingTool is a conversation in which the agent calls a tool.
type usingTool struct{}

func (usingTool) Turn(_ context.Context, _ string, emit func(providers.Event)) (providers.Result, error) {
	emit(providers.Event{Kind: providers.EventToolUse})
	return providers.Result{}, nil
}

func (usingTool) Leave(context.Context) error { return nil }

func TestWhenAProcessIsReplaced(t *testing.T) {
	const calls = 12
	for name, c := range map[string]struct {
		policy    providers.Policy
		life      int
		distinct  bool
		processes int64
	}{
		"never":            {providers.PolicyEdit, 100, false, 1},
		"when it is old":   {providers.PolicyEdit, 5, false, 3},
		"after a command":  {providers.PolicyFull, 100, false, calls},
		"for another plan": {providers.PolicyEdit, 100, true, calls},
	} {
		var pool Pool
		launcher := &idler{}
		service := Service{Launcher: launcher, Address: AddressRPC("id"), Seats: 4, Life: c.life, Plan: func(r providers.Request) (providers.Plan, error) {
			return providers.Plan{Command: providers.Command{Argv: []string{r.SystemPrompt}}}, nil
		}}
		request := providers.Request{Policy: c.policy, Scratch: filepath.Join(t.TempDir(), "scratch")}
		for range calls {
			if c.distinct {
				request.SystemPrompt += "x"
			}
			session := pool.Open(request, service, func(*Seat) Visit { return usingTool{} })
			if _, err := session.Turn(t.Context(), "", func(providers.Event) {}); err != nil {
				t.Fatal(err)
			}
			session.Close()
		}
		kept := len(pool.hosts)
		if pool.Close(); launcher.started.Load() != c.processes || kept > 2 || launcher.running.Load() > 0 {
			t.Errorf("%s: %d started, %d kept and %d left", name, launcher.started.Load(), kept, launcher.running.Load())
		}
	}
}
