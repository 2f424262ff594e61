// Package gateway stands between an agent CLI and a job's MCP servers.
//
// The CLIs differ in the transports they speak and the tools they can hide, and
// most carry on in silence when a server is down. Behind the gateway each sees
// only streamable HTTP on loopback, with the allowed tools and no credentials.
package gateway

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// Upstream is one of the job's servers.
type Upstream struct {
	Name    string
	URL     string
	SSE     bool
	Headers map[string]string
	// Run, in place of a URL, runs a server on its standard streams, and says why it ended.
	Run              func(ctx context.Context, stdin io.Reader, stdout io.Writer) error
	Include, Exclude []string
	Timeout          time.Duration
}

// Gateway serves one call. A nil Gateway serves nothing.
type Gateway struct {
	base    string
	server  *http.Server
	routes  []*route
	cancel  context.CancelFunc
	running sync.WaitGroup
}

// Open connects to every server, and fails if any is down.
func Open(ctx context.Context, upstreams []Upstream) (*Gateway, error) {
	g := &Gateway{routes: make([]*route, len(upstreams))}
	ctx, g.cancel = context.WithCancel(ctx)
	faults := make([]error, len(upstreams)+1)
	var connecting sync.WaitGroup
	for i, upstream := range upstreams {
		g.routes[i] = &route{Upstream: upstream}
		connecting.Go(func() {
			if err := g.routes[i].connect(ctx, &g.running); err != nil {
				faults[i] = fmt.Errorf("MCP server %q: %w", upstream.Name, err)
			}
		})
	}
	connecting.Wait()
	if errors.Join(faults...) == nil {
		faults[len(upstreams)] = g.listen(ctx)
	}
	if err := errors.Join(faults...); err != nil {
		g.Close()
		return nil, err
	}
	return g, nil
}

func (g *Gateway) listen(ctx context.Context) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	// The path is the password: other users of this machine can reach the port.
	prefix := "/" + rand.Text() + "/"
	mux := http.NewServeMux()
	for _, r := range g.routes {
		server := r.serve()
		mux.Handle(prefix+r.Name, mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true}))
	}
	g.base, g.server = "http://"+listener.Addr().String()+prefix, &http.Server{Handler: mux, ReadHeaderTimeout: time.Minute}
	go func() { _ = g.server.Serve(listener) }()
	return nil
}

// Offer returns where the CLI finds a server, and the tools that it has there.
func (g *Gateway) Offer(name string) (url string, tools []string) {
	for _, tool := range g.routes[slices.IndexFunc(g.routes, func(r *route) bool { return r.Name == name })].tools {
		tools = append(tools, tool.Name)
	}
	return g.base + name, tools
}

// Fault reports a server that the agent did not have: one that the CLI never loaded, or that went down.
func (g *Gateway) Fault() error {
	if g == nil {
		return nil
	}
	for _, r := range g.routes {
		if lost := r.lost.Load(); lost != nil {
			return fmt.Errorf("MCP server %q went down: %w", r.Name, *lost)
		}
		if !r.listed.Load() {
			return fmt.Errorf("the CLI did not load MCP server %q", r.Name)
		}
	}
	return nil
}

// Called reports whether any tool was called.
func (g *Gateway) Called() bool {
	return g != nil && slices.ContainsFunc(g.routes, func(r *route) bool { return r.called.Load() })
}

// Close ends the connections and the servers that Open started.
func (g *Gateway) Close() {
	if g == nil {
		return
	}
	if g.server != nil {
		_ = g.server.Close()
	}
	// A server is told that its session is over, but not waited for.
	impatient := time.AfterFunc(time.Second, g.cancel)
	defer impatient.Stop()
	for _, r := range g.routes {
		if r.session != nil {
			_ = r.session.Close()
		}
	}
	g.cancel()
	g.running.Wait()
}
