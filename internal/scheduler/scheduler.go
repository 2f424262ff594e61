// Package scheduler decides which trial starts next. It is a state machine
// over trial ordinals, with no goroutines, clock, I/O or maps: the same events
// always give the same actions, and its state is plain data.
package scheduler

import "slices"

// Scheduler admits trials under the run's and the providers' limits.
type Scheduler struct {
	Pools  []Pool
	Queues []Queue
	// Turn is the queue that is asked first for the next slot.
	Turn int
}

// Pool bounds the trials in flight of the queues that share it.
type Pool struct {
	// Limit is the bound, or 0 for none.
	Limit int
	// Cold holds the bound at 1 until a trial has heard from its model.
	Cold    bool
	Running int
}

// Queue holds the lanes that draw on the same pools, so that a full pool is
// passed over in one step however many jobs wait for it.
type Queue struct {
	Pools []int
	// Lanes take turns, so that a half-finished run is balanced.
	Lanes []Lane
}

// Lane is the trials of one job on one provider. It starts every case once before it repeats any.
type Lane struct {
	// First is the ordinal of its first trial, and Stride the distance from one case to the next.
	First, Stride  int
	Cases, Repeats int
	Started        int
}

// Event is something that happened.
type Event struct {
	Kind  EventKind
	Trial Trial
}

// EventKind tells events apart.
type EventKind int

const (
	// Began starts the run.
	Began EventKind = iota
	// Heard says that a trial's model has begun to answer.
	Heard
	// Finished says that a trial's result is recorded.
	Finished
)

// Trial is a trial that has been admitted.
type Trial struct {
	Ordinal int
	Queue   int
}

// Step takes in an event and returns the trials to start.
func (s *Scheduler) Step(event Event) []Trial {
	if event.Kind != Began {
		for _, i := range s.Queues[event.Trial.Queue].Pools {
			s.Pools[i].Cold = false
			if event.Kind == Finished {
				s.Pools[i].Running--
			}
		}
	}

	var start []Trial
	for passed := 0; passed < len(s.Queues); passed++ {
		turn := (s.Turn + passed) % len(s.Queues)
		queue := &s.Queues[turn]
		if len(queue.Lanes) == 0 || slices.ContainsFunc(queue.Pools, s.isFull) {
			continue
		}
		for _, i := range queue.Pools {
			s.Pools[i].Running++
		}
		start = append(start, Trial{queue.take(), turn})
		s.Turn, passed = turn+1, -1
	}
	return start
}

func (s *Scheduler) isFull(i int) bool {
	pool := s.Pools[i]
	return pool.Cold && pool.Running > 0 || pool.Limit > 0 && pool.Running >= pool.Limit
}

// Abandon gives up the trials that have not started, and yields their ordinals.
func (s *Scheduler) Abandon(yield func(ordinal int) bool) {
	for i := range s.Queues {
		for queue := &s.Queues[i]; len(queue.Lanes) > 0; {
			if !yield(queue.take()) {
				return
			}
		}
	}
}

func (q *Queue) take() (ordinal int) {
	lane := q.Lanes[0]
	ordinal = lane.First + lane.Started%lane.Cases*lane.Stride + lane.Started/lane.Cases
	lane.Started++
	q.Lanes = q.Lanes[1:]
	if lane.Started < lane.Cases*lane.Repeats {
		q.Lanes = append(q.Lanes, lane)
	}
	return ordinal
}
