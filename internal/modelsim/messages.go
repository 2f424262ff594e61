package modelsim

import (
	"errors"

	"github.com/tidwall/gjson"
)

// answerTool is how Claude Code asks for an answer that fits a schema.
const answerTool = "StructuredOutput"

var messagesAPI = api{parse: parseMessages, check: checkInputSchema, stream: streamMessages}

func parseMessages(body gjson.Result) *Request {
	r := &Request{Effort: body.Get("output_config.effort").Str}
	r.addMessage("system", body.Get("system"))
	for _, message := range body.Get("messages").Array() {
		r.addMessage(message.Get("role").Str, message.Get("content"))
		for _, result := range message.Get(`content.#(type=="tool_result")#`).Array() {
			r.addMessage("tool", result.Get("content"))
		}
	}
	for _, tool := range body.Get("tools").Array() {
		r.Tools = append(r.Tools, tool.Get("name").Str)
		if tool.Get("name").Str == answerTool {
			r.Schema = tool.Get("input_schema").Raw
		}
	}
	return r
}

func checkInputSchema(r *Request) error {
	root := gjson.Parse(r.Schema)
	if r.Schema != "" && (root.Get("type").Str != "object" || root.Get("anyOf").Exists() || root.Get("oneOf").Exists() || root.Get("allOf").Exists()) {
		return errors.New("input_schema must be an object, with no oneOf, allOf or anyOf at the top level")
	}
	return nil
}

func streamMessages(s *stream, request *Request, reply Reply) {
	if f := reply.Failure; f != nil {
		s.whole(f.Status, object{"type": "error", "error": object{"type": f.AnthropicType, "message": f.Message}})
		return
	}
	if request.Schema != "" && reply.JSON != "" {
		reply.Calls = append(reply.Calls, Call{Name: answerTool, Input: reply.JSON})
	} else {
		reply.Text += reply.JSON
	}

	s.send("message_start", object{"message": object{
		"id": s.id("msg"), "type": "message", "role": "assistant", "model": reply.Model, "content": []object{},
		"usage": object{"input_tokens": InputTokens, "cache_read_input_tokens": CacheReadTokens, "cache_creation_input_tokens": 0, "output_tokens": 1},
	}})
	index, stop := 0, "end_turn"
	block := func(start object, fill func(delta func(object))) {
		s.send("content_block_start", object{"index": index, "content_block": start})
		fill(func(delta object) { s.send("content_block_delta", object{"index": index, "delta": delta}) })
		s.send("content_block_stop", object{"index": index})
		index++
	}
	if reply.Text != "" || len(reply.Calls) == 0 {
		block(object{"type": "text", "text": ""}, func(delta func(object)) {
			s.say(reply, func(text string) { delta(object{"type": "text_delta", "text": text}) })
		})
	}
	for _, call := range reply.Calls {
		stop = "tool_use"
		block(object{"type": "tool_use", "id": s.id("toolu"), "name": call.Name, "input": object{}}, func(delta func(object)) {
			delta(object{"type": "input_json_delta", "partial_json": call.Input})
		})
	}
	if reply.Truncated {
		stop = "max_tokens"
	}
	s.send("message_delta", object{
		"delta": object{"stop_reason": stop},
		"usage": object{"output_tokens": OutputTokens, "output_tokens_details": object{"thinking_tokens": ReasoningTokens}},
	})
	s.send("message_stop", object{})
}
