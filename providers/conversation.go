package providers

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agentbatch/agentbatch/schema"
)

// conversation is the turns of one call.
type conversation struct {
	*watch
	session  Session
	delivery Delivery
	result   Result
}

func (c *conversation) hold() *Error {
	for _, prompt := range slices.Concat([]string{c.request.Prompt}, c.request.Followups) {
		if failure := c.turn(prompt); failure != nil {
			return failure
		}
	}
	for c.delivery.schema != nil {
		var err error
		switch c.result.JSON, err = c.delivery.schema.Check(c.result.Text); {
		case err == nil:
			return nil
		case errors.Is(err, schema.ErrValidator):
			return Errorf(KindCheckError, "%v", err)
		case c.result.Repairs == c.request.Repair:
			return Errorf(KindSchema, "%v", err)
		}
		c.result.Repairs++
		if failure := c.turn(fmt.Sprintf("That answer does not fit the schema: %v\n\nGive the whole answer again, corrected.", err)); failure != nil {
			return failure
		}
	}
	return nil
}

func (c *conversation) turn(prompt string) *Error {
	c.note(Event{Kind: EventPrompt, Text: prompt})
	turn, err := c.session.Turn(c.ctx, prompt, c.note)
	c.result.add(turn)

	failure, typed := errors.AsType[*Error](err)
	switch stopped := c.interruption(); {
	case stopped != nil && (stopped.Kind == KindAgentLimit || stopped.Kind == KindOutputLimit || err != nil && !typed):
		return stopped
	case typed:
		return failure
	case err != nil:
		return Errorf(KindSetup, "%v", err)
	case len(turn.Text) > c.request.MaxOutput:
		return OutputLimit(c.request)
	}

	c.result.Text, c.result.Answered = strings.ToValidUTF8(turn.Text, "\uFFFD"), true
	if c.delivery.form != nil {
		c.result.Text = c.delivery.form.Restore(c.result.Text)
	}
	if strings.TrimSpace(turn.Text) == "" {
		c.result.Warn("the answer is empty")
	}
	return nil
}

// OutputLimit is the error for an answer that is too long.
func OutputLimit(request Request) *Error {
	return Errorf(KindOutputLimit, "the answer is longer than max_output, %d bytes", request.MaxOutput)
}
