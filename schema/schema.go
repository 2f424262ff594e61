// Package schema checks answers against a JSON Schema. It finds the JSON in an
// answer, validates it against the schema as written, and adapts the schema to
// the narrower dialects that model APIs accept.
package schema

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v5"
	"github.com/tidwall/gjson"
	"github.com/tidwall/pretty"
)

const (
	// maxDigits bounds a number's length and exponent. Numbers are compared
	// exactly, so 1e1000000 would otherwise be written out in full.
	maxDigits     = 1000
	maxViolations = 10
)

// Schema is a compiled JSON Schema. It is safe for concurrent use.
type Schema struct {
	compiled *jsonschema.Schema
	budget   *budget
	text     string // one document, as written where the schema is one file
	bundled  string // one document whose every $ref is "#/$defs/NAME"
	forms    map[Dialect]func() (*Form, error)
}

func newSchema(compiled *jsonschema.Schema, work *budget, text, bundled string) *Schema {
	s := &Schema{compiled: compiled, budget: work, text: text, bundled: bundled, forms: map[Dialect]func() (*Form, error){}}
	for _, dialect := range []Dialect{Draft7, Strict} {
		s.forms[dialect] = sync.OnceValues(func() (*Form, error) { return s.adapt(dialect) })
	}
	return s
}

// String returns the schema as one JSON document, with the files it refers to folded in.
func (s *Schema) String() string { return s.text }

// Instruction asks for an answer that fits the schema, for agents that take it only in the prompt.
func (s *Schema) Instruction() string {
	return "End your reply with one JSON value that is valid under this JSON Schema, and write nothing after it:\n" + s.text
}

// Check finds the JSON in an answer and validates it. The JSON is returned
// whenever there is some, valid or not.
func (s *Schema) Check(answer string) (json.RawMessage, error) {
	found, err := Find(answer)
	if err != nil {
		return nil, err
	}
	value := pretty.UglyInPlace([]byte(found))
	return value, s.Validate(value)
}

// Validate reports how value breaks the schema. Numbers are compared exactly.
func (s *Schema) Validate(value json.RawMessage) error {
	defer s.budget.reserve(len(value))()
	return validate(s.compiled, value)
}

// Violation is one way in which a value breaks a schema.
type Violation struct {
	// Pointer is the place in the value, as a JSON Pointer.
	Pointer string
	Message string
}

func (v Violation) String() string {
	if v.Pointer == "" {
		return "at the top level: " + v.Message
	}
	return "at " + v.Pointer + ": " + v.Message
}

// Violations is the error for a value that does not fit its schema.
type Violations []Violation

func (vs Violations) Error() string {
	var parts []string
	for _, v := range vs[:min(len(vs), maxViolations)] {
		parts = append(parts, v.String())
	}
	if more := len(vs) - maxViolations; more > 0 {
		parts = append(parts, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(parts, "; ")
}

// ErrValidator marks a fault of the validator, which says nothing about the answer.
var ErrValidator = errors.New("the schema could not be applied")

func validate(compiled *jsonschema.Schema, value []byte) (err error) {
	decoder := json.NewDecoder(bytes.NewReader(value))
	decoder.UseNumber()
	var decoded any
	if err := decoder.Decode(&decoded); err != nil {
		return Violations{{Message: "not JSON: " + err.Error()}}
	}
	if pointer, found := hugeNumber(decoded); found {
		return Violations{{pointer, hugeNumberMessage}}
	}

	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: %v", ErrValidator, cause)
		}
	}()
	err = compiled.Validate(decoded)
	if invalid, ok := errors.AsType[*jsonschema.ValidationError](err); ok {
		return violations(invalid)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrValidator, err)
	}
	return nil
}

// violations lists the root causes in a fixed order; the library's own message picks one at random.
func violations(root *jsonschema.ValidationError) Violations {
	var all Violations
	for pending := []*jsonschema.ValidationError{root}; len(pending) > 0; pending = pending[1:] {
		cause := pending[0]
		if len(cause.Causes) == 0 {
			all = append(all, Violation{unescapeURL(cause.InstanceLocation), cause.Message})
		}
		pending = append(pending, cause.Causes...)
	}
	slices.SortFunc(all, func(a, b Violation) int { return strings.Compare(a.String(), b.String()) })
	return slices.Compact(all)
}

var hugeNumberMessage = fmt.Sprintf("number is out of range: over %d digits, or an exponent past ±%[1]d", maxDigits)

// hugeNumber returns the place of a number that is too large to compare.
func hugeNumber(value any) (pointer string, found bool) {
	switch value := value.(type) {
	case json.Number:
		return "", isHuge(string(value))
	case []any:
		for i, item := range value {
			if below, found := hugeNumber(item); found {
				return "/" + strconv.Itoa(i) + below, true
			}
		}
	case map[string]any:
		for key, member := range value {
			if below, found := hugeNumber(member); found {
				return "/" + escapeToken(key) + below, true
			}
		}
	}
	return "", false
}

func isHuge(number string) bool {
	digits, exponent, scaled := strings.Cut(strings.ToLower(number), "e")
	if len(digits) > maxDigits {
		return true
	}
	if !scaled {
		return false
	}
	power, err := strconv.Atoi(exponent)
	return err != nil || power > maxDigits || power < -maxDigits
}

func isNull(text string) bool { return gjson.Parse(text).Type == gjson.Null }
