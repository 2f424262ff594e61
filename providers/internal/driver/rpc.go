package driver

import (
	"encoding/json"
	"strconv"
	"sync/atomic"

	"github.com/tidwall/gjson"
)

// RPC is a JSON-RPC message in either direction.
type RPC struct {
	Version string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id,omitempty"`
	Method  string          `json:"method,omitempty"`
	Params  json.RawMessage `json:"params,omitempty"`
	Result  json.RawMessage `json:"result,omitempty"`
	Error   *RPCError       `json:"error,omitempty"`
}

// RPCError is a request's failure.
type RPCError struct {
	Code    int             `json:"code"`
	Message string          `json:"message"`
	Data    json.RawMessage `json:"data,omitempty"`
}

func (e *RPCError) Error() string {
	if len(e.Data) == 0 {
		return e.Message
	}
	return e.Message + " " + string(e.Data)
}

// IsRequest reports whether the message waits for a reply.
func (m *RPC) IsRequest() bool { return m.Method != "" && m.ID != nil }

// Answers reports whether the message is the reply to request id.
func (m *RPC) Answers(id int) bool { return m.Method == "" && string(m.ID) == strconv.Itoa(id) }

func (m RPC) line() string {
	m.Version = "2.0"
	text, _ := json.Marshal(m) // its parts are JSON already
	return string(text) + "\n"
}

// Peer is a process that speaks JSON-RPC. Params and results are JSON text.
type Peer struct {
	Process *Process
	// Overhear, if set, is told of the notifications that Call passes over.
	Overhear func(*RPC)
	// Seat is set if the process is shared.
	Seat *Seat
}

// lastID counts for all peers, since several may share a process.
var lastID atomic.Int64

// AddressRPC returns a [Service]'s Address for messages whose params name their conversation under a key.
func AddressRPC(key string) func([]byte) string {
	return func(line []byte) string {
		if gjson.GetBytes(line, "method").Exists() {
			return gjson.GetBytes(line, "params."+key).Str
		}
		return gjson.GetBytes(line, "id").Raw
	}
}

// Request sends a request, and returns its id.
func (p *Peer) Request(method, params string) int {
	id := int(lastID.Add(1))
	p.Seat.Listen(strconv.Itoa(id))
	p.Process.Send(RPC{ID: json.RawMessage(strconv.Itoa(id)), Method: method, Params: json.RawMessage(params)}.line())
	return id
}

// Notify sends a notification.
func (p *Peer) Notify(method, params string) {
	p.Process.Send(RPC{Method: method, Params: json.RawMessage(params)}.line())
}

// Reply answers a request. With no result, it says that the method is not supported.
func (p *Peer) Reply(request *RPC, result string) {
	const methodNotFound = -32601
	reply := RPC{ID: request.ID, Result: json.RawMessage(result)}
	if result == "" {
		reply.Error = &RPCError{Code: methodNotFound, Message: "not supported"}
	}
	p.Process.Send(reply.line())
}

// Call sends a request, and passes over all that comes before the reply. The
// error is an [*RPCError], or says that the process has exited.
func (p *Peer) Call(method, params string) (gjson.Result, error) {
	for id := p.Request(method, params); ; {
		message, running := Next[RPC](p.Process)
		switch {
		case !running:
			return gjson.Result{}, p.Process.Gone()
		case message.IsRequest():
			p.Reply(message, "")
		case message.Answers(id) && message.Error != nil:
			return gjson.Result{}, message.Error
		case message.Answers(id):
			return gjson.ParseBytes(message.Result), nil
		case p.Overhear != nil:
			p.Overhear(message)
		}
	}
}
