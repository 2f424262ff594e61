package driver

import (
	"cmp"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/agentbatch/agentbatch/providers"
)

// TUI turns a plan into one for a terminal, without the arguments that make the CLI headless.
func TUI(plan providers.Plan, headless ...string) providers.TUI {
	plan.Stdin, plan.Command.OutputFile = "", ""
	plan.Command.Argv = slices.DeleteFunc(slices.Clone(plan.Command.Argv), func(arg string) bool { return slices.Contains(headless, arg) })
	return providers.TUI{Plan: plan, Launch: launch}
}

// LineReader emits the events in one line of a session's record, and says whether it ends a turn.
type LineReader func(line gjson.Result, emit func(providers.Event)) (endsTurn bool)

// ToolUse returns the event for a call in a record.
func ToolUse(id, name, input gjson.Result) providers.Event {
	return providers.Event{Kind: providers.EventToolUse, CallID: id.Str, Tool: name.Str, Input: json.RawMessage(cmp.Or(input.Raw, "{}"))}
}

// EmitPart emits a part of a message in the Gemini API's form. Its text is an event of the given kind.
func EmitPart(part gjson.Result, kind providers.EventKind, emit func(providers.Event)) {
	call, result := part.Get("functionCall"), part.Get("functionResponse")
	switch text := part.Get("text").Str; {
	case call.Exists():
		emit(ToolUse(call.Get("id"), call.Get("name"), call.Get("args")))
	case result.Exists():
		failure := result.Get("response.error")
		emit(ToolEnd(result.Get("id").Str, cmp.Or(failure.String(), result.Get("response.output").String()), failure.Exists(), nil))
	case text != "" && !part.Get("thought").Bool():
		emit(providers.Event{Kind: kind, Text: text})
	}
}

// Follow implements [providers.TUI.Follow] for the files of JSON lines under dir that match
// pattern. What such files under earlier already hold is from a session that is being resumed.
func Follow(dir, earlier, pattern string, read LineReader) func(func(providers.Event)) bool {
	offsets := map[string]int64{}
	names, _ := fs.Glob(os.DirFS(earlier), pattern)
	for _, name := range names {
		if info, err := os.Stat(filepath.Join(earlier, name)); err == nil {
			offsets[name] = info.Size()
		}
	}
	return func(emit func(providers.Event)) (turnEnded bool) {
		names, _ := fs.Glob(os.DirFS(dir), pattern)
		for _, name := range names {
			offset := offsets[name]
			for line := range Appended(filepath.Join(dir, name), &offset) {
				turnEnded = read(line, emit) || turnEnded
			}
			offsets[name] = offset
		}
		return turnEnded
	}
}
