package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/agentbatch/agentbatch/internal/spell"
)

const defaultConnectTimeout = time.Minute

// protocols are the revisions that every server and CLI speak, newest first.
var protocols = []string{"2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"}

// route is the connection to one upstream server.
type route struct {
	Upstream
	session        *mcp.ClientSession
	tools          []*mcp.Tool
	listed, called atomic.Bool
	lost           atomic.Pointer[error]
}

func (r *route) connect(ctx context.Context, running *sync.WaitGroup) (err error) {
	// The connection lives as long as its context, so the deadline must not outlast the handshake.
	ctx, giveUp := context.WithCancelCause(ctx)
	limit := cmp.Or(r.Timeout, defaultConnectTimeout)
	deadline := time.AfterFunc(limit, func() { giveUp(fmt.Errorf("no answer within %v", limit)) })
	defer deadline.Stop()

	client := mcp.NewClient(&mcp.Implementation{Name: "agentbatch"}, &mcp.ClientOptions{Capabilities: &mcp.ClientCapabilities{}})
	r.session, err = client.Connect(ctx, r.transport(ctx, giveUp, running), &mcp.ClientSessionOptions{ProtocolVersion: protocols[0]})
	if err == nil && r.session.InitializeResult().Capabilities.Tools != nil {
		err = r.chooseTools(ctx)
	}
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return nil
}

func (r *route) transport(ctx context.Context, ended context.CancelCauseFunc, running *sync.WaitGroup) mcp.Transport {
	if r.Run != nil {
		stdin, toServer := io.Pipe()
		fromServer, stdout := io.Pipe()
		running.Go(func() {
			err := r.Run(ctx, stdin, stdout)
			ended(err)
			_, _ = stdout.CloseWithError(err), stdin.CloseWithError(err)
		})
		return &mcp.IOTransport{Reader: fromServer, Writer: toServer}
	}
	client := &http.Client{Transport: r}
	if r.SSE {
		return &mcp.SSEClientTransport{Endpoint: r.URL, HTTPClient: client}
	}
	return &mcp.StreamableClientTransport{Endpoint: r.URL, HTTPClient: client, DisableStandaloneSSE: true}
}

// RoundTrip adds the headers, but not to a redirect that leaves the server.
func (r *route) RoundTrip(request *http.Request) (*http.Response, error) {
	if home, err := url.Parse(r.URL); err == nil && home.Host == request.URL.Host && home.Scheme == request.URL.Scheme {
		request = request.Clone(request.Context())
		for name, value := range r.Headers {
			request.Header.Set(name, value)
		}
	}
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil && request.Context().Err() == nil {
		r.lost.CompareAndSwap(nil, &err)
	}
	return response, err
}

// chooseTools refuses a name that the server lacks: a misspelt exclusion would leave the tool on offer.
func (r *route) chooseTools(ctx context.Context) error {
	var names []string
	for tool, err := range r.session.Tools(ctx, nil) {
		if err != nil {
			return err
		}
		names = append(names, tool.Name)
		if (len(r.Include) == 0 || slices.Contains(r.Include, tool.Name)) && !slices.Contains(r.Exclude, tool.Name) {
			r.tools = append(r.tools, tool)
		}
	}
	for _, name := range slices.Concat(r.Include, r.Exclude) {
		if !slices.Contains(names, name) {
			return errors.New(spell.Unknown("tool", name, names))
		}
	}
	return nil
}

func (r *route) serve() *mcp.Server {
	upstream := r.session.InitializeResult()
	offers := &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}}
	if upstream.Capabilities.Resources != nil {
		offers.Resources = &mcp.ResourceCapabilities{}
	}
	server := mcp.NewServer(&mcp.Implementation{Name: r.Name, Version: "1"},
		&mcp.ServerOptions{Instructions: upstream.Instructions, Capabilities: offers, SupportedProtocolVersions: protocols})
	server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
			if r.Timeout > 0 {
				var cancel context.CancelFunc
				ctx, cancel = context.WithTimeout(ctx, r.Timeout)
				defer cancel()
			}
			switch request := request.(type) {
			case *mcp.ListToolsRequest:
				r.listed.Store(true)
				return &mcp.ListToolsResult{Tools: append([]*mcp.Tool{}, r.tools...)}, nil
			case *mcp.CallToolRequest:
				return r.call(ctx, request.Params)
			case *mcp.ListResourcesRequest:
				return r.session.ListResources(ctx, request.Params)
			case *mcp.ListResourceTemplatesRequest:
				return r.session.ListResourceTemplates(ctx, request.Params)
			case *mcp.ReadResourceRequest:
				return r.session.ReadResource(ctx, request.Params)
			default:
				return next(ctx, method, request)
			}
		}
	})
	return server
}

func (r *route) call(ctx context.Context, params *mcp.CallToolParamsRaw) (mcp.Result, error) {
	if !slices.ContainsFunc(r.tools, func(tool *mcp.Tool) bool { return tool.Name == params.Name }) {
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: fmt.Sprintf("unknown tool %q", params.Name)}
	}
	r.called.Store(true)
	forwarded := &mcp.CallToolParams{Name: params.Name}
	if len(params.Arguments) > 0 {
		forwarded.Arguments = params.Arguments
	}
	result, err := r.session.CallTool(ctx, forwarded)
	if err == nil {
		return result, nil
	}
	// The server's own refusal is for the agent. Any other error may name the server's address or credentials.
	if refusal, ok := errors.AsType[*jsonrpc.Error](err); ok && refusal.Code != codeRejected && r.lost.Load() == nil && !errors.Is(err, mcp.ErrConnectionClosed) {
		return nil, refusal
	}
	message := fmt.Sprintf("the tool gave no answer within %v", r.Timeout)
	if ctx.Err() == nil {
		r.lost.CompareAndSwap(nil, &err)
		message = "the MCP server is down"
	}
	return &mcp.CallToolResult{IsError: true, Content: []mcp.Content{&mcp.TextContent{Text: message}}}, nil
}

// codeRejected is what the SDK makes of an HTTP error.
const codeRejected = -32005
