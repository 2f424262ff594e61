package suite

import (
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"
)

// template is text with {{ name }} placeholders. It is rendered in one pass,
// so a value that holds braces stays as it is.
type template struct {
	text  string
	parts []part
	at    position
}

// part is literal text, or a variable.
type part struct {
	text     string // for a variable, the placeholder as written
	variable string
	// key looks the name up whole, for a column such as "a.b"; path looks it up step by step.
	key, path string
}

func (t *template) String() string { return t.text }

const escapeHint = `for literal braces write {{ "{{" }}`

func (l *loader) parseTemplate(text string, at position) *template {
	t := &template{text: text, at: at}
	if l.literal {
		t.parts = []part{{text: text}}
		return t
	}
	for rest := text; rest != ""; {
		literal, tag, found := strings.Cut(rest, "{{")
		t.parts = append(t.parts, part{text: literal})
		if !found {
			break
		}
		p, ok := parsePlaceholder(tag)
		if !ok {
			line, _, _ := strings.Cut(tag, "\n")
			l.fault(at.find("{{"+line), "expected {{ name }} here; %s", escapeHint)
			return nil
		}
		rest = rest[len(literal)+len(p.text):]
		if p.variable == "" {
			p = part{text: p.key}
		}
		t.parts = append(t.parts, p)
	}
	return t
}

// parsePlaceholder reads what follows "{{". A quoted string is returned in key, with no variable.
func parsePlaceholder(tag string) (part, bool) {
	var quoted string
	start := 0
	if strings.HasPrefix(strings.TrimLeft(tag, " "), `"`) {
		decoder := json.NewDecoder(strings.NewReader(tag))
		if decoder.Decode(&quoted) != nil {
			return part{}, false
		}
		start = int(decoder.InputOffset())
	}
	inner, _, closed := strings.Cut(tag[start:], "}}")
	name := strings.TrimSpace(inner)
	if !closed || strings.ContainsAny(name, "{}\n") || (name == "") == (start == 0) {
		return part{}, false
	}

	p := part{text: "{{" + tag[:start] + inner + "}}", variable: name, key: quoted}
	if name != "" {
		steps := strings.Split(name, ".")
		for i, step := range steps {
			steps[i] = gjson.Escape(step)
		}
		p.key, p.path = gjson.Escape(name), strings.Join(steps, ".")
	}
	return p, true
}

func (p part) lookUp(vars string) gjson.Result {
	if value := gjson.Get(vars, p.key); value.Exists() || p.key == p.path {
		return value
	}
	return gjson.Get(vars, p.path)
}

// render fills in variables from a JSON object: text as it is, anything else as JSON.
func (t *template) render(vars string) string {
	return t.renderWith(vars, func(value string) string { return value })
}

func (t *template) renderWith(vars string, escape func(string) string) string {
	if t == nil {
		return ""
	}
	if len(t.parts) == 1 {
		return t.parts[0].text
	}
	var text strings.Builder
	for _, p := range t.parts {
		if p.variable == "" {
			text.WriteString(p.text)
		} else {
			text.WriteString(escape(textOf(p.lookUp(vars))))
		}
	}
	return text.String()
}

func textOf(value gjson.Result) string {
	if value.Type == gjson.String {
		return value.Str
	}
	return value.Raw
}

func (t *template) variables() []part {
	if t == nil {
		return nil
	}
	var variables []part
	for _, p := range t.parts {
		if p.variable != "" {
			variables = append(variables, p)
		}
	}
	return variables
}

// hasWords reports whether the template is more than blank whatever its variables hold.
func (t *template) hasWords() bool {
	for _, p := range t.parts {
		if p.variable == "" && strings.TrimSpace(p.text) != "" {
			return true
		}
	}
	return false
}

// template reads a template that stands in the job file.
func (l *loader) template(n node) (*template, bool) {
	return once(l.templates, n.at(), func() *template {
		if text, ok := l.text(n); ok {
			return l.parseTemplate(text, n.at())
		}
		return nil
	})
}

func (l *loader) prompt(n node) (*template, bool) {
	t, ok := l.template(n)
	if ok && n.Anchor != "" && n.Style == 0 && !l.aliased[n.Node] {
		l.fault(n.at(), "YAML drops &%s as an anchor; put quotes around a value that starts with &", n.Anchor)
	}
	return t, ok && l.uncut(n)
}

func (l *loader) promptFile(n node) (*template, bool) {
	path, ok := l.pathOf(n)
	if !ok {
		return nil, false
	}
	return once(l.promptFiles, path, func() *template {
		if s, ok := l.read(n.at(), textFile{path: path, limit: maxFileSize, prose: true}); ok {
			return l.parseTemplate(s.text, s.at(0))
		}
		return nil
	})
}
