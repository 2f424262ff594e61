package scheduler

import (
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/agentbatch/agentbatch/providers"
)

const (
	// longestStreak is how often the same error may come in a row.
	longestStreak    = 10
	maxReprieves     = 5
	longestRetryWait = time.Minute
	longestGap       = 2 * time.Second
)

// Outcome is how an attempt ended.
type Outcome struct {
	// Reason has no kind for a pass.
	Reason
	ResetsAt time.Time
	// Changed says that it may have changed something outside its workspace.
	Changed bool
	// Collided says that it lost a race with another process before it reached its model.
	Collided bool
	// Known says that the trial had an error in an earlier invocation, and may be at fault itself.
	Known bool

	// Judge, unless nil, is the arm that the trial goes on to.
	Judge *int

	USD    float64
	Tokens int64
	// Unpriced says that it used a model, at a cost that is not known.
	Unpriced bool
}

// Streak counts the same error in a row.
type Streak struct {
	Error string
	Count int
	// Any counts errors in a row whatever their words.
	Any int
	// Arm is where it began, and Mixed says that it has spread to another.
	Arm   int
	Mixed bool
}

// particulars differ between two errors that are the same: times, ids and paths.
var particulars = regexp.MustCompile(`\S*[\d/]\S*`)

func (k *Streak) add(trial Trial, outcome Outcome) {
	if same := string(outcome.Kind) + particulars.ReplaceAllString(outcome.Message, ""); same != k.Error {
		*k = Streak{Error: same, Arm: trial.Arm, Any: k.Any}
	}
	k.Any++
	k.Count, k.Mixed = k.Count+1, k.Mixed || k.Arm != trial.Arm
}

func (s *Scheduler) heard(trial Trial) {
	if account := s.accountOf(trial); trial.Epoch == account.Epoch {
		account.Probing = false
	}
	if trial.Alone {
		s.RouteOf(trial).Suspect = false
		s.forRacing(trial, func(pool *Pool) { pool.Cold = false })
	}
}

func (s *Scheduler) forRacing(trial Trial, change func(*Pool)) {
	for pool := range s.poolsOf(trial) {
		if pool.Races {
			change(pool)
		}
	}
}

// release frees what a trial has held.
func (s *Scheduler) release(trial Trial) {
	account := s.accountOf(trial)
	s.Running--
	account.Running--
	for pool := range s.poolsOf(trial) {
		pool.Running--
	}
	if trial.Epoch == account.Epoch {
		account.Probed = false // if it was the probe, another may go
	}
}

func (s *Scheduler) returned(trial Trial) {
	s.release(trial)
	switch queue := &s.Queues[trial.Queue]; {
	case s.Stopped != nil:
		s.skip(trial, *s.Stopped)
	case queue.Down:
		s.skip(trial, Reason{providers.KindProviderDown, "its provider was given up before a worker took it"})
	default:
		trial.Unbegun = true
		queue.Waiting = append(queue.Waiting, trial)
	}
}

func (s *Scheduler) ended(now time.Time, trial Trial, outcome Outcome) {
	queue, account := &s.Queues[trial.Queue], s.accountOf(trial)
	s.release(trial)
	trial.Unbegun = false
	s.Budget.SpentUSD += outcome.USD
	s.Budget.SpentTokens += outcome.Tokens

	switch measured := outcome.Kind == "" || outcome.Kind.AgentsFault(); {
	case measured:
		s.heard(trial)
		account.answered(trial)
		s.clearPlace(trial)
		queue.Streak, s.Arms[trial.Arm].Streak = Streak{}, Streak{}
		s.passOn(trial, outcome.Judge)
	case outcome.Kind == providers.KindCancelled:
		s.act(Close, trial, Reason{})
	case !s.triesAgain(now, &trial, outcome):
		// A limit that is being waited out says nothing against the provider.
		if s.act(Close, trial, Reason{}); !outcome.Kind.IsLimit() || !now.Before(account.LimitedSince.Add(s.Arms[trial.Arm].MaxWait)) {
			s.count(now, trial, outcome)
		}
	case s.Stopped != nil:
		s.giveUp(trial, *s.Stopped)
		return
	default:
		queue.Waiting = append(queue.Waiting, trial)
		return
	}

	if s.FailFast && outcome.Kind != "" {
		s.stop(Reason{providers.KindCancelled, "the run was stopped by --fail-fast"})
	}
	if outcome.Unpriced && s.Budget.USD > 0 {
		s.shutDown(trial, `its cost is not known, so the budget cannot be kept; give its model a "price"`)
	}
}

