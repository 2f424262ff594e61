package check

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/itchyny/gojq"
	"github.com/tidwall/gjson"

	"github.com/agentbatch/agentbatch/internal/rawjson"
	"github.com/agentbatch/agentbatch/schema"
)

// jqTimeout stops an expression that never ends.
const jqTimeout = 30 * time.Second

var anyJSON = sync.OnceValues(func() (*schema.Schema, error) { return schema.Compile("any.json", "{}", nil) })

// jsonOf returns the JSON in the answer, or nil. It is found as it would be for a schema.
func jsonOf(subject Subject) json.RawMessage {
	if anything, err := anyJSON(); subject.JSON == nil && err == nil {
		found, _ := anything.Check(*subject.Text)
		return found
	}
	return subject.JSON
}

func compileJQ(expression string) (*gojq.Code, error) {
	query, err := gojq.Parse(expression)
	var code *gojq.Code
	if err == nil {
		code, err = gojq.Compile(query, gojq.WithVariables([]string{"$vars", "$result"}))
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
	return nil, fmt.Errorf("it gives more than %d values", enough)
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
	// wrongShape matches the errors of an answer that lacks what the expression reaches for.
	wrongShape  = regexp.MustCompile(`\bnull\b|^expected an (?:object|array) but got|^cannot iterate over`)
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
		if !wrongShape.MatchString(err.Error()) {
			return f, fmt.Errorf("jq: %w", err)
		}
		f.hopeless, f.found = true, shorten(err.Error())+", in "+shorten(string(input))
		return f, nil
	}
	f.holds = len(outputs) > 0 && !slices.ContainsFunc(outputs, func(v gjson.Result) bool { return v.Type == gjson.False || v.Type == gjson.Null })
	f.found = cmp.Or(shorten(strings.Join(raws(outputs), ", ")), "no value") + " for " + shorten(string(input))
	return f, nil
}

// isThere tells a null that the answer holds from a path that leads nowhere.
func isThere(ctx context.Context, path string, answer json.RawMessage) bool {
	outputs, _ := evaluate(ctx, "path("+path+") as $p | getpath($p[:-1]) | has($p[-1])", answer, nil, nil)
	return len(outputs) == 1 && outputs[0].Bool()
}
