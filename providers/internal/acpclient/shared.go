package acpclient

import (
	"context"

	"github.com/agentbatch/agentbatch/internal/rawjson"
	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/providers/internal/driver"
)

// Service returns an agent that serves many sessions. None can be closed, so its life is short.
func Service(launcher providers.Launcher, plan func(providers.Request) (providers.Plan, error)) driver.Service {
	return driver.Service{
		Launcher: launcher, Plan: plan, Address: driver.AddressRPC("sessionId"), Seats: 16, Life: 70,
		Greet: func(host *driver.Host) error {
			able, err := initialize(&driver.Peer{Process: host.Process})
			host.Greeting = able.Raw
			return typed(err)
		},
	}
}

// Leave implements [driver.Visit]. A prompt that was cut short has its reply once the agent has stopped working on it.
func (s *Session) Leave(ctx context.Context) error {
	if s.pending == 0 {
		return nil
	}
	s.peer.Process = s.Seat.Connect(ctx)
	s.peer.Notify("session/cancel", `{"sessionId":`+rawjson.Quote(s.id)+`}`)
	for {
		switch m, running := driver.Next[driver.RPC](s.peer.Process); {
		case !running:
			return s.peer.Process.Gone()
		case m.IsRequest():
			s.peer.Reply(m, `{"outcome":{"outcome":"cancelled"}}`)
		case m.Answers(s.pending):
			return nil
		}
	}
}
