package suite

import (
	"errors"
	"io"
	"regexp"
	"sort"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"
)

const (
	maxDepth = 200
	// maxExpansion bounds a document's size with its aliases written out, at nodeWeight bytes a node.
	maxExpansion = 512 << 20
	nodeWeight   = 32
	// maxSearchedSize bounds the files that are parsed again and again to place a syntax error.
	maxSearchedSize = 1 << 20
)

// node is a YAML value with no aliases or merge keys left in it.
type node struct {
	*yaml.Node
	source *source
}

func (n node) at() position { return position{n.source, n.Line, n.Column} }

func (n node) child(i int) node { return node{n.Content[i], n.source} }

func (n node) isNull() bool { return n.Kind == yaml.ScalarNode && n.Tag == "!!null" }

// field returns a mapping's value for key.
func (n node) field(key string) (node, bool) {
	for i := 0; n.Kind == yaml.MappingNode && i < len(n.Content); i += 2 {
		if n.Content[i].Value == key {
			return n.child(i + 1), true
		}
	}
	return node{}, false
}

func (l *loader) parseYAML(s *source) (node, bool) {
	documents, err := decodeAll(s.text)
	switch {
	case err != nil:
		at, message := explainSyntax(s, err)
		l.fault(at, "%s", message)
		return node{}, false
	case len(documents) == 0:
		l.fault(s.at(0), "the file is empty")
		return node{}, false
	case len(documents) > 1:
		l.fault(node{documents[1], s}.at(), "a second YAML document starts here; keep one in a file")
	}
	e := expander{loader: l, source: s, sizes: map[*yaml.Node]int{}}
	root, _ := e.expand(documents[0], 0)
	return node{root, s}, !e.failed
}

// versionDirective is refused by the parser, which otherwise reads YAML 1.2.
var versionDirective = regexp.MustCompile(`^%YAML 1\.2\b`)

func decodeAll(text string) ([]*yaml.Node, error) {
	var documents []*yaml.Node
	for decoder := yaml.NewDecoder(strings.NewReader(versionDirective.ReplaceAllString(text, "%YAML 1.1"))); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, err
		}
		if root := document.Content[0]; root.Tag != "!!null" {
			documents = append(documents, root)
		}
	}
}

var (
	syntaxError      = regexp.MustCompile(`(?s)^yaml: (?:line (\d+): )?(.*)`)
	unquotedTemplate = regexp.MustCompile(`[:\-,\[]\s*\{\{`)
)

// explainSyntax finds the line at fault. The parser often names the start of
// the enclosing block, so this takes the shortest part of the file that fails alike.
func explainSyntax(s *source, err error) (position, string) {
	problemOf := func(err error) (line int, problem string) {
		match := syntaxError.FindStringSubmatch(err.Error())
		if match == nil {
			return 0, err.Error()
		}
		line, _ = strconv.Atoi(match[1])
		return line, match[2]
	}
	line, problem := problemOf(err)
	starts := s.lineStarts()
	line = min(max(line, 1), len(starts)-1)
	if len(s.text) <= maxSearchedSize {
		line += sort.Search(len(starts)-1-line, func(more int) bool {
			_, err := decodeAll(s.text[:starts[line+more]])
			if err == nil {
				return false
			}
			_, same := problemOf(err)
			return same == problem
		})
	}

	text := s.line(line)
	indent := len(text) - len(strings.TrimLeft(text, " \t"))
	switch {
	case strings.Contains(text[:indent], "\t"):
		problem += "; indent with spaces, not tabs"
	case strings.Contains(s.line(line-1)+text, "\u00a0"):
		problem += "; this line or the one before holds a no-break space, which YAML takes for a letter"
	case unquotedTemplate.MatchString(text):
		problem += "; put quotes around a value that starts with {{"
	case strings.Contains(problem, "mapping values are not allowed") && strings.Count(text, ":") > 1:
		problem += `; put quotes around a value that holds ": "`
	case strings.Contains(problem, "expected key"), strings.Contains(problem, "expected '-'"), strings.Contains(problem, "mapping values"):
		problem += "; check this line's indentation and quotes"
	}
	return position{s, line, indent + 1}, "invalid YAML: " + problem
}

// expander resolves aliases and merge keys in place, and makes the checks that the parser skips for nodes.
type expander struct {
	*loader
	source *source
	sizes  map[*yaml.Node]int // of anchored nodes; 0 while one is being expanded
	failed bool
}

func (e *expander) fail(n *yaml.Node, format string, args ...any) (*yaml.Node, int) {
	if !e.failed {
		e.fault(node{n, e.source}.at(), format, args...)
	}
	e.failed = true
	return n, 0
}

func (e *expander) expand(n *yaml.Node, depth int) (*yaml.Node, int) {
	switch {
	case n.Kind == yaml.AliasNode && e.sizes[n.Alias] == 0:
		return e.fail(n, "alias *%s stands inside its own anchor", n.Value)
	case n.Kind == yaml.AliasNode:
		e.aliased[n.Alias] = true
		return n.Alias, e.sizes[n.Alias]
	case depth > maxDepth:
		return e.fail(n, "nested deeper than the limit of %d levels", maxDepth)
	case strings.HasPrefix(n.Tag, "!") && !strings.HasPrefix(n.Tag, "!!"):
		e.fault(node{n, e.source}.at(), "YAML reads %q as a tag; put quotes around a value that starts with !", n.Tag)
	}

	size := nodeWeight + len(n.Value)
	for i, child := range n.Content {
		expanded, childSize := e.expand(child, depth+1)
		if size += childSize; size > maxExpansion {
			return e.fail(child, "aliases expand past the limit of %d MiB", maxExpansion>>20)
		}
		n.Content[i] = expanded
	}
	if n.Kind == yaml.MappingNode && !e.failed {
		e.merge(n)
	}
	if n.Anchor != "" {
		e.sizes[n] = size
	}
	return n, size
}

func (e *expander) merge(mapping *yaml.Node) {
	var own, bases []*yaml.Node
	lines := make(map[string]int, len(mapping.Content)/2)
	for i := 0; i < len(mapping.Content); i += 2 {
		key, value := mapping.Content[i], mapping.Content[i+1]
		switch line, repeated := lines[key.Value]; {
		case key.Tag == "!!merge" && value.Kind == yaml.SequenceNode:
			bases = append(bases, value.Content...)
		case key.Tag == "!!merge":
			bases = append(bases, value)
		case repeated && key.Kind == yaml.ScalarNode:
			e.fault(node{key, e.source}.at(), "key %q is already set on line %d", key.Value, line)
		default:
			lines[key.Value] = key.Line
			own = append(own, key, value)
		}
	}
	for _, base := range bases {
		if base.Kind != yaml.MappingNode {
			e.fault(node{base, e.source}.at(), "<< merges only maps")
			continue
		}
		for i := 0; i < len(base.Content); i += 2 {
			key := base.Content[i]
			if _, set := lines[key.Value]; !set {
				lines[key.Value] = key.Line
				own = append(own, key, base.Content[i+1])
			}
		}
	}
	mapping.Content = own
}
