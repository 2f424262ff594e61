package contract

import (
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/internal/modelsim"
	"github.com/agentbatch/agentbatch/providers"
)

// An array of objects from another file, in a draft that neither native dialect takes, with a number that JavaScript rounds.
func TestSchemaIsAdaptedAndTheAnswerMappedBack(t *testing.T) {
	const answer = `[{"n":9007199254740993}]`
	forEach(t, allCLIs, func(agent agentCLI, _ *modelsim.Request) modelsim.Reply {
		switch agent.Name {
		case claude.Name:
			return modelsim.Reply{JSON: `{"value":` + answer + `}`}
		case codex.Name:
			return modelsim.Reply{JSON: `{"value":[{"n":9007199254740993,"note":null}]}`}
		default:
			return modelsim.Reply{Text: "First [{}], but rather:\n```json\n" + answer + "\n```\n"}
		}
	}, func(m *machine, agent agentCLI) {
		m.Write("suite/list.json", `{"$schema": "https://json-schema.org/draft/2020-12/schema", "x-owner": "me", "type": "array", "items": {"$ref": "parts/item.yaml"}}`)
		m.Write("suite/parts/item.yaml", `{type: object, required: [n], properties: {
			n: {type: integer, minimum: 9007199254740993}, note: {type: [string, integer], pattern: "(?i)^marker"}}}`)
		result := m.trial(agent.Name, "prompt: Hello, schema: list.json")
		m.want(result, manifest.Passed, "")
		equal(m, "JSON", string(result.JSON), answer)

		request, native := m.onlyRequest(), agent.Name == claude.Name || agent.Name == codex.Name
		equal(m, "recorded as native", result.SchemaMode == providers.SchemaNative, native)
		equal(m, "sent natively", strings.Contains(request.Schema, "marker"), native)
		equal(m, "sent in the prompt", request.Says("marker"), !native)
	})
}

func TestSchemaThatCannotBeAdaptedGoesInThePrompt(t *testing.T) {
	forEach(t, []agentCLI{claude, codex}, always(modelsim.Reply{Text: `So: {"a": 1, "b": 2}`}), func(m *machine, agent agentCLI) {
		result := m.trial(agent.Name, "prompt: Hello, schema: {properties: {a: {type: integer}}, unevaluatedProperties: false}")
		m.want(result, manifest.Failed, providers.KindSchema)
		equal(m, "mode", result.SchemaMode, providers.SchemaInPrompt)
		equal(m, "native schema", m.onlyRequest().Schema, "")
		equal(m, "in the prompt", m.onlyRequest().Says("unevaluatedProperties"), true)
	})
}

func TestClaudeAcceptsEveryAdaptedKeyword(t *testing.T) {
	m := newMachine(t, func(*modelsim.Request) modelsim.Reply { return modelsim.Reply{JSON: `{"pair":["a",1]}`} }, claude)
	m.want(m.trial("claude", `prompt: Hello, schema: {type: object, dependentRequired: {x: [pair]}, properties: {
		pair: {prefixItems: [{type: string}, {minimum: 1}], items: false}, x: {enum: [1, 1], if: {const: 1}},
		y: {pattern: 'a\-b', format: int32, deprecated: true}, z: {if: {type: string}, then: {minLength: 1}}}}`), manifest.Passed, "")
	equal(m, "the tuple", gjson.Get(m.onlyRequest().Schema, "properties.pair.items.#").Int(), 2)
}

// Claude Code would turn "5" into 5 and accept it, where every other CLI fails it.
func TestTheAnswerIsGradedAsTheModelWroteIt(t *testing.T) {
	forEach(t, realCLIs, always(modelsim.Reply{JSON: `{"n":"5"}`}), func(m *machine, agent agentCLI) {
		m.want(m.trial(agent.Name, "prompt: Hello, schema: {properties: {n: {type: integer}}, required: [n]}"), manifest.Failed, providers.KindSchema)
	})
}

func TestJSONInTextCountsWhereTheModelIgnoresTheNativeSchema(t *testing.T) {
	forEach(t, []agentCLI{claude, codex}, always(modelsim.Reply{Text: `Here: {"n": 5}`}), func(m *machine, agent agentCLI) {
		m.want(m.trial(agent.Name, "prompt: Hello, schema: {properties: {n: {type: integer}}, required: [n]}"), manifest.Passed, "")
	})
}
