package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v5"
	"github.com/tidwall/gjson"
	"github.com/tidwall/pretty"
)

// Fault is a mistake in a schema.
type Fault struct {
	File string
	// Keys lead from the top of File to the mistake.
	Keys    []string
	Message string
}

// Faults is the error for a schema that cannot be used.
type Faults []Fault

func (faults Faults) Error() string {
	lines := make([]string, len(faults))
	for i, fault := range faults {
		lines[i] = fmt.Sprintf("%s#/%s: %s", fault.File, strings.Join(fault.Keys, "/"), fault.Message)
	}
	return strings.Join(lines, "\n")
}

// Compile compiles the JSON Schema in text, which stands at path. A $ref to
// another file is resolved beside it and fetched with read, which returns JSON;
// nothing is fetched from the network. The default draft is 2020-12, and
// "format" is always asserted. The error is of type [Faults].
func Compile(path, text string, read func(path string) (string, error)) (compiled *Schema, err error) {
	c := &compilation{read: read, compiler: jsonschema.NewCompiler(), byURL: map[string]*document{}}
	c.compiler.AssertFormat = true
	c.compiler.LoadURL = c.load
	var work *budget
	if strings.Contains(text, `"$ref"`) || strings.Contains(text, `Ref"`) { // only a reference can recurse
		work = &budget{}
		c.compiler.RegisterExtension("budget", nil, work)
	}
	defer func() {
		if cause := recover(); cause != nil {
			compiled, err = nil, Faults{{File: path, Message: fmt.Sprint("the validator cannot compile this schema: ", cause)}}
		}
	}()

	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, Faults{{File: path, Message: err.Error()}}
	}
	root, err := c.add(fileURL(absolute), path, text)
	if err == nil {
		err = c.compiler.AddResource(root.url, strings.NewReader(root.text))
	}
	var top *jsonschema.Schema
	if err == nil {
		top, err = c.compiler.Compile(root.url)
	}
	if _, invalid := errors.AsType[*jsonschema.ValidationError](err); invalid || err != nil && len(c.faults) == 0 {
		c.explain(err, path)
	}
	if len(c.faults) > 0 {
		return nil, c.faults
	}

	bundled := c.bundle(root)
	if len(c.documents) > 1 {
		return newSchema(top, work, bundled, bundled), nil
	}
	return newSchema(top, work, root.text, bundled), nil
}

// document is one file of a schema.
type document struct {
	url  string
	id   string // the URL it gives itself, which its own $refs are relative to
	path string
	text string
}

type compilation struct {
	read      func(path string) (string, error)
	compiler  *jsonschema.Compiler
	documents []*document
	byURL     map[string]*document
	faults    Faults
}

func (c *compilation) add(address, path, text string) (*document, error) {
	if err := json.Unmarshal([]byte(text), new(json.RawMessage)); err != nil {
		return nil, fmt.Errorf("%s is not JSON: %w", path, err)
	}
	doc := &document{url: address, path: path, text: string(pretty.Ugly([]byte(text)))}
	c.documents = append(c.documents, doc)
	c.byURL[address] = doc
	for _, key := range []string{"id", `\$id`} {
		if id := gjson.Get(doc.text, key).Str; id != "" {
			doc.id = resolveURL(address, id)
			c.byURL[doc.id] = doc
		}
	}
	c.faults = append(c.faults, lint(doc, len(c.documents) == 1)...)
	return doc, nil
}

func (c *compilation) load(address string) (io.ReadCloser, error) {
	path, ok := c.localPath(address)
	if !ok {
		return nil, fmt.Errorf("%s is not a local file, and schemas are never fetched from the network", address)
	}
	text, err := c.read(path)
	if err != nil {
		return nil, fmt.Errorf("$ref: %w", err)
	}
	doc, err := c.add(address, path, text)
	if err != nil {
		return nil, err
	}
	if len(c.faults) > 0 {
		return nil, c.faults
	}
	return io.NopCloser(strings.NewReader(doc.text)), nil
}

// localPath finds the file behind a URL. A relative $ref in a schema that calls
// itself https://example.com/a.json arrives as an address on that host, and
// still means the file beside it.
func (c *compilation) localPath(address string) (string, bool) {
	target, err := url.Parse(address)
	if err != nil {
		return "", false
	}
	for _, doc := range c.documents {
		for _, name := range []string{doc.id, doc.url} {
			base, err := url.Parse(name)
			if err != nil || base.Scheme != target.Scheme || base.Host != target.Host {
				continue
			}
			if relative, err := filepath.Rel(filepath.Dir(base.Path), target.Path); err == nil {
				return filepath.Join(filepath.Dir(doc.path), relative), true
			}
		}
	}
	return "", false
}

// explain turns the library's error into faults.
func (c *compilation) explain(err error, rootPath string) {
	if invalid, ok := errors.AsType[*jsonschema.ValidationError](err); ok {
		// A document is checked against its metaschema as soon as it is loaded.
		path, previous := c.documents[len(c.documents)-1].path, "none"
		for _, v := range violations(invalid) {
			// At one place, the rest are the metaschema's other alternatives.
			linted := slices.ContainsFunc(c.faults, func(f Fault) bool { return slices.Equal(f.Keys, tokens(v.Pointer)) })
			if v.Pointer != previous && !linted {
				c.faults = append(c.faults, Fault{path, tokens(v.Pointer), v.Message})
			}
			previous = v.Pointer
		}
		return
	}
	if wrapped, ok := errors.AsType[*jsonschema.SchemaError](err); ok {
		err = wrapped.Err
	}
	message := strings.TrimPrefix(err.Error(), "jsonschema: ")
	for _, doc := range c.documents {
		message = strings.ReplaceAll(message, doc.url, filepath.Base(doc.path))
	}
	c.faults = append(c.faults, Fault{File: rootPath, Message: message})
}

func fileURL(absolute string) string {
	return (&url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(absolute), "/")}).String()
}

func resolveURL(base, reference string) string {
	from, err := url.Parse(base)
	if err != nil {
		return reference
	}
	to, err := from.Parse(reference)
	if err != nil {
		return reference
	}
	to.Fragment = ""
	return to.String()
}
