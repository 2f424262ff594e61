package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/agentbatch/agentbatch/engine"
	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/engine/suite"
	"github.com/agentbatch/agentbatch/internal/terminal"
	"github.com/agentbatch/agentbatch/providers"
)

// console is the user's side of a run or a call: its events, and its questions under policy "ask".
type console struct {
	Process
	events bool
	// asks says that there may be questions, and byLines that a program answers them and not a person.
	asks, byLines bool

	printing sync.Mutex
	input    *answers
}

func newConsole(p Process, s *suite.Suite, events bool) *console {
	return &console{
		Process: p, events: events, input: newAnswers(p.Stdin),
		asks:    slices.ContainsFunc(s.Arms(), func(arm *suite.Arm) bool { return arm.Request.Policy == providers.PolicyAsk }),
		byLines: events || !isTerminal(p.Stdin) || !isTerminal(p.Stderr),
	}
}

func (c *console) plugIn(options *engine.Options) error {
	if c.outlet != nil && (c.asks || c.events) {
		return errors.New(`--detach: nobody would be there to read --events, or to answer under policy "ask"`)
	}
	if c.events {
		options.OnEvent = func(event engine.Event) { printLine(c, event) }
	}
	if options.Approve = c.askPerson; c.byLines {
		options.Approve = c.askProgram
	}
	return nil
}

// speaksJSON says that stdout holds nothing but lines of JSON.
func (c *console) speaksJSON() bool { return c.events || c.asks && c.byLines }

// prose returns where text for a person goes.
func (c *console) prose() io.Writer {
	if c.speaksJSON() {
		return c.Stderr
	}
	return c.Stdout
}

func (c *console) result(result *manifest.Result) {
	printLine(c, struct {
		Type   string           `json:"type"`
		Trial  string           `json:"trial"`
		Result *manifest.Result `json:"result"`
	}{"result", result.ID, result})
}

func printLine[Line any](c *console, line Line) {
	c.printing.Lock()
	defer c.printing.Unlock()
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(line)
	_, _ = c.Stdout.Write(terminal.JSON(text.Bytes())) // a reader that has gone must not stop the run
}
