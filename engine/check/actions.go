package check

import (
	"bytes"
	"errors"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/tidwall/gjson"

	"github.com/agentbatch/agentbatch/providers"
)

func (c Check) used(subject Subject) (finding, error) {
	if subject.ToolCalls == nil {
		return finding{}, errors.New("this provider does not show its tool calls")
	}
	f, matches := finding{expected: "a call of tool " + quote(c.Value)}, c.isTool
	if c.Kind == SkillUsed {
		f.expected, matches = "a use of skill "+quote(c.Value), c.isSkill
	}
	var names []string
	for _, call := range subject.ToolCalls {
		if call.Status == providers.CallDenied {
			names = append(names, call.Tool+" (denied)")
		} else {
			names, f.holds = append(names, call.Tool), f.holds || matches(call)
		}
	}
	f.found = "no tool call"
	if slices.Sort(names); len(names) > 0 {
		f.found = "calls of " + shorten(strings.Join(slices.Compact(names), ", "))
	}
	return f, nil
}

// mcpPrefix is what each CLI puts before a server's name.
var mcpPrefix = regexp.MustCompile(`^mcp_+`)

// isTool takes an MCP tool by its own name too, since each CLI puts the server's before it in another way.
func (c Check) isTool(call providers.ToolCall) bool {
	plain := func(name string) string {
		return strings.ReplaceAll(mcpPrefix.ReplaceAllString(strings.ToLower(name), ""), "__", "_")
	}
	tool, wanted := plain(call.Tool), plain(c.Value)
	if matched, _ := path.Match(wanted, tool); matched {
		return true
	}
	return slices.ContainsFunc(c.Servers, func(server string) bool { return tool == plain(server)+"_"+wanted })
}

// isSkill knows the CLIs' tools for skills, and that a skill is also used by reading its file.
func (c Check) isSkill(call providers.ToolCall) bool {
	if call.Status == providers.CallFailed {
		return false
	}
	if !strings.Contains(strings.ToLower(call.Tool), "skill") {
		return bytes.Contains(call.Input, []byte("/"+c.Value+"/SKILL.md"))
	}
	for value := range gjson.ParseBytes(call.Input).Values() {
		if value.Str == c.Value || strings.HasSuffix(value.Str, ":"+c.Value) {
			return true
		}
	}
	return false
}

func (c Check) changed(subject Subject) (finding, error) {
	if subject.Changed == nil {
		return finding{}, errors.New("what the agent changed is not known")
	}
	// As in .gitignore, a glob with no slash before its end matches at any depth, and one for a directory matches all in it.
	glob := strings.TrimPrefix(path.Clean(c.Value), "/")
	if !strings.Contains(strings.TrimSuffix(c.Value, "/"), "/") {
		glob = "**/" + glob
	}
	f := finding{expected: "a change to " + quote(c.Value), found: "no change"}
	matching := slices.DeleteFunc(slices.Concat(subject.Changed, subject.Unpatched), func(name string) bool {
		return glob != "**/." && !doublestar.MatchUnvalidated(glob+"/**", name) && !doublestar.MatchUnvalidated(glob, name)
	})
	if f.holds = len(matching) > 0; f.holds {
		f.found = "changes to " + shorten(strings.Join(matching, ", "))
	} else if len(subject.Changed) > 0 {
		f.found = "changes only to " + shorten(strings.Join(subject.Changed, ", "))
	}
	return f, nil
}
