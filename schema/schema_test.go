package schema

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"
)

// compile compiles text as dir/main.json, beside files.
func compile(text string, files map[string]string) (*Schema, error) {
	return Compile(filepath.Join("a dir", "main.json"), text, func(path string) (string, error) {
		if content, ok := files[filepath.ToSlash(path)]; ok {
			return content, nil
		}
		return "", &fs.PathError{Op: "open", Path: path, Err: fs.ErrNotExist}
	})
}

func mustCompile(t *testing.T, text string, files map[string]string) *Schema {
	t.Helper()
	s, err := compile(text, files)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func wantError(t *testing.T, err error, fragment string) {
	t.Helper()
	if (err == nil) != (fragment == "") || err != nil && !strings.Contains(err.Error(), fragment) {
		t.Errorf("error is %v, want %q", err, fragment)
	}
}

func TestCheck(t *testing.T) {
	for _, c := range []struct{ name, schema, answer, fault string }{
		{"valid", `{"type":"object"}`, "So: {}", ""},
		{"place", `{"properties":{"a b":{"items":{"type":"string"}}}}`, `{"a b":["x",2]}`, "at /a b/1: expected string, but got number"},
		{
			"all causes, in order", `{"required":["z"],"properties":{"b":{"type":"null"},"a":{"minimum":2}}}`, `{"a":1,"b":1}`,
			"at /a: must be >= 2 but found 1; at /b: expected null, but got number; at the top level: missing properties: 'z'",
		},
		{"big integer over", `{"maximum":9007199254740992}`, "9007199254740993", "must be <="},
		{"big integer equal", `{"const":9007199254740993}`, "9007199254740993", ""},
		{"huge exponent", `{"items":{"type":"integer"}}`, "[1e1000001]", "at /0: number is out of range"},
		{"NaN", `{"type":"number"}`, "NaN", "holds no JSON"},
		{"format", `{"$schema":"https://json-schema.org/draft/2020-12/schema","format":"date"}`, `"soon"`, "not valid 'date'"},
		{"last, not the valid one", `{"required":["a"]}`, `{"a":1} or {"b":1}`, "missing properties"},
	} {
		t.Run(c.name, func(t *testing.T) {
			_, err := mustCompile(t, c.schema, nil).Check(c.answer)
			wantError(t, err, c.fault)
			if errors.Is(err, ErrValidator) {
				t.Error("the answer's fault is blamed on the validator")
			}
		})
	}
}

func TestCompileFaults(t *testing.T) {
	files := map[string]string{"a dir/bad.json": `{"minLength":"x"}`}
	for text, fault := range map[string]string{
		`{"properties":{"a":{"requird":["x"]}}}`: `#/properties/a/requird: unknown schema keyword "requird"; did you mean "required"?`,
		`{"type":"strng"}`:                       `did you mean "string"?`,
		`{"format":"datetime"}`:                  `did you mean "date-time"?`,
		`{"pattern":"(?=a)"}`:                    "no lookaround",
		`{"items":[{}]}`:                         `"prefixItems"`,
		`{"nullable":true}`:                      "OpenAPI",
		`{"maximum":1e1000001}`:                  "out of range",
		`{"regexProperties":1}`:                  "cannot compile",
		`{"$ref":"https://example.com/s.json"}`:  "never fetched from the network",
		`{"$ref":"gone.json"}`:                   "file does not exist",
		`{"$ref":"#/$defs/gone"}`:                "#/$ref: there is nothing at #/$defs/gone",
		`{"label":{"type":"string"}}`:            `go under "properties"`,
		`{"type":"strng","minimum":"abc"}`:       "#/minimum: expected number",
		`{"$schema":"http://json-schema.org/draft-07/schema#","minContains":1}`: "would be ignored",
		`{"$ref":"bad.json"}`:                    "bad.json#/minLength: expected integer",
		`{"$ref":"#"}`:                           "infinite loop",
		`{"type":`:                               "not JSON",
		`{"x-owner":1,"markdownDescription":""}`: "",
	} {
		t.Run(text, func(t *testing.T) {
			_, err := compile(text, files)
			wantError(t, err, fault)
		})
	}
}

func TestReferencesAreRelativeAndBundled(t *testing.T) {
	files := map[string]string{
		"a dir/sub/item.json": `{"properties":{"n":{"$ref":"../../shared.json#/$defs/a~1b"}}}`,
		"shared.json":         `{"$defs":{"a/b":{"type":"integer"}}}`,
	}
	for _, id := range []string{"", `"$id":"https://example.com/schemas/main.json",`} {
		s := mustCompile(t, `{`+id+`"items":{"$ref":"sub/item.json"}}`, files)
		for _, version := range []*Schema{s, mustCompile(t, s.String(), nil)} {
			wantError(t, version.Validate([]byte(`[{"n":1}]`)), "")
			wantError(t, version.Validate([]byte(`[{"n":"1"}]`)), "at /0/n: expected integer")
		}
	}
}

func TestExponentialValidationIsCutShort(t *testing.T) {
	var choices []string
	for _, op := range []string{"a", "b", "c", "d"} {
		choices = append(choices, `{"properties":{"op":{"const":"`+op+`"},"arg":{"$ref":"#"}}}`)
	}
	s := mustCompile(t, `{"anyOf":[`+strings.Join(choices, ",")+`]}`, nil)
	nested := func(depth int) string {
		return strings.Repeat(`{"op":"d","arg":`, depth) + "{}" + strings.Repeat("}", depth)
	}
	form, err := s.Adapt(Strict)
	wantError(t, err, "")
	if _, err := s.Check(form.Restore(nested(30))); !errors.Is(err, ErrValidator) {
		t.Errorf("got %.100v, want a fault of the validator", err)
	}
	_, err = s.Check(nested(3))
	wantError(t, err, "")
}
