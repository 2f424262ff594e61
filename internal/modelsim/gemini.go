package modelsim

import (
	"encoding/json"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"
)

var geminiAPI = api{parse: parseGemini, stream: streamGemini}

func parseGemini(body gjson.Result) *Request {
	r := &Request{}
	r.addMessage("system", body.Get("systemInstruction.parts"))
	for _, content := range body.Get("contents").Array() {
		r.addMessage(strings.Replace(content.Get("role").Str, "model", "assistant", 1), content.Get("parts"))
		for _, response := range content.Get("parts.#.functionResponse.response").Array() {
			r.ToolResults = append(r.ToolResults, response.Get("output").Str+response.Get("error").Str)
		}
	}
	for _, name := range body.Get("tools.#.functionDeclarations.#.name|@flatten").Array() {
		r.Tools = append(r.Tools, name.Str)
	}
	return r
}

func streamGemini(s *stream, request *Request, reply Reply) {
	if f := reply.Failure; f != nil {
		s.whole(f.Status, object{"error": object{"code": f.Status, "message": f.Message}})
		return
	}
	candidate := func(parts ...object) object { return object{"content": object{"role": "model", "parts": parts}} }
	parts := []object{{"text": ""}}
	if reply.Text += reply.JSON; request.Whole {
		parts[0]["text"] = reply.Text
	} else {
		s.say(reply, func(text string) { s.send("", object{"candidates": []object{candidate(object{"text": text})}}) })
	}
	for _, call := range reply.Calls {
		parts = append(parts, object{"functionCall": object{"name": call.Name, "args": json.RawMessage(call.Input)}})
	}
	last := candidate(parts...)
	if last["finishReason"] = "STOP"; reply.Truncated {
		last["finishReason"] = "MAX_TOKENS"
	}
	end := object{"candidates": []object{last}, "modelVersion": reply.Model, "usageMetadata": object{
		"promptTokenCount": InputTokens + CacheReadTokens, "cachedContentTokenCount": CacheReadTokens,
		"candidatesTokenCount": OutputTokens - ReasoningTokens, "thoughtsTokenCount": ReasoningTokens,
		"totalTokenCount": InputTokens + CacheReadTokens + OutputTokens,
	}}
	if request.Whole {
		s.whole(http.StatusOK, end)
	} else {
		s.send("", end)
	}
}
