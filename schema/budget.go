package schema

import (
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v5"
)

const (
	baseSteps    = 100_000
	stepsPerByte = 50
)

// budget bounds the validator's work. It tries every branch of a recursive
// anyOf to the bottom, which takes exponential time, and it cannot be cancelled.
// So budget is an extension on every subschema, which panics when it is used up.
type budget struct {
	mu    sync.Mutex
	steps int
}

// reserve takes the budget for a value of the given size. A nil budget is unbounded.
func (b *budget) reserve(size int) (release func()) {
	if b == nil {
		return func() {}
	}
	b.mu.Lock()
	b.steps = baseSteps + stepsPerByte*size
	return b.mu.Unlock
}

func (b *budget) spent() bool { return b != nil && b.steps < 0 }

func (b *budget) Compile(jsonschema.CompilerContext, map[string]any) (jsonschema.ExtSchema, error) {
	return b, nil
}

func (b *budget) Validate(jsonschema.ValidationContext, any) error {
	if b.steps--; b.spent() {
		panic("its choices nest too deeply for this answer; use if/then in place of a recursive anyOf or oneOf")
	}
	return nil
}
