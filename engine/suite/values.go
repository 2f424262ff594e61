package suite

import (
	"encoding/json"
	"iter"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/agentbatch/agentbatch/internal/rawjson"
	"github.com/agentbatch/agentbatch/internal/spell"
)

// Each reader here takes one YAML value. It reports what is wrong with it, and then returns false.

func (l *loader) mismatch(n node, expected string) {
	switch {
	case n.isBareTemplate():
		l.fault(n.at(), "YAML reads this as a map; put quotes around a value that starts with {{")
	case n.Kind == yaml.MappingNode:
		l.fault(n.at(), "expected %s, found a map", expected)
	case n.Kind == yaml.SequenceNode:
		l.fault(n.at(), "expected %s, found a list", expected)
	case n.isNull():
		l.fault(n.at(), "expected %s, found nothing", expected)
	default:
		l.fault(n.at(), "expected %s, found %q", expected, n.Value)
	}
}

func (n node) isBareTemplate() bool {
	return n.Kind == yaml.MappingNode && len(n.Content) == 2 && n.Content[0].Kind == yaml.MappingNode
}

// text returns a scalar as it was typed, so 1.10 stays 1.10.
func (l *loader) text(n node) (string, bool) {
	if n.Kind != yaml.ScalarNode || n.isNull() {
		l.mismatch(n, "text")
		return "", false
	}
	return n.Value, true
}

// word returns text that must not be blank.
func (l *loader) word(n node) (string, bool) {
	text, ok := l.text(n)
	if ok && strings.TrimSpace(text) == "" {
		l.fault(n.at(), "this cannot be empty")
		return "", false
	}
	return text, ok
}

// uncut refuses unquoted text whose end YAML has taken for a comment, as in "Fix issue #12".
func (l *loader) uncut(n node) bool {
	if n.Style == 0 && n.LineComment != "" {
		l.fault(n.at().find(n.LineComment), "YAML drops %q as a comment; put quotes around the text, with the comment inside or outside them", n.LineComment)
		return false
	}
	return true
}

// items yields a list's items, or a lone value as a list of one.
func (n node) items() []node {
	if n.Kind != yaml.SequenceNode {
		return []node{n}
	}
	items := make([]node, len(n.Content))
	for i := range items {
		items[i] = n.child(i)
	}
	return items
}

func listOf[T any](read func(*loader, node) (T, bool)) func(*loader, node) ([]T, bool) {
	return func(l *loader, n node) ([]T, bool) {
		values := []T{} // an empty list is not an absent one
		all := true
		for _, item := range n.items() {
			value, ok := read(l, item)
			values, all = append(values, value), all && ok
		}
		return values, all
	}
}

// pairs yields a mapping's keys and values. A key with no value is an empty mapping.
func (l *loader) pairs(n node) iter.Seq2[node, node] {
	return func(yield func(key, value node) bool) {
		if n.Kind != yaml.MappingNode || n.isBareTemplate() {
			if !n.isNull() {
				l.mismatch(n, "a map")
			}
			return
		}
		for i := 0; i < len(n.Content); i += 2 {
			if key := n.child(i); key.Kind != yaml.ScalarNode {
				l.mismatch(key, "a name")
			} else if !yield(key, n.child(i+1)) {
				return
			}
		}
	}
}

// fields hands each value of a mapping to the reader for its key.
func (l *loader) fields(n node, readers map[string]func(node)) {
	for key, value := range l.pairs(n) {
		if read, known := readers[key.Value]; known {
			read(value)
		} else {
			l.unknownKey(key, sortedKeys(readers))
		}
	}
}

func (l *loader) unknownKey(key node, known []string) {
	l.fault(key.at(), "%s", spell.Unknown("key", key.Value, known))
}

func oneOf[T ~string](kind string, choices ...T) func(*loader, node) (T, bool) {
	return func(l *loader, n node) (T, bool) {
		text, ok := l.text(n)
		if ok && !slices.Contains(choices, T(text)) {
			names := make([]string, len(choices))
			for i, choice := range choices {
				names[i] = string(choice)
			}
			l.fault(n.at(), "%s", spell.Unknown(kind, text, names))
			return "", false
		}
		return T(text), ok
	}
}

