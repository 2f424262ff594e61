package scheduler

import (
	"slices"
	"time"

	"github.com/agentbatch/agentbatch/providers"
)

// Pool bounds the trials of the queues that share it.
type Pool struct {
	// Name is set where it belongs to a place. Closed admits none.
	Name   string
	Closed bool
	// Limit is the most in flight, or 0 for no bound. Gap is the least time between two starts.
	Limit int
	Gap   time.Duration
	// Races marks the pool of a CLI whose processes race for a login or a database.
	Races bool
	// Cold holds the limit at 1 until a trial has heard from its model.
	Cold    bool
	Running int
	NextAt  time.Time
}

func (p Pool) admits(now time.Time) bool {
	return !p.Closed && (!p.Cold || p.Running == 0) && (p.Limit == 0 || p.Running < p.Limit) && !now.Before(p.NextAt)
}

func (p *Pool) start(now time.Time) (alone bool) {
	if p.Running++; p.Gap > 0 {
		p.NextAt = now.Add(p.Gap)
	}
	return p.Cold
}

// Queue holds the trials of one provider that draw on the same pools, so that a
// full pool is passed over in one step however many jobs wait for it.
type Queue struct {
	Pools  []int
	Demand Demand
	// Routes take turns. Turn is the one that is asked first.
	Routes []Route
	Turn   int
	// Waiting are the trials that are to be tried again. They go first.
	Waiting []Trial
	// Lanes take turns, so that a half-finished run is balanced.
	Lanes []Lane

	Streak Streak
	Down   bool
	// UnservedSince is when it was first seen with no open route.
	UnservedSince time.Time
}

// Lane is the trials of one arm. It starts every case once before it repeats any.
type Lane struct {
	Arm int
	// First is the ordinal of its first trial, and Stride the distance from one case to the next.
	First, Stride  int
	Cases, Repeats int
	Passed         int
	// Regrade marks a lane whose trials may be settled for every other lane, as those that have their answers are.
	Regrade bool
}

// next moves on to the first trial that is not settled.
func (l *Lane) next(settled Set) (ordinal int, found bool) {
	for ; l.Passed < l.Cases*l.Repeats; l.Passed++ {
		if ordinal = l.First + l.Passed%l.Cases*l.Stride + l.Passed/l.Cases; l.Regrade || !settled.Has(ordinal) {
			return ordinal, true
		}
	}
	return 0, false
}

func (q *Queue) take(now time.Time, settled Set) (Trial, bool) {
	if i := slices.IndexFunc(q.Waiting, func(t Trial) bool { return !now.Before(t.NotBefore) }); i >= 0 {
		trial := q.Waiting[i]
		q.Waiting = slices.Delete(q.Waiting, i, i+1)
		return trial, true
	}
	// In an outage, every trial would otherwise be tried once before any used up its retries.
	for len(q.Lanes) > 0 && len(q.Waiting) < maxWaiting {
		lane := q.Lanes[0]
		q.Lanes = q.Lanes[1:]
		if ordinal, found := lane.next(settled); found {
			lane.Passed++
			q.Lanes = append(q.Lanes, lane)
			return Trial{Ordinal: ordinal, Arm: lane.Arm}, true
		}
	}
	return Trial{}, false
}

const maxWaiting = 2 * longestStreak

func (q *Queue) hasWork(settled Set) bool {
	for i := range q.Lanes {
		if _, found := q.Lanes[i].next(settled); found {
			return true
		}
	}
	return len(q.Waiting) > 0
}

// Abandoned is a lane that was given up.
type Abandoned struct {
	Lane   Lane
	Reason Reason
}

// Skipped yields the trials that were given up, and why.
func (s *Scheduler) Skipped(yield func(ordinal int, reason Reason) bool) {
	for _, a := range s.Abandoned {
		for ordinal, found := a.Lane.next(s.Settled); found; ordinal, found = a.Lane.next(s.Settled) {
			if a.Lane.Passed++; !yield(ordinal, a.Reason) {
				return
			}
		}
	}
}

// abandon gives up a queue's trials of the arms that match, and reports whether there were any.
// One that waits keeps its last result, unless it has only been held up by a limit and the run is ending.
func (s *Scheduler) abandon(q *Queue, reason Reason, matches func(arm int) bool) (some bool) {
	q.Lanes = slices.DeleteFunc(q.Lanes, func(lane Lane) bool {
		if _, found := lane.next(s.Settled); found && matches(lane.Arm) {
			s.Abandoned, some = append(s.Abandoned, Abandoned{lane, reason}), true
		}
		return matches(lane.Arm)
	})
	q.Waiting = slices.DeleteFunc(q.Waiting, func(trial Trial) bool {
		if matches(trial.Arm) {
			s.giveUp(trial, reason)
		}
		return matches(trial.Arm)
	})
	return some
}

func (s *Scheduler) giveUp(trial Trial, reason Reason) {
	if !trial.Unbegun && (trial.LimitedSince.IsZero() || s.Arms[trial.Arm].Grades || reason.Kind == providers.KindProviderDown) {
		s.act(Close, trial, Reason{})
	} else {
		s.skip(trial, reason)
	}
}

func (s *Scheduler) skip(trial Trial, reason Reason) {
	s.Abandoned = append(s.Abandoned, Abandoned{Lane{Arm: trial.Arm, First: trial.Ordinal, Cases: 1, Repeats: 1, Regrade: true}, reason})
}

func everyArm(int) bool { return true }

func (s *Scheduler) stop(reason Reason) {
	if s.Stopped != nil {
		return
	}
	s.Stopped = &reason
	some := false
	for i := range s.Queues {
		some = s.abandon(&s.Queues[i], reason, everyArm) || some
	}
	if some {
		s.act(Halt, Trial{}, reason)
	}
}

// Set holds ordinals, a bit each.
type Set []uint64

// Has reports whether the set holds an ordinal.
func (s Set) Has(ordinal int) bool {
	return ordinal/64 < len(s) && s[ordinal/64]&(1<<(ordinal%64)) != 0
}

// Add puts an ordinal in the set.
func (s *Set) Add(ordinal int) {
	for len(*s) <= ordinal/64 {
		*s = append(*s, 0)
	}
	(*s)[ordinal/64] |= 1 << (ordinal % 64)
}
