package schema

import (
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v5"
	"github.com/tidwall/gjson"
	"github.com/tidwall/pretty"

	"github.com/agentbatch/agentbatch/internal/rawjson"
)

// Restore maps an answer given under the form back to the schema as written.
// An answer that needs no mapping, or holds no JSON, is returned as it is.
func (f *Form) Restore(answer string) string {
	found, err := Find(answer)
	if err != nil {
		return answer
	}
	given := string(pretty.Ugly([]byte(found)))
	restored := given
	if wrapper := rawjson.ParseObject(given); f.wrapped && len(wrapper) == 1 && wrapper.Has(wrapperKey) {
		restored = wrapper[0].Value
	}
	if f.padded {
		defer f.original.budget.reserve(len(restored))()
		restored = f.dropPadding(f.original.compiled, restored)
	}
	if restored == given {
		return answer
	}
	return restored
}

// dropPadding removes each null that stands for an absent property: one that
// the schema neither requires nor allows to be null.
func (f *Form) dropPadding(schema *jsonschema.Schema, text string) string {
	value := gjson.Parse(text)
	if !value.IsObject() && !value.IsArray() || f.original.budget.spent() {
		return text
	}
	if schema.Ref != nil {
		return f.dropPadding(schema.Ref, text)
	}
	for _, choice := range slices.Concat(schema.AnyOf, schema.OneOf) {
		if restored := f.dropPadding(choice, text); validate(choice, []byte(restored)) == nil {
			return restored
		}
	}

	if value.IsArray() {
		itemSchema := schema.Items2020
		if older, ok := schema.Items.(*jsonschema.Schema); ok {
			itemSchema = older
		}
		if itemSchema == nil {
			return text
		}
		var items []string
		for item := range rawjson.Items(value) {
			items = append(items, f.dropPadding(itemSchema, item))
		}
		return rawjson.Array(items...)
	}

	var kept rawjson.Object
	for _, member := range rawjson.ParseObject(text) {
		if property, ok := schema.Properties[member.Key]; ok {
			if isNull(member.Value) && !slices.Contains(schema.Required, member.Key) && validate(property, []byte("null")) != nil {
				continue
			}
			member.Value = f.dropPadding(property, member.Value)
		}
		kept = append(kept, member)
	}
	return kept.String()
}
