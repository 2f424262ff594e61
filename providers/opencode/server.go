package opencode

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/providers/internal/driver"
)

// loopback never goes through a proxy.
var loopback = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: seats}}

func (a *agent) planServer(request providers.Request) (providers.Plan, error) {
	plan := a.cli.Plan(request, "serve", "--stdio", "--port=0")
	plan.Setenv("OPENCODE_PASSWORD", a.password)
	err := a.planConfig(&plan, request, nil)
	return plan, err
}

// server is the HTTP API of "opencode serve".
type server struct{ url, password string }

func (s server) open(ctx context.Context, method, path, body string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, s.url+"/api"+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.SetBasicAuth("opencode", s.password)
	request.Header.Set("Content-Type", "application/json")
	response, err := loopback.Do(request)
	if err != nil && ctx.Err() == nil {
		return nil, providers.Errorf(providers.KindExit, "the CLI's server is gone: %v", err)
	}
	return response, err
}

func (s server) call(ctx context.Context, method, path, body string) (gjson.Result, error) {
	response, err := s.open(ctx, method, path, body)
	if err != nil {
		return gjson.Result{}, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	reply := gjson.ParseBytes(text)
	if response.StatusCode >= http.StatusBadRequest {
		return reply, providers.Errorf(providers.KindOfStatus(response.StatusCode), "the CLI's server says: %s", cmp.Or(reply.Get("message").Str, response.Status))
	}
	return reply, err
}

// greet learns the server's address, and listens to its events for as long as it has any.
func (a *agent) greet(host *driver.Host) error {
	hello, running := driver.Next[struct{ URL string }](host.Process)
	if !running {
		return host.Process.Gone()
	}
	host.Greeting = hello.URL
	events, err := server{hello.URL, a.password}.open(context.Background(), http.MethodGet, "/event", "") //nolint:bodyclose // below
	if err != nil {
		return err
	} else if events.StatusCode != http.StatusOK {
		return errors.Join(errors.New("the CLI's server gives no events: "+events.Status), events.Body.Close())
	}
	go func() {
		defer host.Stop() // with no events, it is of no use
		defer events.Body.Close()
		for lines := bufio.NewReader(events.Body); ; {
			line, err := lines.ReadBytes('\n')
			if err != nil {
				return
			}
			if event, isData := bytes.CutPrefix(line, []byte("data: ")); isData {
				host.Deliver(event)
			}
		}
	}()
	return nil
}

func addressOf(event []byte) string {
	data := gjson.GetBytes(event, "data")
	return cmp.Or(data.Get("sessionID").Str, data.Get("form.sessionID").Str)
}
