package schema

import (
	"strings"
	"testing"
)

func TestAdapt(t *testing.T) {
	for _, c := range []struct {
		name            string
		dialect         Dialect
		schema, form    string
		given, restored string
	}{
		{
			"newer keywords", Draft7,
			`{"$schema":"https://json-schema.org/draft/2020-12/schema","x-a":1,"type":"object","dependentRequired":{"a":["b"]},"properties":{"a":{"prefixItems":[true],"items":false}}}`,
			`{"type":"object","properties":{"a":{"additionalItems":false,"items":[true]}},"dependencies":{"a":["b"]}}`,
			`See {"a": [1], "b": null}`, `See {"a": [1], "b": null}`,
		},
		{
			"recursive array root", Draft7, `{"type":"array","items":{"$ref":"#"}}`,
			`{"type":"object","properties":{"value":{"type":"array","items":{"$ref":"#/$defs/main"}}},"required":["value"],"additionalProperties":false,"$defs":{"main":{"type":"array","items":{"$ref":"#/$defs/main"}}}}`,
			`{"value": [[], []]}`, `[[],[]]`,
		},
		{
			"what JavaScript rejects or rounds", Draft7, `{"properties":{"n":{"const":9007199254740993},"a":{"pattern":"(?i)x"},"b":{"pattern":"^[a-z\\-]{2,}(?:\\.\\d+)?$"}}}`,
			`{"properties":{"n":{"description":"(const: 9007199254740993)"},"a":{"description":"(pattern: \"(?i)x\")"},"b":{"pattern":"^[a-z\\-]{2,}(?:\\.\\d+)?$"}},"type":"object"}`,
			`{}`, `{}`,
		},
		{
			"optional properties", Strict,
			`{"type":"object","properties":{"z":{"enum":["a","b"]},"opt":{"type":"string","minLength":1},"nil":{"type":["string","null"]}},"required":["z"]}`,
			`{"type":"object","properties":{"z":{"enum":["a","b"],"type":"string"},"opt":{"anyOf":[{"type":"string","description":"(minLength: 1)"},{"type":"null"}]},"nil":{"type":["string","null"]}},"required":["z","opt","nil"],"additionalProperties":false}`,
			`{"z":"a","opt":null,"nil":null}`, `{"z":"a","nil":null}`,
		},
		{
			"choices in an array", Strict,
			`{"items":{"oneOf":[{"$ref":"#/definitions/n"},{"type":"string"}]},"definitions":{"n":{"type":"object","properties":{"n":{"type":"integer"}}}}}`,
			`{"type":"object","properties":{"value":{"items":{"anyOf":[{"$ref":"#/$defs/n"},{"type":"string"}]},"type":"array"}},"required":["value"],"additionalProperties":false,"$defs":{"n":{"type":"object","properties":{"n":{"anyOf":[{"type":"integer"},{"type":"null"}]}},"required":["n"],"additionalProperties":false}}}`,
			`{"value":[{"n":null},"s",{"n":9007199254740993}]}`, `[{},"s",{"n":9007199254740993}]`,
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := mustCompile(t, c.schema, nil)
			form, err := s.Adapt(c.dialect)
			if err != nil {
				t.Fatal(err)
			}
			if form.JSON != c.form {
				t.Errorf("form is\n%s\nwant\n%s", form.JSON, c.form)
			}
			restored := form.Restore(c.given)
			if restored != c.restored {
				t.Errorf("restored %s, want %s", restored, c.restored)
			}
			_, err = s.Check(restored)
			wantError(t, err, "")
		})
	}
}

func TestRestoreKeepsAWrongNull(t *testing.T) {
	s := mustCompile(t, `{"properties":{"a":{"type":"string"}},"required":["a"]}`, nil)
	form, err := s.Adapt(Strict)
	if err != nil {
		t.Fatal(err)
	}
	_, err = s.Check(form.Restore(`{"a":null}`))
	wantError(t, err, "at /a: expected string, but got null")
}

func TestAdaptRefusesToHideARule(t *testing.T) {
	deep := strings.Repeat(`{"items":`, 10) + `{"type":"null"}` + strings.Repeat("}", 10)
	for _, c := range []struct {
		dialect        Dialect
		schema, reason string
	}{
		{Draft7, `true`, "just true"},
		{Draft7, `{"type":"object","unevaluatedProperties":false}`, "unevaluatedProperties"},
		{Draft7, `{"$ref":"http://json-schema.org/draft-07/schema#"}`, "refers to"},
		{Strict, `{"type":"object"}`, "does not name"},
		{Strict, `{"properties":{},"additionalProperties":{"type":"string"}}`, "does not name"},
		{Strict, `{"properties":{},"required":["a"]}`, "does not describe"},
		{Strict, `{"properties":{"a":{}}}`, "no type"},
		{Strict, `{"properties":{"a":{"type":"array"}}}`, "its items"},
		{Strict, `{"type":"string","not":{"const":"a"}}`, `"not"`},
		{Strict, `{"type":"string","anyOf":[{"const":"a"}]}`, "beside"},
		{Strict, deep, "10 levels"},
	} {
		t.Run(c.schema, func(t *testing.T) {
			_, err := mustCompile(t, c.schema, nil).Adapt(c.dialect)
			wantError(t, err, c.reason)
		})
	}
}
