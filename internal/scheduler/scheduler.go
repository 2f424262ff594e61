// Package scheduler decides which trial starts next, and what follows an attempt.
// It is a state machine over trial ordinals, with no goroutines, clock, I/O or
// maps: the same events always give the same actions, and its state is plain data.
package scheduler

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/agentbatch/agentbatch/providers"
)

// Scheduler admits trials under the run's and the providers' limits.
type Scheduler struct {
	Pools    []Pool
	Accounts []Account
	Queues   []Queue
	Arms     []Arm
	// Settled holds the ordinals that are not to be run.
	Settled  Set
	Budget   Budget
	FailFast bool

	// Turn is the queue that is asked first for the next slot.
	Turn    int
	Running int
	// Random is the state of the jitter. Any value will do.
	Random uint64
	// Stopped is why nothing more starts.
	Stopped   *Reason
	Abandoned []Abandoned

	actions []Action
}

// Budget ends a run. A zero field is no limit.
type Budget struct {
	USD      float64
	Tokens   int64
	Deadline time.Time

	SpentUSD    float64
	SpentTokens int64
}

// Arm is the rules of one job on one provider.
type Arm struct {
	Retries int
	MaxWait time.Duration
	// MaxErrors is how many errors its gate allows.
	MaxErrors int
	// Queue is where its trials wait. Grades says that they have their answers, and come to it for a verdict.
	Queue  int
	Grades bool
	Streak Streak
	// Erring are the routes on which its last trial had an error.
	Erring []int
}

// Trial is a trial that has been admitted, with what it has used up.
type Trial struct {
	Ordinal, Queue, Route, Arm int
	// Retries are the user's, and Reprieves the free ones after a race for a login or a database.
	Retries, Reprieves int
	// Limits counts those that it has met.
	Limits int
	// NotBefore holds a retry back. LimitedSince is when it first met a limit.
	NotBefore, LimitedSince time.Time
	// Epoch is its account's when it started. Alone says that nothing else of its CLI was running.
	Epoch int
	Alone bool
	// Unbegun says that it waits because no worker took it, and so may have no result.
	Unbegun bool
}

// Event is something that happened.
type Event struct {
	Kind    EventKind
	Trial   Trial
	Outcome Outcome
}

// EventKind tells events apart.
type EventKind int

const (
	// Woke starts the run, and comes again at each [Scheduler.Wake].
	Woke EventKind = iota
	// Heard says that a trial's model has begun to answer.
	Heard
	// Ended says that an attempt's result is recorded.
	Ended
	// Cancelled stops the run.
	Cancelled
	// Returned says that a trial that was admitted has not been begun, because no worker took it.
	Returned
	// Surveyed says that the places and their room are up to date.
	Surveyed
)

// Reason says why a trial has no answer.
type Reason struct {
	Kind    providers.ErrorKind
	Message string
}

// Action is something for the engine to do.
type Action struct {
	Kind  ActionKind
	Trial Trial
	// Reason is the cause of a pause, a halt or a warning.
	Reason Reason
}

// ActionKind tells actions apart.
type ActionKind int

const (
	// Start makes an attempt.
	Start ActionKind = iota
	// Close says that the trial's last result stands.
	Close
	// Pause says that the account of the trial's queue has been paused.
	Pause
	// Halt says that trials have been given up: the run's, or those of the trial's provider.
	Halt
	// Warn says something about the trial's provider.
	Warn
)

// Step takes in an event and returns what to do. The slice is valid until the next step.
func (s *Scheduler) Step(now time.Time, event Event) []Action {
	s.actions = s.actions[:0]
	switch event.Kind {
	case Heard:
		s.heard(event.Trial)
	case Ended:
		s.ended(now, event.Trial, event.Outcome)
	case Cancelled:
		s.stop(Reason{providers.KindCancelled, "the run was stopped"})
	case Returned:
		s.returned(event.Trial)
	case Surveyed:
		s.survey(now)
	case Woke:
	}
	if spent := s.Budget.spent(now); spent != "" {
		s.stop(Reason{providers.KindBudget, "the budget of " + spent + " is spent"})
	}
	s.admit(now)
	return s.actions
}

func (s *Scheduler) act(kind ActionKind, trial Trial, reason Reason) {
	s.actions = append(s.actions, Action{kind, trial, reason})
}

func (b Budget) spent(now time.Time) string {
	switch {
	case b.USD > 0 && b.SpentUSD >= b.USD*(1-1e-9): // ten times 0.1 is a little less than 1
		return fmt.Sprintf("$%g", b.USD)
	case b.Tokens > 0 && b.SpentTokens >= b.Tokens:
		return fmt.Sprint(b.Tokens, " tokens")
	case !b.Deadline.IsZero() && !now.Before(b.Deadline):
		return "time"
	default:
		return ""
	}
}

func (s *Scheduler) admit(now time.Time) {
	for passed := 0; passed < len(s.Queues); passed++ {
		turn := (s.Turn + passed) % len(s.Queues)
		queue := &s.Queues[turn]
		route, free := s.freeRoute(queue, now)
		if !free {
			continue
		}
		trial, ready := queue.take(now, s.Settled)
		if !ready {
			continue
		}
		trial.Queue, trial.Route, queue.Turn = turn, route, route+1
		trial.Epoch, trial.Alone = s.accountOf(trial).start(), false
		for pool := range s.poolsOf(trial) {
			trial.Alone = pool.start(now) || trial.Alone
		}
		s.Running++
		s.act(Start, trial, Reason{})
		s.Turn, passed = turn+1, -1
	}
}

// Listens reports whether other trials are held back until this one has heard from its model.
func (s *Scheduler) Listens(trial Trial) bool { return trial.Alone || s.accountOf(trial).Probing }

// Done reports whether there is nothing left to run or to wait for.
func (s *Scheduler) Done() bool {
	return s.Running == 0 && !slices.ContainsFunc(s.Queues, func(q Queue) bool { return q.hasWork(s.Settled) })
}

// Wake returns when time alone may let a trial start or end the run, or else the zero time.
func (s *Scheduler) Wake(now time.Time) (wake time.Time) {
	consider := func(at time.Time) {
		if at.After(now) && (wake.IsZero() || at.Before(wake)) {
			wake = at
		}
	}
	consider(s.Budget.Deadline)
	for _, pool := range s.Pools {
		consider(pool.NextAt)
	}
	for _, account := range s.Accounts {
		consider(account.PausedUntil)
	}
	for _, queue := range s.Queues {
		for _, route := range queue.Routes {
			consider(route.NotBefore)
		}
		for _, trial := range queue.Waiting {
			consider(trial.NotBefore)
		}
	}
	return wake
}

// jitter returns about d, so that those who failed together do not come back together.
func (s *Scheduler) jitter(d time.Duration) time.Duration {
	s.Random++
	return d*3/4 + time.Duration(rand.New(rand.NewPCG(s.Random, 0)).Int64N(int64(d/2)+1))
}

// backoff doubles from a second.
func (s *Scheduler) backoff(failures int, longest time.Duration) time.Duration {
	return s.jitter(min(time.Second<<min(failures, 20), longest))
}
