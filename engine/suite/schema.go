package suite

import (
	"errors"
	"strconv"

	"gopkg.in/yaml.v3"

	"github.com/agentbatch/agentbatch/schema"
)

var errReported = errors.New("the fault is already reported")

// schema reads a JSON Schema that stands in the job file, or in the file it names.
func (l *loader) schema(n node) (*schema.Schema, bool) {
	if n.Kind == yaml.MappingNode {
		return once(l.inlineSchemas, n.at(), func() *schema.Schema {
			text, ok := l.typedJSON(n)
			if !ok {
				return nil
			}
			return (&schemaReader{loader: l, from: n}).compile(l.suite.Path, text)
		})
	}
	if n.Kind != yaml.ScalarNode || n.Tag != "!!str" {
		l.mismatch(n, "a schema or the name of its file")
		return nil, false
	}
	path, ok := l.pathOf(n)
	if !ok {
		return nil, false
	}
	return once(l.schemaFiles, path, func() *schema.Schema {
		reader := &schemaReader{loader: l, from: n}
		text, err := reader.readFile(path)
		if err != nil {
			return nil
		}
		return reader.compile(path, text)
	})
}

// schemaReader reads the files of one schema, and puts its faults in their places.
type schemaReader struct {
	*loader
	from    node
	sources []*source
	failed  bool
}

func (r *schemaReader) readFile(path string) (string, error) {
	s, ok := r.read(r.from.at(), textFile{path: path, limit: maxFileSize})
	var text string
	if ok {
		r.sources = append(r.sources, s)
		text, ok = r.document(s)
	}
	if r.failed = !ok; r.failed {
		return "", errReported
	}
	return text, nil
}

func (r *schemaReader) document(s *source) (string, bool) {
	if !isYAML(s.path) {
		return r.parseJSON(s, 0, len(s.text))
	}
	root, ok := r.parseYAML(s)
	if !ok {
		return "", false
	}
	return r.typedJSON(root)
}

func (r *schemaReader) compile(path, text string) *schema.Schema {
	compiled, err := schema.Compile(path, text, r.readFile)
	if faults, ok := errors.AsType[schema.Faults](err); ok && !r.failed {
		for _, fault := range faults {
			r.fault(r.place(fault), "invalid schema: %s", fault.Message)
		}
	}
	return compiled
}

func (r *schemaReader) place(fault schema.Fault) position {
	for _, s := range r.sources {
		if s.path != fault.File {
			continue
		}
		// JSON is near enough to YAML for its parser to give positions.
		if documents, err := decodeAll(s.text); err == nil && len(documents) > 0 {
			return descend(node{documents[0], s}, fault.Keys)
		}
		return s.at(0)
	}
	return descend(r.from, fault.Keys)
}

// descend follows keys as far as they lead, and returns the position of the last.
func descend(n node, keys []string) position {
	at := n.at()
	for _, key := range keys {
		index := -1
		for i := range n.Content {
			if n.Kind == yaml.MappingNode && i%2 == 0 && n.Content[i].Value == key {
				at, index = n.child(i).at(), i+1
			} else if n.Kind == yaml.SequenceNode && strconv.Itoa(i) == key {
				at, index = n.child(i).at(), i
			}
		}
		if index < 0 {
			break
		}
		n = n.child(index)
	}
	return at
}
