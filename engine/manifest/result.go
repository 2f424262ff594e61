// Package manifest is the stored form of a run: the journal that records it as
// it goes, and the manifest that is built from the journal.
package manifest

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"github.com/agentbatch/agentbatch/providers"
)

// Format is the version of the journal and the manifest.
const Format = 1

// Status is how a trial ended.
type Status string

const (
	// Passed is an answer that fits the schema, if there is one.
	Passed Status = "passed"
	// Failed is the agent's own fault, and counts against its pass rate.
	Failed Status = "failed"
	// Errored is a trial that measured nothing. It is left out of the pass rate.
	Errored Status = "error"
	// Skipped is a trial that was not run, or that we cut short.
	Skipped Status = "skipped"
)

// Reason says why a trial did not pass.
type Reason struct {
	Kind    providers.ErrorKind `json:"kind"`
	Message string              `json:"message"`
}

// Status returns the status of a trial that has this reason, or none.
func (r *Reason) Status() Status {
	switch {
	case r == nil:
		return Passed
	case r.Kind == providers.KindCancelled, r.Kind == providers.KindBudget, r.Kind == providers.KindProviderDown:
		return Skipped
	case r.Kind.AgentsFault():
		return Failed
	default:
		return Errored
	}
}

// Result is one trial. A nil field is not known.
type Result struct {
	ID       string `json:"id"`
	Job      string `json:"job"`
	Case     string `json:"case"`
	Provider string `json:"provider"`
	Repeat   int    `json:"repeat"`
	Outcome

	Vars   json.RawMessage `json:"vars"`
	Prompt string          `json:"prompt"`
	Text   *string         `json:"text"`
	// JSON is the value found in the answer, valid or not, when the job has a schema.
	JSON       json.RawMessage      `json:"json"`
	SchemaMode providers.SchemaMode `json:"schema_mode,omitempty"`

	RequestedModel *string                     `json:"requested_model"`
	Model          *string                     `json:"model"`
	SessionID      *string                     `json:"session_id"`
	UsageByModel   map[string]*providers.Usage `json:"usage_by_model"`
	Repairs        int                         `json:"repairs"`
	// ToolCalls has every call. SubagentCalls and Denials repeat some of them.
	ToolCalls     []providers.ToolCall `json:"tool_calls"`
	SubagentCalls []providers.ToolCall `json:"subagent_calls"`
	Warnings      []string             `json:"warnings,omitempty"`
	// ResetsAt is when the last limit that it met was to lift.
	ResetsAt *time.Time `json:"resets_at"`
	Attempts []Attempt  `json:"attempts"`
}

// Follow puts the attempts of an earlier result, if there is one, before this one's, and adds what they spent.
func (r *Result) Follow(earlier *Result) {
	if earlier == nil || len(earlier.Attempts) == 0 {
		return
	}
	attempts := slices.Clone(earlier.Attempts)
	if last := &attempts[len(attempts)-1]; last.Reason == nil {
		last.Reason = earlier.Reason
	}
	r.Attempts, r.ResetsAt = append(attempts, r.Attempts...), cmp.Or(r.ResetsAt, earlier.ResetsAt)
	r.Usage, r.CostUSD, r.DurationMS = r.Usage.Plus(earlier.Usage), providers.Sum(r.CostUSD, earlier.CostUSD), cmp.Or(r.DurationMS, earlier.DurationMS)
	spent := providers.Result{UsageByModel: r.UsageByModel}
	for model, usage := range earlier.UsageByModel {
		spent.Spend(model, usage)
	}
	r.UsageByModel = spent.UsageByModel
}

// Outcome is the part of a result that summaries are made of.
type Outcome struct {
	Status     Status               `json:"status"`
	Reason     *Reason              `json:"reason"`
	Usage      *providers.Usage     `json:"usage"`
	CostUSD    *float64             `json:"cost_usd"`
	DurationMS *int64               `json:"duration_ms"`
	Denials    []providers.ToolCall `json:"denials"`
}

// Attempt is one try at a trial.
type Attempt struct {
	StartedAt time.Time `json:"started_at"`
	// Reason is set on an attempt that was not the last word. The result's usage and cost are the sums of its attempts'.
	Reason  *Reason          `json:"reason,omitempty"`
	Usage   *providers.Usage `json:"usage,omitempty"`
	CostUSD *float64         `json:"cost_usd,omitempty"`
	// ExitCode is nil if no process ran, or a signal ended it.
	ExitCode   *int   `json:"exit_code"`
	StderrTail string `json:"stderr_tail"`
	// Transcript is a file of events in the run's store. There is none where the prompt and the answer are all that happened.
	Transcript Digest `json:"transcript,omitempty"`
}

// Run describes a run, and holds what is needed to repeat it.
type Run struct {
	ID          string `json:"id"`
	Suite       string `json:"suite"`
	Description string `json:"description,omitempty"`
	// Complete says that no trial was skipped, and errors are within every gate.
	Complete  bool       `json:"complete"`
	StartedAt time.Time  `json:"started_at"`
	EndedAt   *time.Time `json:"ended_at"`
	// Invocations is 1, and 1 more for each resume.
	Invocations int `json:"invocations"`

	Version     string  `json:"version"`
	File        string  `json:"file"`
	GitCommit   *string `json:"git_commit"`
	Concurrency int     `json:"concurrency"`
	// Providers are the programs that ran, by provider label.
	Providers map[string]Program `json:"providers"`
	// Inputs are the SHA-256 digests of the files read, by path from the job file.
	Inputs map[string]string `json:"inputs"`
}

// Program is the CLI behind a provider label.
type Program struct {
	Use        string  `json:"use"`
	Executable *string `json:"executable"`
	Version    *string `json:"version"`
	Billing    *string `json:"billing"`
	// EarlierVersions gave some of the results of a run that was resumed.
	EarlierVersions []string `json:"earlier_versions,omitempty"`
}

// Plan is what a run sets out to do.
type Plan struct {
	Format int   `json:"format"`
	Run    Run   `json:"run"`
	Arms   []Arm `json:"arms"`
	// Ordinals is one more than the highest ordinal.
	Ordinals int `json:"ordinals"`
	// Scopes are what the invocations so far have asked for, in the terms of package suite.
	Scopes json.RawMessage `json:"scopes"`
	// Owner marks the processes of this invocation.
	Owner uint64 `json:"owner"`
}

// Arm is one job on one provider.
type Arm struct {
	Job      string           `json:"job"`
	Provider string           `json:"provider"`
	Trials   int              `json:"trials"`
	Policy   providers.Policy `json:"policy"`
	// Graded says that an answer can be wrong.
	Graded bool `json:"graded"`
	Gate   Gate `json:"gate"`
}

// Gate is what a successful run needs of one arm.
type Gate struct {
	PassRate  float64 `json:"pass_rate"`
	MaxErrors int     `json:"max_errors"`
}

// Known returns text as a field, which is nil for text that is empty.
func Known(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}
