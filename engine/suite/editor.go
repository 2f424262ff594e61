package suite

import (
	_ "embed"
	"encoding/json"
	"reflect"
	"strings"
	"time"

	"github.com/tidwall/pretty"
	"gopkg.in/yaml.v3"

	"github.com/agentbatch/agentbatch/internal/rawjson"
	"github.com/agentbatch/agentbatch/providers"
)

//go:embed editor.yaml
var editorSchema string

// JSONSchema returns the JSON Schema of job files, for editors. The loader has the last word, since it checks more.
func JSONSchema(all []providers.Provider) []byte {
	var byProvider rawjson.Object
	var names, policies []string
	for _, provider := range all {
		can := provider.Capabilities()
		if names = append(names, can.Name); can.Options != nil {
			byProvider.Set(can.Name, optionsSchema(can))
		}
	}
	for _, policy := range providers.Policies() {
		policies = append(policies, string(policy))
	}
	l := &loader{aliased: map[*yaml.Node]bool{}}
	root, _ := l.parseYAML(&source{text: editorSchema})
	text, _ := l.typedJSON(root)
	document := rawjson.ParseObject(strings.NewReplacer(
		`"OPTIONS"`, byProvider.String(), `"PROVIDERS"`, rawjson.Strings(append(names, providers.Auto)...), `"POLICIES"`, rawjson.Strings(policies...),
	).Replace(text))
	document.Delete("x-anchors")
	return pretty.Pretty([]byte(document.String()))
}

func optionsSchema(can providers.Capabilities) string {
	var properties rawjson.Object
	for field := range reflect.TypeOf(can.Options).Fields() {
		property, help := rawjson.ParseObject(optionShape(field)), field.Tag.Get("help")
		if _, permissive := field.Tag.Lookup("permissive"); permissive {
			help += " It needs policy native or full."
		}
		property.Set("description", rawjson.Quote(help))
		properties.Set(field.Tag.Get("option"), property.String())
	}
	return `{"description":` + rawjson.Quote("The options of "+can.Name+".") + `,"type":["object","null"],"additionalProperties":false,"properties":` + properties.String() + "}"
}

func optionShape(field reflect.StructField) string {
	switch reflect.Zero(field.Type).Interface().(type) {
	case bool:
		return `{"type":"boolean"}`
	case int:
		return `{"type":"integer","minimum":1}`
	case float64:
		return `{"type":"number","exclusiveMinimum":0}`
	case time.Duration:
		return `{"type":["string","number"]}`
	case []string, []providers.Path:
		return `{"type":["array","string"]}`
	case json.RawMessage:
		return `{"type":"object"}`
	}
	if choices := strings.Fields(field.Tag.Get("choices")); len(choices) > 0 {
		return `{"enum":` + rawjson.Strings(choices...) + "}"
	}
	return `{"type":["string","number","boolean"]}`
}
