// Package manifest is the stored form of a run: the journal that records it as
// it goes, and the manifest that is built from the journal.
package manifest

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/agentbatch/agentbatch/internal/stats"
	"github.com/agentbatch/agentbatch/providers"
)

// Format is the version of the journal and the manifest.
const Format = 1

// Status is how a trial ended.
type Status string

const (
	// Passed is an answer that fits the schema and passes the checks, if there are any.
	Passed Status = "passed"
	// Failed is the agent's own fault, and counts against its pass rate.
	Failed Status = "failed"
	// Errored is a trial that measured nothing. It is left out of the pass rate.
	Errored Status = "error"
	// Skipped is a trial that was not run, or that we cut short.
	Skipped Status = "skipped"
)

// AddTo counts a trial in its case's tally, if it passed or failed.
func (s Status) AddTo(tally stats.Tally) stats.Tally {
	if s == Passed {
		tally.Passed++
	}
	if s == Passed || s == Failed {
		tally.Trials++
	}
	return tally
}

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

// NotYetJudged is the message of a check whose judge is still to be asked.
const NotYetJudged = "the judge has not been asked yet"

// NotRestored is in the message of a check that needs a directory which cannot be had again.
const NotRestored = "the agent's directory cannot be restored"

// waits reports whether a run that goes on comes back to a trial with this reason.
func (r *Reason) waits() bool {
	return r != nil && (r.Kind == providers.KindRateLimit || r.Kind == providers.KindUsageLimit || r.Kind == providers.KindCheckError && strings.HasSuffix(r.Message, NotYetJudged))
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
	Checks     []Check              `json:"checks"`
	// Masked says that a secret was taken out of the answer or the patch after it was graded.
	Masked bool `json:"masked,omitempty"`

	// Source is what a private directory began as: a commit, or the digest of a directory.
	Source string `json:"source,omitempty"`
	// Changed are the files that the agent changed in it, and Patch is how, in the run's store.
	Changed []string `json:"changed"`
	Patch   Digest   `json:"patch,omitempty"`
	// Unpatched are the changes that a patch cannot hold: files that git ignores, and empty directories.
	Unpatched []string `json:"unpatched,omitempty"`
	// Workspace is where the directory was kept, relative to the run's.
	Workspace string `json:"workspace,omitempty"`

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
	// JudgeCostUSD is not part of CostUSD.
	JudgeCostUSD *float64 `json:"judge_cost_usd,omitempty"`
}

// Check is the verdict of one check. It is skipped if it is a judge who has not been asked.
type Check struct {
	Name    string `json:"name"`
	Kind    string `json:"kind"`
	Status  Status `json:"status"`
	Message string `json:"message,omitempty"`
	// Digest covers the check and its files.
	Digest string `json:"digest"`
	// Model and Usage are a judge's.
	Model string           `json:"model,omitempty"`
	Usage *providers.Usage `json:"usage,omitempty"`
}

// HasAnswer reports whether there is an answer to grade.
func (r *Result) HasAnswer() bool {
	return r.Text != nil && (r.Reason == nil || isAboutTheAnswer(r.Reason.Kind))
}

func isAboutTheAnswer(kind providers.ErrorKind) bool {
	return kind == providers.KindSchema || kind == providers.KindCheck || kind == providers.KindCheckError
}

// Attempt is one try at a trial.
type Attempt struct {
	StartedAt time.Time `json:"started_at"`
	// Worker names the one that made it, in a run on many machines.
	Worker string `json:"worker,omitempty"`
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

// Step is a line of a transcript.
type Step struct {
	providers.Event
	// AtMS counts from the start of the attempt.
	AtMS int64 `json:"at_ms"`
}

// Known returns text as a field, which is nil for text that is empty.
func Known(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}
