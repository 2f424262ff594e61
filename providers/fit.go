package providers

import (
	"cmp"
	"errors"
	"slices"

	"github.com/agentbatch/agentbatch/schema"
)

// maxNativeSchema keeps a schema within one command-line argument, which Linux caps at 128 KiB.
const maxNativeSchema = 120_000

const planInstruction = "You are planning, and can only read. Answer with a plan for the work, and do not try to carry it out."

// Delivery is how one request's schema reaches an agent.
type Delivery struct {
	Mode SchemaMode
	// WhyNotNative is set when an agent that takes schemas cannot take this one.
	WhyNotNative error

	schema *schema.Schema
	form   *schema.Form
}

// fit returns the request as the adapter is to be given it: with defaults filled
// in, and all that can be done the same way for every CLI already done.
func (c *Client) fit(request Request) (Request, Delivery, error) {
	can := c.Capabilities
	if err := c.isolate(&request); err != nil {
		return request, Delivery{}, err
	}
	if refusals := can.Refusals(request); len(refusals) > 0 {
		return request, Delivery{}, errors.New(refusals[0].Reason)
	}
	request.MaxOutput = cmp.Or(request.MaxOutput, DefaultMaxOutput)
	if request.Policy = can.PolicyOr(request.Policy); request.Policy == PolicyPlan {
		request.Policy, request.SystemPrompt = PolicyReadOnly, paragraphs(request.SystemPrompt, planInstruction)
	}
	if err := c.inherit(&request); err != nil || request.Schema == nil {
		return request, Delivery{}, err
	}

	delivery := Delivery{Mode: can.Schema, schema: request.Schema}
	if len(request.Followups) > 0 && can.Schema == SchemaNative && can.Dialect != "" {
		delivery.WhyNotNative = errors.New("it is for the last turn alone")
	} else if can.Dialect != "" {
		delivery.form, delivery.WhyNotNative = request.Schema.Adapt(can.Dialect)
		if delivery.form != nil && len(delivery.form.JSON) > maxNativeSchema {
			delivery.form, delivery.WhyNotNative = nil, errors.New("it is too large")
		}
	}
	if can.Schema == SchemaInPrompt || delivery.WhyNotNative != nil {
		last := &request.Prompt
		if request.Followups = slices.Clone(request.Followups); len(request.Followups) > 0 {
			last = &request.Followups[len(request.Followups)-1]
		}
		*last = paragraphs(*last, request.Schema.Instruction())
		request.Schema, delivery.Mode = nil, SchemaInPrompt
	}
	return request, delivery, nil
}
