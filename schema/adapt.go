package schema

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/agentbatch/agentbatch/internal/rawjson"
)

// Dialect is the subset of JSON Schema that a model API or a CLI accepts. In
// both, the root is a plain object.
type Dialect string

const (
	// Draft7 is draft-07 as a strict JavaScript validator reads it.
	Draft7 Dialect = "draft-07"
	// Strict is OpenAI's Structured Outputs: closed objects with every property required.
	Strict Dialect = "strict"
)

// wrapperKey holds an answer that is not an object.
const wrapperKey = "value"

// describable are the rules about a single value, which a description can carry.
var describable = strings.Fields(`const enum minLength maxLength pattern format uniqueItems
	minimum maximum exclusiveMinimum exclusiveMaximum multipleOf`)

// Form is a schema rewritten in a dialect.
type Form struct {
	// JSON is the schema to send.
	JSON string

	original *Schema
	wrapped  bool // the answer comes under wrapperKey
	padded   bool // absent properties come as null
}

// Adapt rewrites the schema in a dialect, or says why that cannot be done
// without hiding a rule from the model.
func (s *Schema) Adapt(dialect Dialect) (*Form, error) {
	form, ok := s.forms[dialect]
	if !ok {
		return nil, fmt.Errorf("unknown dialect %q", dialect)
	}
	return form()
}

func (s *Schema) adapt(dialect Dialect) (*Form, error) {
	a := &adapter{}
	convert := a.draft7
	if dialect == Strict {
		convert = a.strict
	}
	form := &Form{original: s, padded: dialect == Strict}

	top := rawjson.ParseObject(s.bundled)
	if len(top) == 0 {
		return nil, fmt.Errorf("the schema is just %s", s.bundled)
	}
	definitions := rawjson.ParseObject(top.Get("$defs").Raw)
	top.Delete("$defs")
	if !top.Has("type") && top.Has("properties") {
		top.Set("type", `"object"`)
	}
	if top.Get("type").Str != "object" || slices.ContainsFunc([]string{"$ref", "anyOf", "oneOf", "allOf", "enum", "const", "not"}, top.Has) {
		form.wrapped = true
		top = rawjson.ParseObject(`{"type":"object","properties":{"` + wrapperKey + `":` + top.String() +
			`},"required":["` + wrapperKey + `"],"additionalProperties":false}`)
	}

	top = rawjson.ParseObject(convert(top.String()))
	for i, definition := range definitions {
		definitions[i].Value = convert(definition.Value)
	}
	if len(definitions) > 0 {
		top.Set("$defs", definitions.String())
	}
	form.JSON = top.String()
	if dialect == Strict {
		a.checkStrictLimits(top, definitions)
	}
	if a.refusal != nil {
		return nil, a.refusal
	}
	return form, nil
}

// adapter holds what one rewrite has met so far.
type adapter struct {
	refusal    error
	properties int
	enumValues int
}

func (a *adapter) refuse(format string, args ...any) {
	if a.refusal == nil {
		a.refusal = fmt.Errorf(format, args...)
	}
}

// rewrite converts one schema's subschemas, keeps the keywords that the dialect
// accepts and drops the annotations that it does not. A describable rule
// that does not fit goes into the description, where the model still reads it.
func (a *adapter) rewrite(schema rawjson.Object, accepts func(rawjson.Member) bool, convert func(string) string) rawjson.Object {
	var kept rawjson.Object
	var notes []string
	for _, keyword := range schema {
		switch {
		case keyword.Key == "$ref" && !strings.HasPrefix(gjson.Parse(keyword.Value).Str, definitionPrefix):
			a.refuse("it refers to %s", keyword.Value)
		case keyword.Key == "enum" && accepts(keyword):
			kept.Set("enum", distinct(keyword.Value))
		case accepts(keyword):
			keyword.Value = mapSubschemas(keyword, func(_, subschema string) string { return convert(subschema) })
			kept = append(kept, keyword)
		case slices.Contains(describable, keyword.Key):
			notes = append(notes, keyword.Key+": "+keyword.Value)
		case constrains(keyword.Key):
			a.refuse("its %q cannot be expressed", keyword.Key)
		}
	}
	if len(notes) > 0 {
		description := kept.Get("description").Str + " (" + strings.Join(notes, ", ") + ")"
		kept.Set("description", rawjson.Quote(strings.TrimSpace(description)))
	}
	return kept
}

func distinct(array string) string {
	seen := map[string]bool{}
	return rawjson.Array(slices.DeleteFunc(slices.Collect(rawjson.Items(gjson.Parse(array))), func(item string) bool {
		repeated := seen[item]
		seen[item] = true
		return repeated
	})...)
}

// portablePattern matches the patterns that mean the same in Go and in JavaScript's Unicode mode.
var portablePattern = regexp.MustCompile(`^(?:` +
	`[^\\\[\]{}(]|\((?:\?:|[^?\\\[(])?|\{\d+(?:,\d*)?\}|\\[dDwWsSbBnrt.*+?^$(){}\[\]|/\\]|` +
	`\[(?:[^\\\[\]]|\\[nrt.*+?^$(){}\[\]|/\\-]|\\[dDwWsS])+\])*$`)

// unportableInPattern matches what portablePattern is too coarse to exclude: flags, and ranges that end in a class.
var unportableInPattern = regexp.MustCompile(`\(\?[^:]|\\[dDwWsS]-[^\]]|[^\[\\]-\\[dDwWsS][^\[]*\]`)

func isPortable(pattern string) bool {
	return portablePattern.MatchString(pattern) && !unportableInPattern.MatchString(pattern)
}
