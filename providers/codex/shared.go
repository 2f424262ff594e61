package codex

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"

	"github.com/tidwall/gjson"

	"github.com/agentbatch/agentbatch/internal/rawjson"
	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/providers/internal/driver"
)

func (a *agent) share(request providers.Request) providers.Session {
	service := driver.Service{
		Launcher: a.cli.Launcher, Plan: a.Plan, Address: driver.AddressRPC("threadId"), Seats: 32, Life: 500, EndsCommands: true,
		Greet: func(host *driver.Host) error { return initialize(&driver.Peer{Process: host.Process}) },
	}
	return a.Pool.Open(request, service, func(seat *driver.Seat) driver.Visit {
		return &serverSession{agent: a, request: request, peer: driver.Peer{Seat: seat}, home: homeOf(providers.Request{Scratch: seat.Host().Scratch})}
	})
}

// overrides is the configuration of one thread in a shared process.
func (s *serverSession) overrides() string {
	text, _ := json.Marshal(s.threadConfig(s.request)) // plain data
	config := rawjson.ParseObject(string(text))
	config.Set("shell_environment_policy.set", `{"TMPDIR":`+rawjson.Quote(driver.TempOf(s.request))+`}`)
	if !s.request.Policy.Unrestricted() {
		config.Set("permissions.job.filesystem", s.visiblePaths(s.request, s.home).String())
	}
	return config.String()
}

// Leave implements [driver.Visit]. A thread's commands end only when it is unloaded.
func (s *serverSession) Leave(ctx context.Context) error {
	if s.thread == "" {
		return nil
	}
	s.peer.Process = s.peer.Seat.Connect(ctx)
	thread := `"threadId":` + rawjson.Quote(s.thread)
	if s.working {
		for s.turn == "" { // it has only just been asked for
			m, running := driver.Next[driver.RPC](s.peer.Process)
			if !running {
				return s.peer.Process.Gone()
			}
			s.turn = gjson.GetBytes(m.Params, "turn.id").Str
		}
		s.peer.Request("turn/interrupt", "{"+thread+`,"turnId":`+rawjson.Quote(s.turn)+"}")
	}
	s.peer.Request("thread/unsubscribe", "{"+thread+"}")
	for {
		m, running := driver.Next[driver.RPC](s.peer.Process)
		if !running {
			return s.peer.Process.Gone()
		} else if m.Method == "thread/closed" {
			break
		}
	}
	records, err := filepath.Glob(filepath.Join(s.home, "sessions", "*", "*", "*", "*"+s.thread+"*"))
	for _, path := range records {
		_ = os.Remove(path) // or else with the process
	}
	return err
}
