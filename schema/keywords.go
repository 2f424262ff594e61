package schema

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/agentbatch/agentbatch/internal/rawjson"
)

// The keywords of drafts 4 to 2020-12, by what their value holds.
var (
	holdsSchemas = strings.Fields(`not if then else items additionalItems unevaluatedItems contains
		additionalProperties unevaluatedProperties propertyNames contentSchema allOf anyOf oneOf prefixItems`)
	holdsNamedSchemas = strings.Fields(`properties patternProperties dependencies dependentSchemas $defs definitions`)
	assertions        = strings.Fields(`type enum const required dependentRequired minProperties maxProperties
		minItems maxItems uniqueItems minContains maxContains minLength maxLength pattern format
		minimum maximum exclusiveMinimum exclusiveMaximum multipleOf $ref $dynamicRef $recursiveRef`)
	// annotations never reject a value. "example" is OpenAPI's.
	annotations = strings.Fields(`title description default examples example deprecated readOnly writeOnly $comment
		contentEncoding contentMediaType $schema $vocabulary $id id $anchor $dynamicAnchor $recursiveAnchor`)

	keywords = slices.Concat(holdsSchemas, holdsNamedSchemas, assertions, annotations)
)

// constrains reports whether a keyword can reject a value.
func constrains(keyword string) bool {
	return slices.Contains(keywords, keyword) && !slices.Contains(annotations, keyword)
}

// mapSubschemas replaces each schema directly inside a keyword's value by what
// convert makes of it. convert is also given its JSON Pointer below the keyword's schema.
func mapSubschemas(keyword rawjson.Member, convert func(pointer, subschema string) string) string {
	pointer, value := "/"+escapeToken(keyword.Key), gjson.Parse(keyword.Value)
	switch {
	case slices.Contains(holdsNamedSchemas, keyword.Key) && value.IsObject():
		named := rawjson.ParseObject(keyword.Value)
		for i, member := range named {
			if !gjson.Parse(member.Value).IsArray() { // "dependencies" may list names instead
				named[i].Value = convert(pointer+"/"+escapeToken(member.Key), member.Value)
			}
		}
		return named.String()
	case !slices.Contains(holdsSchemas, keyword.Key):
		return keyword.Value
	case value.IsArray():
		items := slices.Collect(rawjson.Items(value))
		for i, item := range items {
			items[i] = convert(pointer+"/"+strconv.Itoa(i), item)
		}
		return rawjson.Array(items...)
	default:
		return convert(pointer, keyword.Value)
	}
}
