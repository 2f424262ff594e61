// Package fleet is what a run's submitter and its workers say to each other. All that is large, or the
// user's own, is in a store that they share, so that whoever schedules the work sees only digests.
package fleet

import (
	"context"
	"errors"
	"time"

	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/internal/scheduler"
)

// The limits of a run on workers.
const (
	MaxConcurrency = 1000
	MaxArms        = 2000
	// MaxMessage keeps the scheduler's record small.
	MaxMessage = 500
)

var (
	// ErrLeaving is the cause with which a submitter's context ends if the work is to go on without it. Any other stops the work.
	ErrLeaving = errors.New("the run goes on without this process")
	// ErrUnknown is the error for work that a fleet has never had, or has forgotten.
	ErrUnknown = errors.New("no such work is known")
)

// Fleet is the workers, as a submitter sees them.
type Fleet interface {
	// Store returns the one that they share, and its directory if it is one.
	Store() (store manifest.Store, dir string)
	// Flags are those that reach it, by name.
	Flags() map[string]string
	// Survey has each crew say which arms of an outline it serves.
	Survey(ctx context.Context, outline manifest.Digest) ([]Crew, error)
	Start(ctx context.Context, id string, work Work) error
	// Follow passes on the work's log from its first entry, and returns the work as it has ended.
	Follow(ctx context.Context, id string, take func([]Entry) error) (Work, error)
}

// Worker carries out steps. It is safe for concurrent use.
type Worker interface {
	Inspect(ctx context.Context, outline manifest.Digest) ([]Verdict, error)
	// Step calls heard when the model begins to answer.
	Step(ctx context.Context, step Step, heard func()) (Report, error)
}

// Offer is what a worker says of itself. Those of one crew serve the same providers, on the same accounts and terms.
type Offer struct {
	Name, Crew string
	Slots      int
}

// Crew is the workers that can stand in for each other.
type Crew struct {
	Name    string
	Workers []string
	Slots   int
	// Verdicts has one for each arm of the outline.
	Verdicts []Verdict
}

// Verdict says whether a crew serves an arm.
type Verdict struct {
	// Problem is why it does not.
	Problem string `json:",omitempty"`
	// Login is its name for the account, if it has one.
	Login   string `json:",omitempty"`
	Program manifest.Program
}

// Work is one invocation, as far as it has come.
type Work struct {
	Outline, Trials manifest.Digest
	Schedule        *scheduler.Scheduler
	// Crews names those that have been asked.
	Crews []string
	// Last holds the last result of each trial that may be taken further.
	Last map[int]manifest.Digest
}

// Enlist gives a crew the queues whose arms it serves.
func (w *Work) Enlist(crew Crew) {
	w.Crews = append(w.Crews, crew.Name)
	for i, queue := range w.Schedule.Queues {
		if verdict := crew.Verdicts[queue.Demand.Arm]; verdict.Problem == "" {
			w.Schedule.AddRoute(i, crew.Name, verdict.Login)
		}
	}
	w.Schedule.SetRoom(crew.Name, crew.Slots)
}

// Step is an attempt, a judge's verdict or the grading of a stored answer.
type Step struct {
	Outline, Trials manifest.Digest
	// Arm is the scheduler's.
	Ordinal, Arm int
	Last         manifest.Digest `json:",omitempty"`
	// Again says that a worker was lost in the middle of it.
	Again bool `json:",omitempty"`
}

// Report is how a step ended.
type Report struct {
	Outcome scheduler.Outcome
	// Result is missing if the step could not be taken. Kept is an archive of the directory, if that is to be kept.
	Result, Kept manifest.Digest `json:",omitempty"`
}

// EntryKind tells entries apart.
type EntryKind string

// Each of the first four is one line of the journal.
const (
	Started  EntryKind = "start"
	Recorded EntryKind = "result"
	// Unfinished is a step with no result of its own.
	Unfinished EntryKind = "unfinished"
	Paused     EntryKind = "pause"
	// Closed says that a trial's last result stands.
	Closed EntryKind = "close"
	Halted EntryKind = "halt"
	Warned EntryKind = "warn"
)

// Entry is something that the submitter is to record, or to say.
type Entry struct {
	Kind         EntryKind
	Ordinal, Arm int       `json:",omitempty"`
	At           time.Time `json:",omitzero"`
	// Result is the trial's last.
	Result, Kept manifest.Digest `json:",omitempty"`
	// Final stands for a Closed that would come next.
	Final  bool            `json:",omitempty"`
	Reason manifest.Reason `json:",omitzero"`
	Pause  *manifest.Pause `json:",omitempty"`
}

// PauseOf describes the pause that an action announces.
func PauseOf(schedule *scheduler.Scheduler, action scheduler.Action) manifest.Pause {
	account := schedule.Accounts[schedule.RouteOf(action.Trial).Account]
	return manifest.Pause{Account: account.Name, Since: account.LimitedSince.UTC(), Until: account.PausedUntil.UTC(), Reason: manifest.Reason(action.Reason)}
}
