package check

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/itchyny/gojq"
	"github.com/tidwall/gjson"

	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/internal/rawjson"
	"github.com/agentbatch/agentbatch/internal/spell"
	"github.com/agentbatch/agentbatch/schema"
)

// jqTimeout stops an expression that never ends.
const jqTimeout = 30 * time.Second

var anyJSON = sync.OnceValues(func() (*schema.Schema, error) { return schema.Compile("any.json", "{}", nil) })

// citation is prose, though it reads as JSON.
var citation = regexp.MustCompile(`^\[\d+\]$`)

// jsonOf returns the JSON in the answer, or nil. It is found as it would be for a schema.
func jsonOf(subject Subject) json.RawMessage {
	if anything, err := anyJSON(); subject.JSON == nil && err == nil {
		found, _ := anything.Check(*subject.Text)
		if citation.Match(found) && !strings.HasPrefix(strings.TrimSpace(*subject.Text), "[") && !strings.Contains(*subject.Text, "```") {
			return nil
		}
		return found
	}
	return subject.JSON
}

func compileJQ(expression string) (*gojq.Code, error) {
	query, err := gojq.Parse(expression)
	var code *gojq.Code
	if err == nil {
		orderStrictly(reflect.ValueOf(query))
		code, err = gojq.Compile(query, gojq.WithVariables([]string{"$vars", "$result"}), gojq.WithFunction(orderName, 2, 2, order))
	}
	if err != nil {
		return nil, fmt.Errorf("invalid jq: %w", err)
	}
	return code, nil
}

// evaluate runs an expression on JSON texts, and returns its outputs.
func evaluate(ctx context.Context, expression string, input, vars, result []byte) (outputs []gjson.Result, err error) {
	code, err := compileJQ(expression)
	if err != nil {
		return nil, err
	}
	decode := func(text []byte) (value any) {
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.UseNumber()
		_ = decoder.Decode(&value) // none is null
		return value
	}
	ctx, cancel := context.WithTimeout(ctx, jqTimeout)
	defer cancel()
	const enough = 100_000
	for results := code.RunWithContext(ctx, decode(input), decode(vars), decode(result)); len(outputs) < enough; {
		value, more := results.Next()
		if err, failed := value.(error); failed || !more {
			return outputs, err
		}
		text, _ := gojq.Marshal(value)
		outputs = append(outputs, gjson.ParseBytes(text))
	}
	return nil, errEndless
}

// valueAt gathers several values, as of .items[].name, into a list.
func valueAt(ctx context.Context, path string, answer json.RawMessage) (gjson.Result, error) {
	if answer == nil {
		return gjson.Result{}, errors.New("there is no JSON")
	}
	outputs, err := evaluate(ctx, path, answer, nil, nil)
	if len(outputs) == 1 && !strings.Contains(path, "[]") {
		return outputs[0], err
	}
	return gjson.Parse(rawjson.Array(raws(outputs)...)), err
}

func raws(values []gjson.Result) (texts []string) {
	for _, value := range values {
		texts = append(texts, value.Raw)
	}
	return texts
}

var (
	resultPath  = regexp.MustCompile(`\$result((?:\.\w+)+)`)
	resultField = regexp.MustCompile(`\$result\.(cost_usd|usage|tool_calls|denials|changed)\b`)
)

func (c Check) query(ctx context.Context, subject Subject) (finding, error) {
	var result []byte
	if strings.Contains(c.Value, "$result") {
		result, _ = json.Marshal(subject.Result) // it is about to be stored as JSON
	}
	for _, match := range resultField.FindAllStringSubmatch(c.Value, -1) {
		if gjson.GetBytes(result, match[1]).Type == gjson.Null { // in jq, null is less than any number
			return finding{}, fmt.Errorf("%s is not known for this provider", match[0])
		}
	}
	input := jsonOf(subject)
	if input == nil {
		input = json.RawMessage(rawjson.Quote(*subject.Text))
	}

	f := finding{expected: c.Value + " to be true"}
	outputs, err := evaluate(ctx, c.Value, input, subject.Vars, result)
	if err != nil {
		if isChecksFault(err, subject.Vars) {
			return f, err
		}
		f.hopeless, f.found = true, shorten(err.Error())+", in "+shorten(string(input))
		return f, nil
	}
	f.holds = len(outputs) > 0 && !slices.ContainsFunc(outputs, func(v gjson.Result) bool { return v.Type == gjson.False || v.Type == gjson.Null })
	f.found = cmp.Or(shorten(strings.Join(raws(outputs), ", ")), "no value") + " for " + shorten(string(input))
	return f, nil
}

var errEndless = errors.New("it gives values without end")

// isChecksFault tells an expression that cannot work from an answer of the wrong type or shape.
func isChecksFault(err error, vars []byte) bool {
	message := err.Error()
	if errors.Is(err, errEndless) || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) || strings.Contains(message, "regular expression") {
		return true
	}
	for value := range gjson.ParseBytes(vars).Values() { // as when a table's text is added to a number
		if strings.Contains(message, "number (") && strings.Contains(message, "string ("+value.Raw+")") && !strings.HasPrefix(message, "cannot order") {
			return true
		}
	}
	return false
}

// unknownResultField refuses a misspelt field, which jq would take for null.
func unknownResultField(expression string) error {
	for _, match := range resultPath.FindAllStringSubmatch(expression, -1) {
		within := reflect.TypeFor[manifest.Result]()
		for name := range strings.SplitSeq(match[1][1:], ".") {
			if within.Kind() == reflect.Pointer {
				within = within.Elem()
			}
			if within.Kind() != reflect.Struct {
				break
			}
			types := map[string]reflect.Type{}
			for _, field := range reflect.VisibleFields(within) {
				if key, _, _ := strings.Cut(field.Tag.Get("json"), ","); key != "" {
					types[key] = field.Type
				}
			}
			if within = types[name]; within == nil {
				return errors.New(spell.Unknown("field of $result", name, slices.Sorted(maps.Keys(types))))
			}
		}
	}
	return nil
}

// isThere tells a null that the answer holds from a path that leads nowhere.
func isThere(ctx context.Context, path string, answer json.RawMessage) bool {
	outputs, _ := evaluate(ctx, "path("+path+") as $p | getpath($p[:-1]) | has($p[-1])", answer, nil, nil)
	return len(outputs) == 1 && outputs[0].Bool()
}
