package engine

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/engine/suite"
	"github.com/agentbatch/agentbatch/providers"
)

// maxTranscript is the most bytes of one attempt's events that are stored.
const maxTranscript = 64 << 20

// Event is a step of a trial, with secrets masked.
type Event struct {
	providers.Event
	Trial string `json:"trial,omitempty"`
	// AtMS counts from the start of the attempt.
	AtMS int64 `json:"at_ms"`
}

// Question is a tool call that waits for approval under [providers.PolicyAsk], with secrets masked.
type Question struct {
	Trial string
	// CLI names the provider that asks.
	CLI string
	providers.Permission
}

// eventLog passes one attempt's events to the caller, and to the store as they come.
type eventLog struct {
	*bench
	trial   string
	started time.Time
	// held is the end of the last delta, which may be the start of a secret.
	held string

	transcript *io.PipeWriter
	written    int
	// unfinished is the text of the deltas since the last message. It is stored only if no message follows.
	unfinished strings.Builder
	stored     sync.WaitGroup
	digest     manifest.Digest
	unsaved    error
}

func (b *bench) newEventLog(trial suite.Trial, keep bool) *eventLog {
	log := &eventLog{bench: b, trial: trial.ID, started: time.Now()}
	if keep && b.store != nil {
		var content *io.PipeReader
		content, log.transcript = io.Pipe()
		log.stored.Go(func() {
			log.digest, log.unsaved = b.store.Put(content)
			_ = content.Close()
		})
	}
	return log
}

func (l *eventLog) add(event providers.Event) {
	switch {
	case l.OnEvent == nil && l.transcript == nil, event.Kind == providers.EventThinking:
	case event.Kind == providers.EventDelta:
		if event.Text, l.held = l.masker.Piece(l.held + event.Text); event.Text != "" {
			l.tell(event)
		}
	default:
		if event.Kind == providers.EventMessage && l.held != "" {
			l.tell(providers.Event{Kind: providers.EventDelta, Text: l.masker.Text(l.held)})
			l.held = ""
		}
		event.Text, event.Tool, event.Input = l.masker.Text(event.Text), l.masker.Text(event.Tool), maskJSON(l.masker, event.Input)
		l.tell(event)
	}
}

func (l *eventLog) tell(event providers.Event) {
	if l.OnEvent != nil {
		l.telling.Lock()
		l.OnEvent(Event{event, l.masker.Text(l.trial), time.Since(l.started).Milliseconds()})
		l.telling.Unlock()
	}
	switch {
	case l.transcript == nil || l.written+l.unfinished.Len() > maxTranscript:
	case event.Kind == providers.EventDelta:
		l.unfinished.WriteString(event.Text)
	case event.Kind == providers.EventMessage:
		l.unfinished.Reset()
		fallthrough
	default:
		l.write(event)
	}
}

func (l *eventLog) write(event providers.Event) {
	line, _ := json.Marshal(manifest.Step{Event: event, AtMS: time.Since(l.started).Milliseconds()}) // Input came from JSON
	n, _ := l.transcript.Write(append(line, '\n'))                                                   // the store reports its own failure
	l.written += n
}

func (l *eventLog) close() (manifest.Digest, error) {
	if l.transcript == nil {
		return "", nil
	}
	if l.unfinished.Len() > 0 {
		l.write(providers.Event{Kind: providers.EventDelta, Text: l.unfinished.String()})
	}
	_ = l.transcript.Close()
	if l.stored.Wait(); l.written > maxTranscript && l.unsaved == nil {
		l.unsaved = fmt.Errorf("it is cut after %d MiB", maxTranscript>>20)
	}
	return l.digest, l.unsaved
}
