package providers

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

// hangs emits each event at its minute, and never answers.
type hangs struct {
	Agent
	events map[int]Event
}

func (h hangs) Open(Request) Session { return h }
func (hangs) Close() Exit            { return Exit{} }

func (h hangs) Turn(ctx context.Context, _ string, emit func(Event)) (Result, error) {
	for minute := 0; ctx.Err() == nil; minute++ {
		if event, ok := h.events[minute]; ok {
			emit(event)
		}
		time.Sleep(time.Minute + time.Millisecond)
	}
	emit(Event{Kind: EventMessage, Text: "flushed while stopping"})
	return Result{}, ctx.Err()
}

func (h hangs) call(t *testing.T, streams bool, request Request) (Result, ErrorKind) {
	t.Helper()
	client := Client{Capabilities: Capabilities{Policies: Policies(), Streams: streams, InProcess: true}, agent: h}
	result, err := client.Call(t.Context(), request)
	failure, _ := errors.AsType[*Error](err)
	return result, failure.Kind
}

var (
	use    = Event{Kind: EventToolUse, CallID: "1"}
	done   = Event{Kind: EventToolResult, CallID: "1"}
	failed = Event{Kind: EventToolResult, CallID: "1", Failed: true}
	denied = Event{Kind: EventDenial, CallID: "1"}
)

func TestIdleTimeoutAndToolFailures(t *testing.T) {
	for name, c := range map[string]struct {
		events  map[int]Event
		want    ErrorKind
		minutes int
	}{
		"silence":                   {nil, KindStalled, 3},
		"retries are no sign":       {map[int]Event{1: {Kind: EventRetry}, 2: {Kind: EventRetry}}, KindStalled, 3},
		"thinking is":               {map[int]Event{2: {Kind: EventThinking}}, KindStalled, 5},
		"not while a tool works":    {map[int]Event{0: use, 9: done}, KindStalled, 12},
		"failures in a row":         {map[int]Event{0: use, 1: failed, 2: use, 3: denied}, KindAgentLimit, 4},
		"a success between the two": {map[int]Event{0: use, 1: failed, 2: use, 3: done, 4: use, 5: failed}, KindStalled, 8},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				result, kind := hangs{events: c.events}.call(t, true, Request{IdleTimeout: 3 * time.Minute, MaxToolFailures: 2})
				if minutes := int(result.Elapsed.Minutes()); kind != c.want || minutes != c.minutes {
					t.Errorf("got %s after %d minutes, want %s after %d", kind, minutes, c.want, c.minutes)
				}
			})
		})
	}
}

func TestATimeoutIsTheAgentsFaultOnlyIfItWasWorking(t *testing.T) {
	for name, c := range map[string]struct {
		streams bool
		events  map[int]Event
		want    ErrorKind
	}{
		"no events to go by":   {false, nil, KindTimeout},
		"silence":              {true, nil, KindStalled},
		"only retries":         {true, map[int]Event{9: {Kind: EventRetry}}, KindStalled},
		"output, then a retry": {true, map[int]Event{8: {Kind: EventDelta}, 9: {Kind: EventRetry, Text: "cut"}}, KindStalled},
		"output, early":        {true, map[int]Event{4: {Kind: EventDelta}}, KindStalled},
		"output, late":         {true, map[int]Event{6: {Kind: EventDelta}}, KindTimeout},
		"tool call still open": {true, map[int]Event{0: use}, KindTimeout},
		"tool call closed":     {true, map[int]Event{0: use, 1: done}, KindStalled},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				if _, kind := (hangs{events: c.events}).call(t, c.streams, Request{Timeout: 10 * time.Minute}); kind != c.want {
					t.Errorf("got %s, want %s", kind, c.want)
				}
			})
		})
	}
}

func TestSplitModel(t *testing.T) {
	for text, want := range map[string]Model{
		"sonnet@high":                    {"sonnet", "high"},
		"@low":                           {"", "low"},
		"claude-sonnet-4-5@20250929":     {"claude-sonnet-4-5@20250929", ""},
		"claude-sonnet-4-5@20250929@max": {"claude-sonnet-4-5@20250929", "max"},
	} {
		if got, err := SplitModel(text); got != want || err != nil {
			t.Errorf("%s is %+v, %v", text, got, err)
		}
	}
}
