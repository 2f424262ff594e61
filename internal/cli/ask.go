package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/agentbatch/agentbatch/engine"
	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/internal/terminal"
	"github.com/agentbatch/agentbatch/providers"
)

// settleTime is how long a line that has been read may take to reach its question.
const settleTime = 50 * time.Millisecond

// permissionRequest is a question as a line of JSON.
type permissionRequest struct {
	Type      string          `json:"type"`
	ID        string          `json:"id"`
	Trial     string          `json:"trial"`
	CLI       string          `json:"tool"`
	SessionID *string         `json:"sessionId"`
	CallID    *string         `json:"callId"`
	Tool      string          `json:"toolName"`
	Title     string          `json:"title"`
	Command   string          `json:"command"`
	Pattern   *string         `json:"pattern"`
	Scope     string          `json:"scope"`
	Input     json.RawMessage `json:"input"`
}

// answers hands the lines of stdin to the questions that wait. It reads only while one does.
type answers struct {
	lines chan string
	start func()
	// reading is held by the question that a person is being asked.
	reading chan struct{}

	mu      sync.Mutex
	asked   int
	waiting map[string]chan providers.Decision
}

func newAnswers(stdin io.Reader) *answers {
	a := &answers{lines: make(chan string), reading: make(chan struct{}, 1), waiting: map[string]chan providers.Decision{}}
	a.start = sync.OnceFunc(func() {
		go func() {
			defer close(a.lines)
			if stdin == nil {
				return
			}
			for lines := bufio.NewScanner(transform.NewReader(stdin, unicode.BOMOverride(transform.Nop))); lines.Scan(); {
				a.lines <- lines.Text()
			}
		}()
	})
	return a
}

func (a *answers) expect() (id string, decided chan providers.Decision) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.asked++
	id, decided = strconv.Itoa(a.asked), make(chan providers.Decision, 1)
	a.waiting[id] = decided
	return id, decided
}

// decide does nothing for an id that is not waiting.
func (a *answers) decide(id string, decision providers.Decision) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if decided, waits := a.waiting[id]; waits {
		delete(a.waiting, id)
		decided <- decision
	}
}

func (c *console) askProgram(ctx context.Context, q engine.Question) providers.Decision {
	id, decided := c.input.expect()
	printLine(c, permissionRequest{
		Type: "permission_request", ID: id, Trial: q.Trial, CLI: q.CLI, SessionID: manifest.Known(q.SessionID), CallID: manifest.Known(q.CallID),
		Tool: q.Tool, Title: q.Tool, Command: q.Subject(), Scope: "session", Input: q.Input,
	})
	c.input.start()
	for len(decided) == 0 {
		select {
		case decision := <-decided:
			return decision
		case <-ctx.Done():
			c.input.decide(id, providers.Reject)
		case line, open := <-c.input.lines:
			if response := gjson.Parse(line); response.Get("type").Str == "permission_response" {
				c.input.decide(response.Get("id").String(), providers.Decision(response.Get("decision").Str))
			} else if !open {
				time.Sleep(settleTime) // another question may have read the answer to this one
				c.input.decide(id, providers.Reject)
			}
		}
	}
	return <-decided
}

func (c *console) askPerson(ctx context.Context, q engine.Question) providers.Decision {
	select {
	case c.input.reading <- struct{}{}:
		defer func() { <-c.input.reading }()
	case <-ctx.Done():
		return providers.Reject
	}
	c.input.start()
	c.input.dropTypedAhead()
	fmt.Fprintf(c.Stderr, "\n%s wants to use %s:\n", terminal.Line(q.Trial), terminal.Line(q.Tool))
	for name, value := range gjson.ParseBytes(q.Input).All() {
		fmt.Fprintf(c.Stderr, "  %s: %s\n", terminal.Line(name.String()), terminal.Line(value.String()))
	}
	fmt.Fprint(c.Stderr, "Allow it? [y]es, [a]lways for this tool in this trial, [N]o: ")
	select {
	case line := <-c.input.lines:
		switch strings.ToLower(strings.TrimSpace(line)) {
		case "y", "yes", "once":
			return providers.Once
		case "a", "always":
			return providers.Always
		}
	case <-ctx.Done():
		fmt.Fprintln(c.Stderr, "no answer, so no")
	}
	return providers.Reject
}

// dropTypedAhead keeps a late answer to one question from approving the next.
func (a *answers) dropTypedAhead() {
	for open := true; open; {
		select {
		case _, open = <-a.lines:
		case <-time.After(settleTime):
			return
		}
	}
}
