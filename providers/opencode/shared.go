package opencode

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/agentbatch/agentbatch/internal/rawjson"
	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/providers/internal/driver"
)

const seats = 16

func (a *agent) share(request providers.Request) providers.Session {
	service := driver.Service{Launcher: a.cli.Launcher, Plan: a.Plan, Greet: a.greet, Address: addressOf, Seats: seats, Life: 250}
	// MCP servers belong to a directory, and sub-agents have sessions of their own.
	if len(request.MCPServers) > 0 && !request.Disposable || request.Policy.Unrestricted() {
		service.Address = nil
	}
	return a.Pool.Open(request, service, func(seat *driver.Seat) driver.Visit {
		return &visit{server: server{seat.Host().Greeting, a.password}, seat: seat, request: request, model: a.modelOf(request)}
	})
}

// visit is a session of the server.
type visit struct {
	server
	seat    *driver.Seat
	request providers.Request
	model   string

	process *driver.Process
	id      string
	working bool
}

func (v *visit) Turn(ctx context.Context, prompt string, emit func(providers.Event)) (providers.Result, error) {
	if v.process == nil {
		v.process = v.seat.Connect(ctx)
		if err := v.begin(ctx); err != nil {
			return providers.Result{}, err
		}
	}
	v.working = true
	if _, err := v.call(ctx, http.MethodPost, "/session/"+v.id+"/prompt", `{"text":`+rawjson.Quote(prompt)+`}`); err != nil {
		return providers.Result{}, err
	}
	d := newEventDecoder(v.id)
	return driver.ReadTurn(ctx, v.process, v.request, d, emit, func(e *event) bool {
		v.decline(ctx, e)
		v.working = !d.ended
		return d.ended
	})
}

func (v *visit) location() string { return "?location[directory]=" + url.QueryEscape(v.request.Dir) }

func (v *visit) begin(ctx context.Context) error {
	if err := v.unload(ctx); err != nil {
		return err
	}
	for _, server := range rawjson.ParseObject(serversOf(v.request)) {
		if _, err := v.call(ctx, http.MethodPut, "/experimental/mcp/"+server.Key+v.location(), `{"config":`+server.Value+`}`); err != nil {
			return err
		}
	}
	session := rawjson.ParseObject(`{"title":"` + title + `","agent":"` + agentName + `","location":{"directory":` + rawjson.Quote(v.request.Dir) + `}}`)
	if name, variant, hasVariant := strings.Cut(v.model, "#"); name != "" {
		vendor, id, _ := strings.Cut(name, "/")
		model := rawjson.Object{{Key: "providerID", Value: rawjson.Quote(vendor)}, {Key: "id", Value: rawjson.Quote(id)}}
		if hasVariant {
			model.Set("variant", rawjson.Quote(variant))
		}
		session.Set("model", model.String())
	}
	created, err := v.call(ctx, http.MethodPost, "/session", session.String())
	if v.id = created.Get("data.id").Str; err == nil {
		v.seat.Listen(v.id)
	}
	return err
}

// unload has the server forget a private directory that has files, since the next trial's will have the same path.
func (v *visit) unload(ctx context.Context) error {
	entries, err := os.ReadDir(v.request.Dir)
	if len(entries) > 0 && v.request.Disposable {
		_, err = v.call(ctx, http.MethodDelete, "/debug/location"+v.location(), "")
	}
	return err
}

// decline answers what "opencode run" answers when nobody is there.
func (v *visit) decline(ctx context.Context, e *event) {
	switch e.Type {
	case "permission.asked":
		_, _ = v.call(ctx, http.MethodPost, "/session/"+e.Data.SessionID+"/permission/"+e.Data.ID+"/reply", `{"decision":"reject","message":"Permission denied: nobody is there to approve."}`)
	case "form.created":
		_, _ = v.call(ctx, http.MethodDelete, "/session/"+e.Data.Form.SessionID+"/form/"+e.Data.Form.ID+"?message=Nobody+is+there+to+answer.", "")
	}
}

// Leave implements [driver.Visit].
func (v *visit) Leave(ctx context.Context) error {
	var uninterrupted, busy error
	if v.working {
		v.seat.Ignore()
		_, uninterrupted = v.call(ctx, http.MethodPost, "/session/"+v.id+"/interrupt", "")
		_, busy = v.call(ctx, http.MethodPost, "/experimental/session/"+v.id+"/wait", "")
	}
	return errors.Join(uninterrupted, busy, v.unload(ctx))
}
