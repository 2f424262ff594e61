package modelsim

import (
	"fmt"
	"net/http"

	"github.com/tidwall/gjson"
)

var chatAPI = api{parse: parseChat, stream: streamChat}

func parseChat(body gjson.Result) *Request {
	r := &Request{Effort: body.Get("reasoning_effort").Str, Whole: !body.Get("stream").Bool()}
	for _, message := range body.Get("messages").Array() {
		r.addMessage(message.Get("role").Str, message.Get("content"))
	}
	for _, name := range body.Get("tools.#.function.name").Array() {
		r.Tools = append(r.Tools, name.Str)
	}
	return r
}

func streamChat(s *stream, request *Request, reply Reply) {
	if f := reply.Failure; f != nil {
		s.whole(f.Status, openAIError(f))
		return
	}
	id := s.id("chatcmpl")
	if request.Whole {
		s.whole(http.StatusOK, object{"id": id, "choices": []object{{"finish_reason": "stop", "message": object{"role": "assistant", "content": reply.Text}}}})
		return
	}
	chunk := func(fields object) {
		fields["id"], fields["object"], fields["created"], fields["model"] = id, "chat.completion.chunk", 0, reply.Model
		s.send("", fields)
	}
	delta := func(delta object) { chunk(object{"choices": []object{{"index": 0, "delta": delta}}}) }

	delta(object{"role": "assistant"})
	reply.Text += reply.JSON
	s.say(reply, func(text string) { delta(object{"content": text}) })
	finish := "stop"
	for i, call := range reply.Calls {
		finish = "tool_calls"
		delta(object{"tool_calls": []object{{
			"index": i, "id": s.id("call"), "type": "function", "function": object{"name": call.Name, "arguments": call.Input},
		}}})
	}
	if reply.Truncated {
		finish = "length"
	}
	chunk(object{"choices": []object{{"index": 0, "delta": object{}, "finish_reason": finish}}})
	chunk(object{"choices": []object{}, "usage": object{
		"prompt_tokens": InputTokens + CacheReadTokens, "prompt_tokens_details": object{"cached_tokens": CacheReadTokens},
		"completion_tokens": OutputTokens, "completion_tokens_details": object{"reasoning_tokens": ReasoningTokens},
		"total_tokens": InputTokens + CacheReadTokens + OutputTokens,
	}})
	fmt.Fprint(s.w, "data: [DONE]\n\n")
}
