package claude

import (
	"context"
	"encoding/json"
	"os"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/providers/internal/driver"
	"github.com/agentbatch/agentbatch/providers/internal/streamjson"
)

// A process has one conversation at a time, in the directory that it began in.
const callsPerProcess = 100

func (a *agent) share(request providers.Request) providers.Session {
	service := driver.Service{Launcher: a.cli.Launcher, Plan: a.Plan, Variant: gitFacts(request.Dir), Life: callsPerProcess}
	return a.Pool.Open(request, service, func(seat *driver.Seat) driver.Visit {
		return visit{newSession(request, func(ctx context.Context) (*driver.Process, error) {
			p := seat.Connect(ctx)
			if err := reset(p); err != nil {
				return nil, err
			}
			if err := setServers(p, request); err != nil {
				return nil, err
			}
			p.Send(streamjson.UserFrame(request.Prompt))
			return p, nil
		})}
	})
}

// gitFacts covers what the CLI tells the model of a repository, and does not look at again after a reset.
func gitFacts(dir string) (facts string) {
	for _, path := range driver.Upward(dir, ".git/HEAD", ".git/config") {
		content, _ := os.ReadFile(path)
		facts += string(content)
	}
	return facts
}

type visit struct{ *streamjson.Session }

// Leave has nothing to do, because the next conversation begins with a reset.
func (visit) Leave(context.Context) error { return nil }

// reset also comes before a process's first conversation, since it leaves a trace that every trial should have alike.
func reset(p *driver.Process) error {
	p.Send(`{"type":"user","message":{"role":"user","content":"/clear"}}` + "\n")
	_, err := await(p, "conversation_reset", "result")
	if err == nil {
		_, err = await(p, "result")
	}
	return err
}

func setServers(p *driver.Process, request providers.Request) error {
	if len(request.MCPServers) == 0 {
		return nil
	}
	p.Send(`{"type":"control_request","request_id":"servers","request":{"subtype":"mcp_set_servers","servers":` + serversOf(request) + "}}\n")
	reply, err := await(p, "control_response")
	if err == nil && (reply.Get("response.subtype").Str != "success" || len(reply.Get("response.response.errors").Map()) > 0) {
		return providers.Errorf(providers.KindMCP, "the CLI did not take the MCP servers: %s", reply.Get("response").Raw)
	}
	return err
}

// await passes over records until one of the wanted type. It is an error if one that is too late comes first.
func await(p *driver.Process, wanted string, tooLate ...string) (gjson.Result, error) {
	for {
		text, running := driver.Next[json.RawMessage](p)
		if !running {
			return gjson.Result{}, p.Gone()
		}
		switch record := gjson.ParseBytes(*text); {
		case record.Get("type").Str == wanted:
			return record, nil
		case slices.Contains(tooLate, record.Get("type").Str):
			return record, providers.Errorf(providers.KindSetup, `the CLI sent no %s, so it may remember another trial; use process "fresh"`, wanted)
		}
	}
}
