package opencode

import (
	"encoding/json"
	"strings"

	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/providers/internal/driver"
	"github.com/agentbatch/agentbatch/providers/internal/steps"
)

// event is one of the server's.
type event struct {
	Type string `json:"type"`
	Data struct {
		ID        string                          `json:"id"`
		SessionID string                          `json:"sessionID"`
		MessageID string                          `json:"assistantMessageID"`
		Name      string                          `json:"name"`
		Text      string                          `json:"text"`
		Delta     string                          `json:"delta"`
		Finish    string                          `json:"finish"`
		Input     json.RawMessage                 `json:"input"`
		Content   json.RawMessage                 `json:"content"`
		Model     struct{ ProviderID, ID string } `json:"model"`
		Form      struct{ SessionID, ID string }  `json:"form"`
		Cost      float64                         `json:"cost"`
		Tokens    steps.Tokens                    `json:"tokens"`
		Error     steps.Failure                   `json:"error"`
	} `json:"data"`
}

// eventDecoder turns events into the records that "opencode run" and the plugin print for them.
type eventDecoder struct {
	steps.Decoder
	session string
	// tools are names by call, and models names by session.
	tools, models map[string]string
	ended         bool
}

func newEventDecoder(session string) *eventDecoder {
	return &eventDecoder{session: session, tools: map[string]string{}, models: map[string]string{}}
}

func (d *eventDecoder) Decode(e *event, emit func(providers.Event)) *providers.Error {
	data, kind := e.Data, strings.TrimPrefix(e.Type, "session.")
	r := steps.Record{SessionID: d.session, Error: data.Error}
	r.Part.MessageID, r.Part.ID, r.Part.Tool, r.Part.Cost, r.Part.Tokens = data.MessageID, data.ID, d.tools[data.ID], data.Cost, data.Tokens
	if kind == "step.started" {
		d.models[data.SessionID] = data.Model.ProviderID + "/" + data.Model.ID
	}
	switch r.Model = d.models[data.SessionID]; {
	case kind == "text.delta" && data.SessionID == d.session:
		r.Type, r.Part.Text = "delta", data.Delta
	case strings.HasSuffix(kind, ".delta"):
		r.Type = "delta"
	case kind == "retry.scheduled":
		r.Type = "retry"
	case kind == "step.ended" && data.SessionID != d.session:
		r.Type = "subagent_step"
	case data.SessionID == d.session:
		d.translate(kind, e, &r)
	}
	return d.Decoder.Decode(&r, emit)
}

func (d *eventDecoder) translate(kind string, e *event, r *steps.Record) {
	switch state := &r.Part.State; kind {
	case "step.started":
		r.Type = "step_start"
	case "text.ended":
		r.Type, r.Part.Text = "text", e.Data.Text
	case "tool.input.started":
		d.tools[e.Data.ID] = e.Data.Name
	case "tool.called":
		r.Type, state.Status, state.Input = "tool_use", "running", e.Data.Input
	case "tool.success":
		r.Type, state.Status, state.Output = "tool_use", "completed", driver.TextOf(e.Data.Content)
	case "tool.failed":
		r.Type, state.Status, state.Error = "tool_use", "error", e.Data.Error.Message
	case "step.ended":
		r.Type, r.Part.Reason = "step_finish", e.Data.Finish
	case "step.failed", "execution.failed":
		r.Type = "error"
	}
	d.ended = kind == "execution.succeeded" || kind == "execution.failed" || kind == "execution.interrupted"
}

// Done is for a whole turn, where the decoder's own is for its last step.
func (d *eventDecoder) Done() bool { return d.ended }
