package schema

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/agentbatch/agentbatch/internal/rawjson"
)

// The rules and limits of https://developers.openai.com/api/docs/guides/structured-outputs.
var (
	strictKeywords = strings.Fields(`title description $ref type enum anyOf properties required additionalProperties
		items minItems maxItems minimum maximum multipleOf`)
	strictFormats = strings.Fields(`date-time time date duration email hostname ipv4 ipv6 uuid`)
)

const (
	strictMaxProperties = 5000
	strictMaxDepth      = 10
	strictMaxEnumValues = 1000
	strictMaxCharacters = 120_000
	strictLongEnum      = 250
	strictLongEnumSize  = 15_000
)

func (a *adapter) strict(text string) string {
	schema := rawjson.ParseObject(text)
	rename(&schema, "oneOf", "anyOf")
	if schema.Has("const") {
		schema.Set("enum", rawjson.Array(schema.Get("const").Raw))
		schema.Delete("const")
	}
	open := schema.Has("additionalProperties") && schema.Get("additionalProperties").Type != gjson.False
	schema.Delete("additionalProperties")
	schema = a.rewrite(schema, acceptedInStrict, a.strict)

	if schema.Has("$ref") || schema.Has("anyOf") {
		return a.strictChoice(schema)
	}
	if !schema.Has("type") {
		a.inferType(&schema)
	}
	if enum := schema.Get("enum"); enum.Exists() {
		count := len(enum.Array())
		a.enumValues += count
		if count > strictLongEnum && len(enum.Raw) > strictLongEnumSize {
			a.refuse("an enum is too long")
		}
	}
	if hasType(schema, "array") && !schema.Has("items") {
		a.refuse("an array does not say what its items are")
	}
	if hasType(schema, "object") {
		if open || !schema.Has("properties") {
			a.refuse("an object allows properties that it does not name")
		}
		a.closeObject(&schema)
	}
	return schema.String()
}

func acceptedInStrict(keyword rawjson.Member) bool {
	value := gjson.Parse(keyword.Value)
	switch keyword.Key {
	case "pattern":
		return isPortable(value.Str)
	case "format":
		return slices.Contains(strictFormats, value.Str)
	case "items":
		return !value.IsArray()
	case "exclusiveMinimum", "exclusiveMaximum": // a flag in draft-04
		return value.Type == gjson.Number
	}
	return slices.Contains(strictKeywords, keyword.Key)
}

// strictChoice handles $ref and anyOf, which must stand alone.
func (a *adapter) strictChoice(schema rawjson.Object) string {
	rules := slices.DeleteFunc(schema.Keys(), func(key string) bool { return !constrains(key) })
	if len(rules) > 1 {
		a.refuse("it has %q beside %q", rules[0], rules[1])
	}
	if schema.Has("$ref") && len(schema) > 1 {
		schema.Set("anyOf", rawjson.Array(`{"$ref":`+schema.Get("$ref").Raw+`}`))
		schema.Delete("$ref")
	}
	return schema.String()
}

func (a *adapter) inferType(schema *rawjson.Object) {
	var names []string
	for value := range schema.Get("enum").Values() {
		names = append(names, typeOf(value))
	}
	if schema.Has("properties") {
		names = append(names, "object")
	}
	if schema.Has("items") {
		names = append(names, "array")
	}
	slices.Sort(names)
	switch names = slices.Compact(names); len(names) {
	case 0:
		a.refuse("a value has no type")
	case 1:
		schema.Set("type", rawjson.Quote(names[0]))
	default:
		schema.Set("type", rawjson.Strings(names...))
	}
}

// closeObject requires every property, and lets null stand for one that may be absent.
func (a *adapter) closeObject(schema *rawjson.Object) {
	required := map[string]bool{}
	for name := range schema.Get("required").Values() {
		required[name.Str] = true
	}
	properties := rawjson.ParseObject(schema.Get("properties").Raw)
	for i, property := range properties {
		if !required[property.Key] {
			properties[i].Value = orNull(property.Value)
		}
		delete(required, property.Key)
	}
	if len(required) > 0 {
		a.refuse("an object requires a property that it does not describe")
	}
	a.properties += len(properties)
	schema.Set("properties", properties.String())
	schema.Set("required", rawjson.Strings(properties.Keys()...))
	schema.Set("additionalProperties", "false")
}

func orNull(text string) string {
	const null = `{"type":"null"}`
	schema := rawjson.ParseObject(text)
	if !schema.Has("anyOf") {
		if hasType(schema, "null") && !schema.Has("enum") {
			return text
		}
		return `{"anyOf":` + rawjson.Array(text, null) + `}`
	}
	choices := slices.Collect(rawjson.Items(schema.Get("anyOf")))
	schema.Set("anyOf", distinct(rawjson.Array(append(choices, null)...)))
	return schema.String()
}

func (a *adapter) checkStrictLimits(top, definitions rawjson.Object) {
	depths := map[string]int{}
	var depth func(text string) int
	depth = func(text string) int {
		schema, below := rawjson.ParseObject(text), 0
		if name, ok := strings.CutPrefix(schema.Get("$ref").Str, definitionPrefix); ok {
			if _, seen := depths[name]; !seen {
				depths[name] = 0 // recursion adds no depth
				depths[name] = depth(definitions.Get(name).Raw)
			}
			return depths[name]
		}
		for _, keyword := range schema {
			if keyword.Key != "$defs" {
				mapSubschemas(keyword, func(_, subschema string) string {
					below = max(below, depth(subschema))
					return ""
				})
			}
		}
		if schema.Has("properties") || schema.Has("items") {
			return below + 1
		}
		return below
	}

	text := top.String()
	if a.properties > strictMaxProperties || a.enumValues > strictMaxEnumValues || len(text) > strictMaxCharacters {
		a.refuse("it is too large")
	} else if depth(text) > strictMaxDepth {
		a.refuse("it nests more than %d levels deep", strictMaxDepth)
	}
}

func hasType(schema rawjson.Object, name string) bool {
	return slices.ContainsFunc(schema.Get("type").Array(), func(t gjson.Result) bool { return t.Str == name })
}

func typeOf(value gjson.Result) string {
	switch {
	case value.IsObject():
		return "object"
	case value.IsArray():
		return "array"
	case value.IsBool():
		return "boolean"
	default:
		return strings.ToLower(value.Type.String())
	}
}
