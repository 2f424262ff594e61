package suite

import (
	"encoding/json"
	"errors"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/pretty"

	"github.com/agentbatch/agentbatch/internal/rawjson"
)

// parseJSON checks one stretch of a source. Comments and trailing commas become spaces, so offsets hold.
func (l *loader) parseJSON(s *source, start, end int) (string, bool) {
	if text := s.text[start:end]; json.Valid([]byte(text)) {
		return text, true
	}
	strict := pretty.Spec([]byte(s.text[start:end]))
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(strict, new(json.RawMessage))); ok {
		l.fault(s.at(start+max(int(syntax.Offset)-1, 0)), "invalid JSON: %v", syntax)
		return "", false
	}
	return string(strict), true
}

func (c *collector) readJSON() {
	s := c.set.source
	// Either layout is saved under either name.
	if first, _, _ := strings.Cut(strings.TrimSpace(s.text), "\n"); strings.HasSuffix(strings.TrimSpace(first), "}") && first[0] == '{' ||
		!strings.HasSuffix(strings.ToLower(s.path), ".json") && !strings.HasPrefix(first, "[") {
		c.readJSONLines()
		return
	}
	text, ok := c.parseJSON(s, 0, len(s.text))
	if !ok {
		return
	}
	list := gjson.Parse(text)
	if !list.IsArray() {
		c.fault(s.at(list.Index), "expected an array of cases")
		return
	}
	line, counted := 1, 0
	list.ForEach(func(_, item gjson.Result) bool {
		line, counted = line+strings.Count(text[counted:item.Index], "\n"), item.Index
		c.addJSON(item.Raw, line)
		return !c.hopeless()
	})
}

func (c *collector) readJSONLines() {
	s, number, offset := c.set.source, 0, 0
	for line := range strings.Lines(s.text) {
		number++
		if isFilled(line) && !strings.HasPrefix(line, "//") && !c.hopeless() {
			if text, ok := c.parseJSON(s, offset, offset+len(line)); ok {
				c.addJSON(text, number)
			}
		}
		offset += len(line)
	}
}

func (c *collector) addJSON(text string, line int) {
	at := position{c.set.source, line, 1}
	if !gjson.Parse(text).IsObject() {
		c.fault(at, "expected an object of variables")
		return
	}
	fields := rawjson.ParseObject(string(pretty.Ugly([]byte(text))))
	if name, found := repeated(fields.Keys()); found {
		c.fault(at, "this case sets %q twice", name)
		return
	}
	c.add(fields, at)
}

func repeated(names []string) (string, bool) {
	seen := make(map[string]bool, len(names))
	for _, name := range names {
		if seen[name] && name != "" {
			return name, true
		}
		seen[name] = true
	}
	return "", false
}
