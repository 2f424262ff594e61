package suite_test

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v5"
	"github.com/tidwall/gjson"
	"gopkg.in/yaml.v3"

	"github.com/agentbatch/agentbatch/engine/suite"
	"github.com/agentbatch/agentbatch/providers/builtin"
)

func loadFaults(t *testing.T, jobFile string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "suite.yaml")
	if err := os.WriteFile(path, []byte(jobFile), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err := suite.Load(path, suite.Options{Providers: builtin.Providers()})
	return err.Error()
}

// The loader knows each of the schema's keys, and says that it knows as many.
func TestTheEditorsSchemaHasTheLoadersKeys(t *testing.T) {
	schema := gjson.ParseBytes(suite.JSONSchema(builtin.Providers()))
	const job = "definitions.job.properties."
	for path, jobFile := range map[string]string{
		"@this": "{KEY: 1}", "properties.budget": "budget: {KEY: 1}", "properties.defaults": "defaults: {KEY: 1}",
		"definitions.job": "jobs: [{KEY: 1}]", "definitions.entry": "providers: {echo: {KEY: 1}}",
		"definitions.entry.properties.price.additionalProperties": "providers: {echo: {price: {m: {KEY: 1}}}}",
		"definitions.server": "defaults: {mcp_servers: {s: {KEY: 1}}}", "definitions.check": "defaults: {checks: [{KEY: 1}]}",
		job + "cases": "defaults: {cases: {KEY: 1}}", job + "workspace": "defaults: {workspace: {KEY: 1}}", job + "gate": "defaults: {gate: {KEY: 1}}",
		job + "isolation": "defaults: {isolation: {KEY: 1}}",
		job + "options":   "defaults: {options: {KEY: 1}}", job + "options.properties.claude": "defaults: {options: {claude: {KEY: 1}}}",
	} {
		properties := schema.Get(path + ".properties").Map()
		for key, property := range properties {
			if strings.Contains(loadFaults(t, strings.Replace(jobFile, "KEY", key, 1)), "unknown key") || len(property.Get("description").Str) < 5 {
				t.Errorf("%s: %s is unknown, or has no description", path, key)
			}
		}
		if path == "definitions.entry" {
			properties["provider"] = gjson.Result{} // known only so that it can be refused
		}
		listed := regexp.MustCompile(`expected one of: (.*?)(?: and (\d+) more)?(?:\n|$)`).FindStringSubmatch(loadFaults(t, strings.Replace(jobFile, "KEY", "zzzzzzzz", 1)))
		if more, _ := strconv.Atoi(listed[2]); strings.Count(listed[1], ",")+1+more != len(properties) {
			t.Errorf("%s has %v, and the loader %s", path, slices.Sorted(maps.Keys(properties)), listed[0])
		}
	}
}

func TestTheEditorsSchemaAcceptsTheExamplesAndNoTypo(t *testing.T) {
	compiled, err := jsonschema.CompileString("editor.json", string(suite.JSONSchema(builtin.Providers())))
	if err != nil {
		t.Fatal(err)
	}
	validate := func(text string) error {
		var value any
		if err := yaml.Unmarshal([]byte(text), &value); err != nil {
			t.Fatal(err)
		}
		return compiled.Validate(value)
	}
	examples, _ := filepath.Glob("../../examples/jobs/*.yaml")
	for _, path := range examples {
		text, _ := os.ReadFile(path)
		if err := validate(string(text)); err != nil {
			t.Errorf("%s: %v", path, err)
		}
		if validate(strings.Replace(string(text), " prompt:", " promt:", 1)) == nil {
			t.Errorf("%s passes with a typo", path)
		}
	}
}
