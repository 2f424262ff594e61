package main

import (
	"encoding/json"
	"os"
	"reflect"
	"slices"
	"sync"
	"testing"

	generator "github.com/google/jsonschema-go/jsonschema"
	"github.com/rogpeppe/go-internal/testscript"
	"github.com/santhosh-tekuri/jsonschema/v5"

	"github.com/agentbatch/agentbatch/engine/manifest"
)

const manifestSchemaFile = "../../docs/manifest.schema.json"

var manifestSchema = sync.OnceValues(func() (*jsonschema.Schema, error) { return jsonschema.Compile(manifestSchemaFile) })

// checkManifest holds every manifest that a script looks at to the published schema.
func checkManifest(ts *testscript.TestScript, text string) {
	compiled, err := manifestSchema()
	ts.Check(err)
	var value any
	ts.Check(json.Unmarshal([]byte(text), &value))
	ts.Check(compiled.Validate(value))
}

func TestTheManifestsSchemaIsCurrent(t *testing.T) {
	schema, err := generator.For[manifest.Manifest](&generator.ForOptions{TypeSchemas: map[reflect.Type]*generator.Schema{
		reflect.TypeFor[json.RawMessage](): {},
		reflect.TypeFor[map[int]float64](): {Types: []string{"null", "object"}, AdditionalProperties: &generator.Schema{Type: "number"}},
		reflect.TypeFor[manifest.Status](): {Enum: []any{manifest.Passed, manifest.Failed, manifest.Errored, manifest.Skipped}},
	}})
	if err != nil {
		t.Fatal(err)
	}
	loosen(schema)
	schema.Schema, schema.Title = "https://json-schema.org/draft/2020-12/schema", "agentbatch manifest"
	want, err := json.MarshalIndent(schema, "", " ")
	if want = append(want, '\n'); err == nil && *update {
		err = os.WriteFile(manifestSchemaFile, want, 0o600)
	}
	if got, _ := os.ReadFile(manifestSchemaFile); err != nil || !slices.Equal(got, want) {
		t.Errorf("run go test ./cmd/agentbatch -update (%v)", err)
	}
}

// loosen lets a later version add keys, and a map that is not known be null.
func loosen(s *generator.Schema) {
	if s == nil {
		return
	}
	if s.Properties != nil {
		s.AdditionalProperties = nil
	} else if s.Type == "object" {
		s.Type, s.Types = "", []string{"null", "object"}
	}
	loosen(s.Items)
	loosen(s.AdditionalProperties)
	for _, property := range s.Properties {
		loosen(property)
	}
}
