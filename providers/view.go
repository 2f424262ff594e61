package providers

import (
	"cmp"
	"fmt"
	"io"

	"github.com/agentbatch/agentbatch/internal/secret"
	"github.com/agentbatch/agentbatch/internal/terminal"
)

// narrate has a screen session show a request's events in words.
func (c *Client) narrate(request *Request) (done func() error, err error) {
	if !request.Isolation.Is(Screen) || c.Capabilities.InProcess {
		return func() error { return nil }, nil
	}
	masker := secret.NewMasker(request.Isolation.Secrets)
	view, err := terminal.OpenView(request.Cell().View(), masker)
	if err != nil {
		return nil, err
	}
	tell := request.OnEvent
	request.OnEvent = func(event Event) {
		if c.Capabilities.Streams || event.Kind == EventPrompt { // or else the launcher shows what it prints
			event.describe(view, masker)
		}
		if tell != nil {
			tell(event)
		}
	}
	return view.Close, nil
}

func (e Event) describe(w io.Writer, masker secret.Masker) {
	const enough = 1000
	brief := terminal.Shorten(masker.Text(cmp.Or(e.Text, string(e.Input))), enough)
	switch e.Kind {
	case EventPrompt:
		fmt.Fprintf(w, "> %s\n\n", brief)
	case EventMessage:
		fmt.Fprintf(w, "%s\n\n", e.Text)
	case EventToolUse:
		fmt.Fprintf(w, "[%s] %s\n", e.Tool, brief)
	case EventToolResult:
		fmt.Fprintf(w, "%s\n\n", brief)
	case EventDenial, EventRetry:
		fmt.Fprintf(w, "[%s] %s\n\n", e.Kind, brief)
	default:
	}
}
