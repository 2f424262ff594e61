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

func (h hangs) Run(ctx context.Context, _ Request, emit func(Event)) (Result, error) {
	for minute := 0; ctx.Err() == nil; minute++ {
		if event, ok := h.events[minute]; ok {
			emit(event)
		}
		time.Sleep(time.Minute + time.Millisecond)
	}
	emit(Event{Kind: EventMessage, Text: "flushed while stopping"})
	return Result{}, ctx.Err()
}

func TestATimeoutIsTheAgentsFaultOnlyIfItWasWorking(t *testing.T) {
	use, done := Event{Kind: EventToolUse, CallID: "1"}, Event{Kind: EventToolResult, CallID: "1"}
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
				can := Capabilities{Policies: []Policy{PolicyNone}, Streams: c.streams}
				_, err := Call(t.Context(), can, hangs{events: c.events}, Request{Timeout: 10 * time.Minute}, nil)
				if failure, ok := errors.AsType[*Error](err); !ok || failure.Kind != c.want {
					t.Errorf("got %#v, want %s", err, c.want)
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
