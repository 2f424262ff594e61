package capture

import (
	"errors"
	"fmt"
	"os"

	"gopkg.in/yaml.v3"
)

// ReadSteps reads a YAML list of steps, each of the form "KIND: VALUE" that [ParseStep] takes.
func ReadSteps(path string) ([]Step, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var document yaml.Node
	if err := yaml.Unmarshal(text, &document); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if len(document.Content) == 0 || document.Content[0].Kind != yaml.SequenceNode {
		return nil, fmt.Errorf(`%s: expected a list of steps, such as "- key: enter"`, path)
	}
	var steps []Step
	var faults []error
	for _, item := range document.Content[0].Content {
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

func stepOf(item *yaml.Node) (Step, error) {
	var fields map[string]string
	if item.Decode(&fields) == nil && len(fields) == 1 {
		for kind, value := range fields {
			return ParseStep(kind, value)
		}
	}
	return nil, errors.New(`a step is one name with its text, such as "key: enter"`)
}
