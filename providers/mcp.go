package providers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/agentbatch/agentbatch/internal/secret"
	"github.com/agentbatch/agentbatch/providers/internal/gateway"
)

// openGateway connects to the request's MCP servers, and points the request at the gateway instead.
func (c *Client) openGateway(ctx context.Context, request *Request) (*gateway.Gateway, *Error) {
	if len(request.MCPServers) == 0 || c.Capabilities.InProcess {
		return nil, nil
	}
	var upstreams []gateway.Upstream
	for name, server := range request.MCPServers {
		upstream := gateway.Upstream{
			Name: name, URL: server.URL, SSE: server.SSE, Headers: server.Headers,
			Include: server.Include, Exclude: server.Exclude, Timeout: server.Timeout,
		}
		if len(server.Command) > 0 {
			upstream.Run = c.stdioServer(server, request.Dir)
		}
		upstreams = append(upstreams, upstream)
	}
	g, err := gateway.Open(ctx, upstreams)
	switch {
	case errors.Is(context.Cause(ctx), errTimedOut):
		g.Close()
		return nil, Errorf(KindMCP, "the MCP servers had not answered within the timeout, %v", request.Timeout)
	case ctx.Err() != nil:
		g.Close()
		return nil, Errorf(KindCancelled, "stopped before it answered")
	case err != nil:
		return nil, Errorf(KindMCP, "%v", err)
	}
	request.MCPServers = behindGateway(request.MCPServers, g.Offer)
	return g, nil
}

func (c *Client) stdioServer(server MCPServer, dir string) func(context.Context, io.Reader, io.Writer) error {
	return func(ctx context.Context, stdin io.Reader, stdout io.Writer) error {
		command := Command{Dir: cmp.Or(server.Dir, dir), Env: c.setup.Env.Without(secret.Names(c.setup.Env.Pairs())...).With(server.Env)}
		path, err := command.Env.LookPath(server.Command[0])
		if err != nil {
			return err
		}
		command.Argv = append([]string{path}, server.Command[1:]...)
		exit, err := c.setup.Launcher.Launch(ctx, command, stdin, stdout)
		if err != nil {
			return err
		}
		return fmt.Errorf("%s %s", exit.Status, strings.TrimSpace(exit.StderrTail))
	}
}

func behindGateway(servers map[string]MCPServer, offer func(name string) (url string, tools []string)) map[string]MCPServer {
	behind := map[string]MCPServer{}
	for name := range servers {
		url, tools := offer(name)
		behind[name] = MCPServer{URL: url, Include: tools}
	}
	return behind
}
