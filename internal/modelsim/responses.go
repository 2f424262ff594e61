package modelsim

import (
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/tidwall/gjson"
)

var responsesAPI = api{parse: parseResponses, check: checkStrictRoot, stream: streamResponses}

// nestedTool matches a tool that Codex offers only inside its JavaScript tool.
var nestedTool = regexp.MustCompile("### `(\\w+)`")

func parseResponses(body gjson.Result) *Request {
	r := &Request{Effort: body.Get("reasoning.effort").Str, Schema: body.Get("text.format.schema").Raw}
	r.addMessage("system", body.Get("instructions"))
	r.addTools(body.Get("tools"))
	for _, item := range body.Get("input").Array() {
		switch item.Get("type").Str {
		case "additional_tools":
			r.addTools(item.Get("tools"))
		case "function_call", "custom_tool_call":
			r.Turn++
		case "function_call_output", "custom_tool_call_output":
			r.addMessage("tool", item.Get("output"))
		default:
			r.addMessage(item.Get("role").Str, item.Get("content"))
		}
	}
	return r
}

func (r *Request) addTools(tools gjson.Result) {
	for _, tool := range tools.Array() {
		switch {
		case tool.Get("type").Str == "namespace":
			r.addTools(tool.Get("tools"))
		case tool.Get("name").Exists():
			r.Tools = append(r.Tools, tool.Get("name").Str)
		default:
			r.Tools = append(r.Tools, tool.Get("type").Str)
		}
		for _, match := range nestedTool.FindAllStringSubmatch(tool.Get("description").Str, -1) {
			r.Tools = append(r.Tools, match[1])
		}
	}
}

// checkStrictRoot applies the rules of OpenAI's Structured Outputs guide.
func checkStrictRoot(r *Request) error {
	if r.Schema == "" {
		return nil
	}
	root := gjson.Parse(r.Schema)
	if root.Get("type").Str != "object" || root.Get("anyOf").Exists() {
		return errors.New("the root of the schema must be an object")
	}
	return checkStrict(root)
}

func checkStrict(schema gjson.Result) error {
	keywords := schema.Map()
	for _, banned := range []string{"allOf", "oneOf", "not", "if", "dependentRequired", "patternProperties", "uniqueItems", "$schema"} {
		if keywords[banned].Exists() {
			return fmt.Errorf("%q is not permitted", banned)
		}
	}
	switch {
	case keywords["$ref"].Exists() && len(keywords) > 1:
		return errors.New("$ref cannot have other keywords")
	case !keywords["$ref"].Exists() && !keywords["anyOf"].Exists() && !keywords["type"].Exists():
		return errors.New("schema must have a type")
	case keywords["type"].Str == "object" && keywords["additionalProperties"].Raw != "false":
		return errors.New("additionalProperties is required to be supplied and to be false")
	}
	below := keywords["anyOf"].Array()
	for name, property := range keywords["properties"].Map() {
		if !slices.ContainsFunc(keywords["required"].Array(), func(required gjson.Result) bool { return required.Str == name }) {
			return fmt.Errorf("required must include %q", name)
		}
		below = append(below, property)
	}
	for _, subschema := range slices.Concat(below, keywords["items"].Array(), slices.Collect(keywords["$defs"].Values())) {
		if err := checkStrict(subschema); err != nil {
			return err
		}
	}
	return nil
}

func openAIError(f *Failure) object {
	return object{"error": object{"type": "invalid_request_error", "code": f.OpenAICode, "message": f.Message}}
}

func streamResponses(s *stream, _ *Request, reply Reply) {
	if f := reply.Failure; f != nil && f != PromptTooLong {
		s.whole(f.Status, openAIError(f))
		return
	}
	id := s.id("resp")
	s.w.Header().Set("Openai-Model", reply.Model)
	s.send("response.created", object{"response": object{"id": id}})
	if f := reply.Failure; f != nil { // this one arrives inside the stream
		s.send("response.failed", object{"response": object{"id": id, "error": openAIError(f)["error"]}})
		return
	}

	if reply.Text += reply.JSON; reply.Text != "" || len(reply.Calls) == 0 {
		message := object{"type": "message", "role": "assistant", "id": s.id("msg"), "content": []object{}}
		s.send("response.output_item.added", object{"item": message})
		s.say(reply, func(text string) {
			s.send("response.output_text.delta", object{"item_id": message["id"], "delta": text})
		})
		message["content"] = []object{{"type": "output_text", "text": reply.Text}}
		s.send("response.output_item.done", object{"item": message})
	}
	for _, call := range reply.Calls {
		item := object{"type": "function_call", "call_id": s.id("call"), "name": call.Name, "arguments": call.Input}
		if call.Namespace != "" {
			item["namespace"] = call.Namespace
		}
		if call.Freeform {
			item = object{"type": "custom_tool_call", "call_id": s.id("call"), "name": call.Name, "input": call.Input}
		}
		s.send("response.output_item.done", object{"item": item})
	}
	if reply.Truncated {
		s.send("response.incomplete", object{"response": object{"id": id, "incomplete_details": object{"reason": "max_output_tokens"}}})
		return
	}
	s.send("response.completed", object{"response": object{"id": id, "usage": object{
		"input_tokens": InputTokens + CacheReadTokens, "input_tokens_details": object{"cached_tokens": CacheReadTokens},
		"output_tokens": OutputTokens, "output_tokens_details": object{"reasoning_tokens": ReasoningTokens},
		"total_tokens": InputTokens + CacheReadTokens + OutputTokens,
	}}})
}