func (l *loader) integer(n node, least int) (int, bool) {
	value, err := strconv.ParseInt(n.Value, 10, 32)
	if err != nil || int(value) < least {
		l.mismatch(n, "a whole number of "+strconv.Itoa(least)+" or more")
		return least, false
	}
	return int(value), true
}

func (l *loader) count(n node) (int, bool) { return l.integer(n, 1) }

func (l *loader) natural(n node) (int, bool) { return l.integer(n, 0) }

func (l *loader) boolean(n node) (value, ok bool) {
	if n.Kind != yaml.ScalarNode || n.isNull() || (&yaml.Node{Kind: yaml.ScalarNode, Value: n.Value}).Decode(&value) != nil {
		l.mismatch(n, "true or false")
		return false, false
	}
	return value, true
}

func (l *loader) amount(n node) (float64, bool) {
	value, err := strconv.ParseFloat(n.Value, 64)
	if err != nil || !(value > 0) || math.IsInf(value, 0) {
		l.mismatch(n, "a number above 0")
		return 0, false
	}
	return value, true
}

func (l *loader) fraction(n node) (float64, bool) {
	value, err := strconv.ParseFloat(n.Value, 64)
	if err != nil || value < 0 || value > 1 || math.IsNaN(value) {
		l.mismatch(n, "a number from 0 to 1")
		return 0, false
	}
	return value, true
}

func (l *loader) duration(n node) (time.Duration, bool) {
	text := n.Value
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "s"
	}
	value, err := time.ParseDuration(strings.ReplaceAll(text, " ", ""))
	if err != nil || value < 0 {
		l.mismatch(n, "a duration such as 90s, 5m or 1h30m")
		return 0, false
	}
	return value, true
}

func (l *loader) timeout(n node) (time.Duration, bool) {
	value, ok := l.duration(n)
	if ok && value == 0 {
		l.fault(n.at(), "a timeout must be longer than 0")
		return 0, false
	}
	return value, ok
}

var (
	sizeSyntax = regexp.MustCompile(`(?i)^(\d+(?:\.\d+)?) ?(|B|[KMG]i?B)$`)
	sizeUnits  = map[string]float64{"": 1, "b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30}
)

func (l *loader) size(n node) (int, bool) {
	if match := sizeSyntax.FindStringSubmatch(n.Value); match != nil {
		number, _ := strconv.ParseFloat(match[1], 64)
		if bytes := number * sizeUnits[strings.ToLower(match[2])]; bytes >= 1 && bytes <= 1<<30 {
			return int(bytes), true
		}
	}
	l.mismatch(n, "a size such as 500KB or 10MB, up to 1GiB")
	return 0, false
}

// json converts a value of the user's own. A scalar that JSON would spell
// otherwise, such as 007, no or a date, becomes the text that was typed.
func (l *loader) json(n node) (string, bool) { return l.convert(n, false) }

// typedJSON keeps YAML's own reading of True and .5, for a schema, where types are the point.
func (l *loader) typedJSON(n node) (string, bool) { return l.convert(n, true) }

func (l *loader) convert(n node, typed bool) (string, bool) {
	var number float64
	before := len(l.faults)
	var text string
	switch {
	case n.Kind == yaml.MappingNode:
		var object rawjson.Object
		for key, value := range l.pairs(n) {
			if n.Style&yaml.FlowStyle != 0 && value.isNull() && value.Value == "" {
				l.fault(key.at(), "%q has no value; put quotes around text that holds a comma", key.Value)
			}
			member, _ := l.convert(value, typed)
			object = append(object, rawjson.Member{Key: key.Value, Value: member})
		}
		text = object.String()
	case n.Kind == yaml.SequenceNode:
		items, _ := listOf(func(l *loader, item node) (string, bool) { return l.convert(item, typed) })(l, n)
		text = rawjson.Array(items...)
	case n.isNull():
		text = "null"
	case n.Tag != "!!str" && json.Valid([]byte(n.Value)):
		text = n.Value
	case typed && n.Tag == "!!bool":
		text = strings.ToLower(n.Value)
	case typed && (n.Tag == "!!int" || n.Tag == "!!float") && n.Decode(&number) == nil:
		text = strconv.FormatFloat(number, 'g', -1, 64)
	case len(n.LineComment) > 1 && n.LineComment[1] != ' ' && !l.uncut(n):
		text = `""`
	default:
		text = rawjson.Quote(n.Value)
	}
	return text, len(l.faults) == before
}
