package modelsim

import (
	"encoding/json"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"
)

const ramblePause = 100 * time.Millisecond

// object is JSON that is written once and never read.
type object = map[string]any

// stream writes one reply as server-sent events.
type stream struct {
	w    http.ResponseWriter
	done <-chan struct{}
	ids  *atomic.Int64
}

func (s *stream) id(prefix string) string { return fmt.Sprintf("%s_%04d", prefix, s.ids.Add(1)) }

func (s *stream) whole(status int, body object) {
	s.w.Header().Set("Content-Type", "application/json")
	s.w.WriteHeader(status)
	_ = json.NewEncoder(s.w).Encode(body)
}

// send writes an event. One that has a name carries it as its type.
func (s *stream) send(name string, data object) {
	s.w.Header().Set("Content-Type", "text/event-stream")
	if name != "" {
		data["type"] = name
		fmt.Fprintf(s.w, "event: %s\n", name)
	}
	text, _ := json.Marshal(data)
	fmt.Fprintf(s.w, "data: %s\n\n", text)
	_ = http.NewResponseController(s.w).Flush()
}

// say sends a reply's text through delta.
func (s *stream) say(reply Reply, delta func(string)) {
	delta(reply.Text)
	for reply.Ramble {
		select {
		case <-s.done:
			return
		case <-time.After(ramblePause):
			delta(s.id("more") + " ")
		}
	}
}
