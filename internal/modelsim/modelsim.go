// Package modelsim is a scripted model API on loopback. It speaks Anthropic's
// Messages API, OpenAI's Responses and Chat Completions APIs and the Gemini API,
// so that the real agent CLIs can run with no account. It is also an MCP server.
//
// Its errors imitate the real services' documentation, and are not captures.
package modelsim

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"
)

// What every reply reports having used.
const (
	InputTokens     = 60 // not cached
	CacheReadTokens = 40
	OutputTokens    = 20 // reasoning included
	ReasoningTokens = 5
)

// Script decides the reply to each request. It may be called concurrently.
type Script func(*Request) Reply

// Request is a model request, in the same terms for every API.
type Request struct {
	Model, Effort string
	// Credential is the API key or bearer token.
	Credential string
	// System joins the system and developer messages.
	System string
	// UserTexts are the text blocks of the user messages, the CLI's own among them.
	UserTexts   []string
	Tools       []string
	ToolResults []string
	// Turn counts the model's earlier messages and tool calls in the conversation.
	Turn int
	// Schema is the native schema for the answer, if there is one.
	Schema string
	// Whole says that the reply is not to be streamed.
	Whole bool
	Body  string
}

// Says reports whether a user message holds text.
func (r *Request) Says(text string) bool {
	return slices.ContainsFunc(r.UserTexts, func(block string) bool { return strings.Contains(block, text) })
}

// Reply is what the model does.
type Reply struct {
	Text string
	// JSON is an answer given natively where the request has a schema, and as text elsewhere.
	JSON  string
	Calls []Call
	// Truncated ends the reply as if at the output token limit.
	Truncated bool
	// Model is who claims to have answered. The default is the one asked for.
	Model string

	// Failure is an HTTP error in place of an answer.
	Failure *Failure
	// Hang sends nothing, and Ramble sends text without end, until the client leaves.
	Hang, Ramble bool
}

// Call is a tool call. Input is JSON, or for a freeform tool its source text.
type Call struct {
	Name, Input string
	Freeform    bool
	// Namespace is the Responses API's group for the tool.
	Namespace string
}

// Failure is an error of the service, with each vendor's name for it.
type Failure struct {
	Status                    int
	AnthropicType, OpenAICode string
	Message                   string
}

// The failures that tests need.
var (
	Unauthorized  = &Failure{http.StatusUnauthorized, "authentication_error", "invalid_api_key", "Incorrect API key provided"}
	UnknownModel  = &Failure{http.StatusNotFound, "not_found_error", "model_not_found", "The model does not exist or you do not have access to it."}
	PromptTooLong = &Failure{
		http.StatusBadRequest, "invalid_request_error", "context_length_exceeded",
		"prompt is too long: 1200000 tokens > 1000000 maximum",
	}
	Outage = &Failure{http.StatusInternalServerError, "api_error", "server_error", "The server had an error."}
)

// Server is a running simulator.
type Server struct {
	// URL is the base address, without /v1.
	URL string
	// Tools is the MCP server, at /mcp and at /sse.
	Tools Tools
	// Fetched says that /page was asked for.
	Fetched atomic.Bool

	script Script
	server *http.Server
	ids    atomic.Int64

	mu       sync.Mutex
	requests []*Request
}

// api is one vendor's wire format.
type api struct {
	parse func(body gjson.Result) *Request
	// check returns why the real service would reject a request.
	check  func(*Request) error
	stream func(*stream, *Request, Reply)
}

// Start serves script on a free loopback port.
func Start(script Script) (*Server, error) {
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s := &Server{URL: "http://" + listener.Addr().String(), script: script}
	mux := http.NewServeMux()
	mux.Handle("POST /v1/messages", s.handler(messagesAPI))
	mux.Handle("POST /v1/responses", s.handler(responsesAPI))
	mux.Handle("POST /v1/chat/completions", s.handler(chatAPI))
	mux.Handle("POST /v1beta/models/{call}", s.handler(geminiAPI))
	mux.Handle("/mcp", s.Tools.over(mcp.NewStreamableHTTPHandler(s.Tools.server, nil)))
	mux.Handle("/sse", s.Tools.over(mcp.NewSSEHandler(s.Tools.server, nil)))
	mux.HandleFunc("GET /page", func(w http.ResponseWriter, _ *http.Request) {
		s.Fetched.Store(true)
		fmt.Fprint(w, "A page.")
	})
	mux.HandleFunc("GET /v1/responses", func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusUpgradeRequired) // makes Codex give up its WebSocket for HTTP
	})
	s.server = &http.Server{Handler: mux, ReadHeaderTimeout: time.Minute}
	go func() { _ = s.server.Serve(listener) }()
	return s, nil
}

// Close stops the server, and ends the replies that hang.
func (s *Server) Close() { _ = s.server.Close() }

// Requests returns the model requests so far.
func (s *Server) Requests() []*Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

func (s *Server) handler(format api) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		model, method, _ := strings.Cut(r.PathValue("call"), ":")
		if method == "countTokens" {
			fmt.Fprintf(w, `{"totalTokens":%d}`, InputTokens)
			return
		}
		request := format.parse(gjson.ParseBytes(body))
		request.Body, request.Model = string(body), cmp.Or(gjson.GetBytes(body, "model").Str, model)
		request.Whole = request.Whole || method == "generateContent"
		request.Credential = cmp.Or(r.Header.Get("X-Goog-Api-Key"), r.Header.Get("X-Api-Key"), strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
		s.mu.Lock()
		s.requests = append(s.requests, request)
		s.mu.Unlock()

		reply := s.script(request)
		if format.check != nil {
			if err := format.check(request); err != nil {
				reply = Reply{Failure: &Failure{http.StatusBadRequest, "invalid_request_error", "invalid_json_schema", err.Error()}}
			}
		}
		reply.Model = cmp.Or(reply.Model, request.Model)
		out := &stream{w: w, done: r.Context().Done(), ids: &s.ids}
		if reply.Hang {
			<-out.done
			return
		}
		format.stream(out, request, reply)
	}
}

// texts returns the text of content that is a string or a list of blocks.
func texts(content gjson.Result) []string {
	if content.Type == gjson.String {
		return []string{content.Str}
	}
	var all []string
	for _, block := range content.Array() {
		if text := block.Get("text"); text.Exists() {
			all = append(all, text.Str)
		}
	}
	return all
}

func (r *Request) addMessage(role string, content gjson.Result) {
	switch role {
	case "system", "developer":
		r.System += strings.Join(texts(content), "\n") + "\n"
	case "user":
		r.UserTexts = append(r.UserTexts, texts(content)...)
	case "assistant":
		r.Turn++
	case "tool":
		r.ToolResults = append(r.ToolResults, strings.Join(texts(content), "\n"))
	}
}
