package schema

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/agentbatch/agentbatch/internal/rawjson"
)

var (
	draft7Keywords = strings.Fields(`title description default examples $ref type const not allOf anyOf oneOf if then else
		properties required additionalProperties patternProperties propertyNames minProperties maxProperties dependencies
		items additionalItems contains minItems maxItems uniqueItems minLength maxLength format
		minimum maximum exclusiveMinimum exclusiveMaximum multipleOf`)
	// longNumber matches a number that JavaScript would round.
	longNumber = regexp.MustCompile(`(?:^|[\[,:])-?\d{16}`)
)

func (a *adapter) draft7(text string) string {
	if !gjson.Parse(text).IsObject() {
		return text
	}
	schema := rawjson.ParseObject(text)
	if schema.Has("prefixItems") {
		rename(&schema, "items", "additionalItems")
		rename(&schema, "prefixItems", "items")
	}
	rename(&schema, "dependentRequired", "dependencies")
	rename(&schema, "dependentSchemas", "dependencies")

	// These have no effect, which a strict validator takes for an error.
	if !schema.Get("items").IsArray() {
		schema.Delete("additionalItems")
	}
	if !schema.Has("if") || !schema.Has("then") && !schema.Has("else") {
		schema = slices.DeleteFunc(schema, func(m rawjson.Member) bool { return m.Key == "if" || m.Key == "then" || m.Key == "else" })
	}
	return a.rewrite(schema, acceptedInDraft7, a.draft7).String()
}

func acceptedInDraft7(keyword rawjson.Member) bool {
	value := gjson.Parse(keyword.Value)
	switch keyword.Key {
	case "pattern":
		return isPortable(value.Str)
	case "patternProperties":
		return !slices.ContainsFunc(rawjson.ParseObject(keyword.Value).Keys(), func(p string) bool { return !isPortable(p) })
	case "const", "enum", "minimum", "maximum", "multipleOf":
		return !longNumber.MatchString(keyword.Value)
	case "exclusiveMinimum", "exclusiveMaximum": // a flag in draft-04
		return value.Type == gjson.Number && !longNumber.MatchString(keyword.Value)
	}
	return slices.Contains(draft7Keywords, keyword.Key)
}

// rename leaves the keyword as it is, to be refused, if its new name is taken.
func rename(schema *rawjson.Object, from, to string) {
	if schema.Has(from) && !schema.Has(to) {
		schema.Set(to, schema.Get(from).Raw)
		schema.Delete(from)
	}
}