// passOn hands a trial to a judge, or closes it.
func (s *Scheduler) passOn(trial Trial, judge *int) {
	if judge == nil || s.Stopped != nil || s.Queues[s.Arms[*judge].Queue].Down {
		s.act(Close, trial, Reason{})
		return
	}
	queue := &s.Queues[s.Arms[*judge].Queue]
	queue.Waiting = append(queue.Waiting, Trial{Ordinal: trial.Ordinal, Arm: *judge})
}

// triesAgain reports whether the trial gets another attempt, and notes what that uses up.
func (s *Scheduler) triesAgain(now time.Time, trial *Trial, outcome Outcome) bool {
	queue, route, free := &s.Queues[trial.Queue], s.RouteOf(*trial), false
	switch kind := outcome.Kind; {
	case queue.Down:
		return false
	case kind.IsLimit():
		if !s.limited(now, trial, outcome) {
			return false
		}
		free = true
	case kind == providers.KindAuth && route.Suspect && trial.Alone:
		cause := "its login was refused twice; log in to the CLI again, or check its key: " + outcome.Message
		if route.Down = true; !slices.ContainsFunc(queue.Routes, s.isOpen) {
			s.shutDown(*trial, cause)
			return false
		}
		s.act(Warn, *trial, Reason{kind, "account " + s.accountOf(*trial).Name + " gets no more trials, because " + cause})
		free = true
	case kind == providers.KindAuth: // it may only have lost the race to refresh a token
		s.forRacing(*trial, func(pool *Pool) { pool.Cold = true })
		route.Suspect, trial.Reprieves = true, trial.Reprieves+1
		free = trial.Reprieves <= maxReprieves
	case outcome.Collided:
		s.forRacing(*trial, func(pool *Pool) { pool.Gap = min(pool.Gap*3/2, longestGap) })
		trial.NotBefore, trial.Reprieves = now.Add(s.backoff(trial.Reprieves, longestRetryWait)), trial.Reprieves+1
		free = trial.Reprieves <= maxReprieves
	case kind == providers.KindInvalidRequest, kind == providers.KindSessionNotFound, kind == providers.KindCheckError:
		return false // it would only happen again
	default:
		trial.NotBefore, trial.LimitedSince = now.Add(s.backoff(trial.Retries, longestRetryWait)), time.Time{}
	}
	if free && !outcome.Changed {
		return true
	}
	trial.Retries++
	return trial.Retries <= s.Arms[trial.Arm].Retries
}

// count stops an arm, or a whole provider, that has the same error again and again.
func (s *Scheduler) count(now time.Time, trial Trial, outcome Outcome) {
	// Without the first, a few bad rows would stop every resume at the same place.
	if outcome.Known || s.blamesPlace(now, trial) {
		return
	}
	queue, arm := &s.Queues[trial.Queue], &s.Arms[trial.Arm]
	queue.Streak.add(trial, outcome)
	arm.Streak.add(trial, outcome)
	longest := max(longestStreak, arm.MaxErrors+1)
	cause := fmt.Sprintf("it had the same error %d times in a row: %s: %s", longest, outcome.Kind, outcome.Message)
	if arm.Streak.Any >= 5*longest {
		cause, arm.Streak.Count = fmt.Sprintf("it had %d errors in a row, the last: %s: %s", arm.Streak.Any, outcome.Kind, outcome.Message), longest
	}
	reason := Reason{providers.KindProviderDown, cause}
	if (queue.Streak.Mixed || arm.Grades) && queue.Streak.Count >= longest {
		s.shutDown(trial, cause)
	} else if arm.Streak.Count >= longest && s.abandon(queue, reason, func(other int) bool { return other == trial.Arm }) {
		s.act(Halt, trial, reason)
	}
}

func (s *Scheduler) shutDown(trial Trial, cause string) {
	if queue := &s.Queues[trial.Queue]; !queue.Down {
		reason := Reason{providers.KindProviderDown, cause}
		queue.Down = true
		s.abandon(queue, reason, everyArm)
		s.act(Halt, trial, reason)
	}
}
