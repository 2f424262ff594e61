package schema

import (
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/agentbatch/agentbatch/internal/rawjson"
)

const definitionPrefix = "#/$defs/"

var (
	// addressing keywords only serve $ref, so a bundle has no use for them.
	addressing   = []string{"$id", "id", "$anchor", "$defs", "definitions"}
	unsafeInName = regexp.MustCompile(`[^A-Za-z0-9_]+`)
)

// bundle rewrites a schema as one document in which every $ref names an entry of the top-level $defs.
func (c *compilation) bundle(root *document) string {
	b := &bundler{compilation: c, names: map[string]string{}, taken: map[string]bool{}}
	bundled := b.schema(root, "", root.text)
	if len(b.definitions) == 0 {
		return bundled
	}
	top := rawjson.ParseObject(bundled)
	top.Set("$defs", b.definitions.String())
	return top.String()
}

type bundler struct {
	*compilation
	names       map[string]string // by the validator's location
	taken       map[string]bool
	definitions rawjson.Object
}

func (b *bundler) schema(doc *document, pointer, text string) string {
	if !gjson.Parse(text).IsObject() {
		return text
	}
	var bundled rawjson.Object
	for _, keyword := range rawjson.ParseObject(text) {
		switch {
		case slices.Contains(addressing, keyword.Key), keyword.Key == "$schema" && len(b.names) > 0:
			continue
		case keyword.Key == "$ref":
			if name, ok := b.define(doc, pointer); ok {
				keyword.Value = rawjson.Quote(definitionPrefix + name)
			}
		default:
			keyword.Value = mapSubschemas(keyword, func(below, subschema string) string {
				return b.schema(doc, pointer+below, subschema)
			})
		}
		bundled = append(bundled, keyword)
	}
	return bundled.String()
}

// define adds the target of the $ref at pointer to the definitions. The
// validator resolves it, so that $id and $anchor mean what they mean there.
func (b *bundler) define(doc *document, pointer string) (name string, ok bool) {
	referrer, err := b.compiler.Compile(doc.url + "#" + escapeURL(pointer))
	if err != nil || referrer.Ref == nil {
		return "", false
	}
	location := referrer.Ref.Location
	if name, ok := b.names[location]; ok {
		return name, true
	}
	address, fragment, _ := strings.Cut(location, "#")
	target, ok := b.byURL[address]
	if !ok { // a metaschema
		return "", false
	}

	pointer = unescapeURL(fragment)
	name = b.freshName(target, pointer)
	b.names[location] = name
	definition := b.schema(target, pointer, lookUp(target.text, pointer).Raw)
	b.definitions = append(b.definitions, rawjson.Member{Key: name, Value: definition})
	return name, true
}

func (b *bundler) freshName(doc *document, pointer string) string {
	stem, _, _ := strings.Cut(filepath.Base(doc.path), ".")
	if keys := tokens(pointer); len(keys) > 0 {
		stem = keys[len(keys)-1]
	}
	stem = unsafeInName.ReplaceAllString(stem, "_")
	name := stem
	for n := 2; name == "" || b.taken[name]; n++ {
		name = stem + "_" + strconv.Itoa(n)
	}
	b.taken[name] = true
	return name
}
