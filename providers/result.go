package providers

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"
)

const (
	maxWarning  = 1000
	maxWarnings = 20
)

// Result is what one call produced and cost.
type Result struct {
	// Text is the final answer. Under a native schema it is mapped back to the schema as written.
	Text string
	// Answered tells an empty answer from none.
	Answered bool
	// JSON is the value found in the answer, valid or not, when the request has a schema.
	JSON    json.RawMessage
	Repairs int
	// SchemaMode is how the request's schema was sent, if it had one.
	SchemaMode SchemaMode

	Elapsed   time.Duration
	SessionID string
	// Model is the model that answered, which may not be the one asked for.
	Model string
	// Usage and CostUSD cover this call alone, even in a continued session. They are nil when the CLI does not report them.
	Usage        *Usage
	UsageByModel map[string]*Usage
	CostUSD      *float64
	ToolCalls    []ToolCall
	// Warnings are troubles that the agent got past, and changes that the CLI forced on a prompt.
	Warnings []string
	Exit     Exit
	// ReachedOut says that the call may have changed something outside a disposable directory, so that to repeat it is not safe.
	ReachedOut bool

	heard bool
}

// Spend counts tokens against a model, which may be unknown.
func (r *Result) Spend(model string, usage *Usage) {
	r.Usage = r.Usage.Plus(usage)
	if model == "" || usage == nil {
		return
	}
	if r.UsageByModel == nil {
		r.UsageByModel = map[string]*Usage{}
	}
	r.UsageByModel[model] = r.UsageByModel[model].Plus(usage)
}

// Warn adds a warning, unless it is there already or there are plenty.
func (r *Result) Warn(warning string) {
	if len(warning) > maxWarning { // cut at a space, so that no part of a secret is left to escape masking
		warning = warning[:strings.LastIndexByte(warning[:maxWarning], ' ')+1] + "…"
	}
	if len(r.Warnings) < maxWarnings && !slices.Contains(r.Warnings, warning) {
		r.Warnings = append(r.Warnings, warning)
	}
}

// add takes in what a turn spent. The answer before it no longer stands.
func (r *Result) add(turn Result) {
	r.Text, r.Answered, r.JSON = "", false, nil
	r.SessionID, r.Model = cmp.Or(turn.SessionID, r.SessionID), cmp.Or(turn.Model, r.Model)
	r.CostUSD = Sum(r.CostUSD, turn.CostUSD)
	if turn.UsageByModel == nil {
		r.Spend(turn.Model, turn.Usage)
	}
	for model, usage := range turn.UsageByModel {
		r.Spend(model, usage)
	}
	for _, warning := range turn.Warnings {
		r.Warn(warning)
	}
}

// Usage counts tokens the same way for every CLI: Input, CacheRead and
// CacheWrite do not overlap, and Output includes Reasoning. Nil means unknown.
type Usage struct {
	Input      *int64 `json:"input"`
	Output     *int64 `json:"output"`
	CacheRead  *int64 `json:"cache_read"`
	CacheWrite *int64 `json:"cache_write"`
	Reasoning  *int64 `json:"reasoning"`
}

// Plus returns the sum of two usages, either of which may be nil.
func (u *Usage) Plus(other *Usage) *Usage {
	if u == nil {
		return other
	}
	if other == nil {
		return u
	}
	return &Usage{
		Input:      Sum(u.Input, other.Input),
		Output:     Sum(u.Output, other.Output),
		CacheRead:  Sum(u.CacheRead, other.CacheRead),
		CacheWrite: Sum(u.CacheWrite, other.CacheWrite),
		Reasoning:  Sum(u.Reasoning, other.Reasoning),
	}
}

// Total returns all the tokens that are known.
func (u *Usage) Total() int64 {
	return *Sum(Sum(new(int64), Sum(u.Input, u.Output)), Sum(u.CacheRead, u.CacheWrite))
}

// Sum adds two amounts, and is unknown only if both are.
func Sum[N int64 | float64](a, b *N) *N {
	if a == nil {
		return b
	}
	if b == nil {
		return a
	}
	return new(*a + *b)
}
