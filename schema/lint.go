package schema

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v5"
	"github.com/tidwall/gjson"

	"github.com/agentbatch/agentbatch/internal/rawjson"
	"github.com/agentbatch/agentbatch/internal/spell"
)

var (
	typeNames = []string{"array", "boolean", "integer", "null", "number", "object", "string"}
	// openAPIFormats assert nothing here, but are no misspelling either.
	openAPIFormats = []string{"int32", "int64", "float", "double", "byte", "binary", "password"}
	olderDraft     = regexp.MustCompile(`draft-0[467]|2019-09`)
)

// lint finds the mistakes that the validator would pass over in silence, and
// those that it would explain badly.
func lint(doc *document, isRoot bool) Faults {
	l := linter{doc: doc, tuplesInItems: olderDraft.MatchString(gjson.Get(doc.text, `\$schema`).Str)}
	l.schema("", doc.text)
	top := rawjson.ParseObject(doc.text)
	stray := slices.IndexFunc(top, func(m rawjson.Member) bool {
		return !slices.Contains(keywords, m.Key) && !strings.HasPrefix(m.Key, "x-") && gjson.Parse(m.Value).IsObject()
	})
	if isRoot && stray >= 0 && len(l.faults) == 0 && !slices.ContainsFunc(top.Keys(), func(key string) bool { return key != "type" && constrains(key) }) {
		l.faults = append(l.faults, Fault{doc.path, []string{top[stray].Key}, fmt.Sprintf(`%q is no keyword, and would be ignored; properties go under "properties"`, top[stray].Key)})
	}
	return l.faults
}

type linter struct {
	doc           *document
	tuplesInItems bool
	faults        Faults
}

func (l *linter) schema(pointer, text string) {
	for _, keyword := range rawjson.ParseObject(text) {
		if message := l.keyword(keyword.Key, gjson.Parse(keyword.Value)); message != "" {
			l.faults = append(l.faults, Fault{l.doc.path, append(tokens(pointer), keyword.Key), message})
		}
		mapSubschemas(keyword, func(below, subschema string) string {
			l.schema(pointer+below, subschema)
			return ""
		})
	}
}

func (l *linter) keyword(key string, value gjson.Result) (fault string) {
	switch key {
	case "type":
		for _, name := range value.Array() {
			if name.Type == gjson.String && !slices.Contains(typeNames, name.Str) {
				return spell.Unknown("type", name.Str, typeNames)
			}
		}
	case "format":
		formats := append(slices.Sorted(maps.Keys(jsonschema.Formats)), openAPIFormats...)
		if _, near := spell.Nearest(value.Str, formats); near && !slices.Contains(formats, value.Str) {
			return spell.Unknown("format", value.Str, formats)
		}
	case "pattern":
		return patternFault(value.Str)
	case "patternProperties":
		for pattern := range value.Keys() {
			if fault := patternFault(pattern.Str); fault != "" {
				return fault
			}
		}
	case "$ref":
		// Below an $id of its own, a pointer starts somewhere else.
		if pointer, local := strings.CutPrefix(value.Str, "#/"); local && pointer != "" && !strings.Contains(l.doc.text, `id":"`) &&
			!lookUp(l.doc.text, "/"+unescapeURL(pointer)).Exists() {
			return fmt.Sprintf("there is nothing at %s", value.Str)
		}
	}
	if value.Type == gjson.Number && isHuge(value.Raw) {
		return hugeNumberMessage
	}
	// JSON Schema allows keywords of one's own, so only a near miss is a mistake.
	if !slices.Contains(keywords, key) && !strings.HasPrefix(key, "x-") {
		if nearest, near := spell.Nearest(key, keywords); near && constrains(nearest) {
			return spell.Unknown("schema keyword", key, keywords)
		}
	}
	return l.draftFault(key, value)
}

func patternFault(pattern string) string {
	if _, err := regexp.Compile(pattern); err != nil {
		return fmt.Sprintf(`%v; patterns use Go's RE2 syntax, which has no lookaround, backreferences, \u escapes or counts over 1000`, err)
	}
	return ""
}

// draftFault finds a keyword of another dialect than the one in force.
func (l *linter) draftFault(key string, value gjson.Result) string {
	switch key {
	case "items":
		if value.IsArray() && !l.tuplesInItems {
			return `in draft 2020-12, the default, a list of item schemas goes in "prefixItems"; or declare draft-07 in "$schema"`
		}
	case "prefixItems":
		if l.tuplesInItems {
			return `"prefixItems" needs draft 2020-12, and would be ignored under this "$schema"`
		}
	case "dependentRequired", "dependentSchemas", "unevaluatedProperties", "unevaluatedItems", "minContains", "maxContains":
		if strings.Contains(gjson.Get(l.doc.text, `\$schema`).Str, "draft-0") {
			return fmt.Sprintf(`%q needs draft 2019-09 or later, and would be ignored under this "$schema"`, key)
		}
	case "nullable":
		if value.Bool() {
			return `"nullable" is OpenAPI, and would be ignored; add "null" to "type" instead`
		}
	}
	return ""
}
