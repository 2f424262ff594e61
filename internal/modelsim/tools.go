package modelsim

import (
	"context"
	"net/http"
	"slices"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// Found is what the tool "lookup" answers.
const Found = "FOUND BY MCP"

// Tools is an MCP server on the official SDK. Its tool "lookup" answers, "erase" fails, and "wait" never returns.
type Tools struct {
	mu     sync.Mutex
	header http.Header
	calls  []string
}

// Serve runs the server on standard input and output.
func (t *Tools) Serve(ctx context.Context) error {
	return t.server(nil).Run(ctx, &mcp.StdioTransport{})
}

// Header returns the headers of the last HTTP request.
func (t *Tools) Header() http.Header {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.header
}

// Calls names the tools that were called.
func (t *Tools) Calls() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.calls)
}

func (t *Tools) over(transport http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		t.mu.Lock()
		t.header = r.Header.Clone()
		t.mu.Unlock()
		transport.ServeHTTP(w, r)
	}
}

func (t *Tools) server(*http.Request) *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "modelsim", Version: "1"}, nil)
	for _, name := range []string{"lookup", "erase", "wait"} {
		// The hint would let some CLIs call it unasked.
		tool := &mcp.Tool{Name: name, Description: "A tool.", InputSchema: object{"type": "object"}, Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}}
		server.AddTool(tool, func(ctx context.Context, _ *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			t.mu.Lock()
			t.calls = append(t.calls, name)
			t.mu.Unlock()
			if name == "wait" {
				<-ctx.Done()
			}
			if name != "lookup" {
				return &mcp.CallToolResult{IsError: true, Content: []mcp.Content{&mcp.TextContent{Text: "It cannot be done."}}}, nil
			}
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: Found}}}, nil
		})
	}
	return server
}
