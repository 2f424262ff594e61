package capture

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"

	"gopkg.in/yaml.v3"
)

const maxStepsBytes = 1 << 20

// ReadSteps reads a YAML list of steps, each of the form "KIND: VALUE" that [ParseStep] takes.
func ReadSteps(path string) ([]Step, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxStepsBytes+1))
	if err != nil {
		return nil, err
	}
	items, err := listIn(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	var steps []Step
	var faults []error
	for _, item := range items {
		step, err := stepOf(item)
		if steps = append(steps, step); err != nil {
			faults = append(faults, fmt.Errorf("%s:%d:%d: %w", path, item.Line, item.Column, err))
		}
	}
	if len(faults) > 0 {
		return nil, errors.Join(faults...)
	}
	return steps, nil
}

func listIn(text []byte) (items []*yaml.Node, err error) {
	if len(text) > maxStepsBytes {
		return nil, fmt.Errorf("the file is larger than %d MiB", maxStepsBytes>>20)
	} else if bytes.HasPrefix(text, []byte("```")) {
		return nil, errors.New("the file is wrapped in a Markdown fence; delete its first and last lines")
	}
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return items, require(len(items) > 0, "the file has no steps")
		} else if err != nil {
			return nil, fmt.Errorf(`%w; check the indentation, and put quotes around text that holds ": " or starts with a sign`, err)
		}
		switch root := document.Content[0]; {
		case root.Tag == "!!null":
		case items != nil:
			return nil, fmt.Errorf("line %d: a second YAML document starts here; keep one in a file", root.Line)
		case root.Kind != yaml.SequenceNode:
			return nil, fmt.Errorf(`line %d: expected a list of steps, such as "- key: enter"`, root.Line)
		default:
			items = root.Content
		}
	}
}

// stepOf takes a value as it is written, so that ~ and null are text.
func stepOf(item *yaml.Node) (Step, error) {
	item = cmp.Or(item.Alias, item)
	if item.Kind == yaml.ScalarNode { // quoted, it shows a no-break space
		return nil, fmt.Errorf(`expected a step such as "key: enter", found %s`, quoted(item.Value))
	} else if item.Kind != yaml.MappingNode || len(item.Content) != 2 {
		return nil, errors.New(`a step is one name with its text, such as "key: enter"`)
	}
	value := cmp.Or(item.Content[1].Alias, item.Content[1])
	if value.Kind != yaml.ScalarNode || value.Style&yaml.TaggedStyle != 0 { // YAML would drop the first word of "!ls -l"
		return nil, errors.New("expected text; put quotes around text that starts with !, [ or {")
	}
	return ParseStep(item.Content[0].Value, value.Value)
}
