package engine

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/engine/suite"
	"github.com/agentbatch/agentbatch/internal/scheduler"
)

// named gives each distinct name a place in a list.
type named[T any] struct {
	list   *[]T
	places map[string]int
}

func placesIn[T any](list *[]T) named[T] { return named[T]{list, map[string]int{}} }

func (n named[T]) place(name string, initial T) int {
	if _, known := n.places[name]; !known {
		n.places[name], *n.list = len(*n.list), append(*n.list, initial)
	}
	return n.places[name]
}

// newSchedule states a suite's limits in the scheduler's terms. Its arms are the suite's, its judges, and then for each
// of the suite's one that grades stored answers. It has no routes yet. apart is for workers, which accept each arm or not, and space their own starts.
func newSchedule(s *suite.Suite, pauses map[string]manifest.Pause, now time.Time, apart bool) *scheduler.Scheduler {
	schedule := &scheduler.Scheduler{Random: uint64(now.UnixNano()), Budget: scheduler.Budget{USD: s.Budget.USD, Tokens: s.Budget.Tokens}}
	if s.Budget.Time > 0 {
		schedule.Budget.Deadline = now.Add(s.Budget.Time)
	}
	pools, queues := placesIn(&schedule.Pools), placesIn(&schedule.Queues)
	whole := pools.place("run", scheduler.Pool{Limit: s.Concurrency})
	own := func(arm int) int {
		if apart {
			return arm
		}
		return 0
	}

	for i, arm := range append(s.Arms(), s.Judges...) {
		drawsOn := []int{whole}
		for _, limit := range arm.Limits {
			drawsOn = append(drawsOn, pools.place("entry "+limit.Entry, scheduler.Pool{Limit: limit.Concurrency, Gap: limit.Gap}))
		}
		if session := arm.SharedSession(); session != "" { // two at once would each miss the other's turn
			drawsOn = append(drawsOn, pools.place("session "+session, scheduler.Pool{Limit: 1}))
		}
		demand := scheduler.Demand{Arm: own(i), Account: arm.Account, Fresh: !arm.Request.SharedProcess && !apart}
		if arm.Provider.Capabilities().StartsAlone {
			demand.CLI = fmt.Sprint(arm.Agent.Use, " ", digestOf(fmt.Sprint(arm.Agent.Command))) // which may hold what is for no scheduler to keep
		}
		holdPauses(schedule, pauses, arm, now)

		// By label too, so that the providers of a comparison advance together.
		place := queues.place(fmt.Sprint(arm.Label, drawsOn, demand, arm.Agent.Key(), arm.Len() == 0), scheduler.Queue{Pools: drawsOn, Demand: demand})
		queue, first, judges := &schedule.Queues[place], arm.Ordinal(0, 0), arm.Len() == 0
		if !judges {
			queue.Lanes = append(queue.Lanes, scheduler.Lane{Arm: i, First: first, Stride: arm.Ordinal(1, 0) - first, Cases: arm.Job.Cases(), Repeats: arm.Repeat})
		}
		schedule.Arms = append(schedule.Arms, scheduler.Arm{Retries: arm.Retries, MaxWait: arm.MaxWait, MaxErrors: arm.Gate.MaxErrors, Queue: place, Grades: judges})
	}
	for i := range s.Arms() {
		place := queues.place(fmt.Sprint(own(i)), scheduler.Queue{Pools: []int{whole}, Demand: scheduler.Demand{Arm: own(i)}})
		schedule.Arms = append(schedule.Arms, scheduler.Arm{MaxErrors: math.MaxInt32 / 8, Queue: place, Grades: true})
	}
	return schedule
}

// holdPauses goes on with those of the arm's account, under any login. Where one would outlast max_wait, one attempt shows whether it still holds.
func holdPauses(schedule *scheduler.Scheduler, pauses map[string]manifest.Pause, arm *suite.Arm, now time.Time) {
	for _, name := range slices.Sorted(maps.Keys(pauses)) {
		if pause := pauses[name]; pause.Until.After(now) && strings.HasPrefix(name+"@", arm.Account+"@") {
			place := schedule.AccountOf(name)
			paused := &schedule.Accounts[place]
			if paused.Probing = true; pause.Until.Sub(pause.Since) <= arm.MaxWait {
				paused.PausedUntil, paused.LimitedSince, paused.Stated = pause.Until, pause.Since, true
			}
		}
	}
}

// scheduleRegrade has the stored answer of one of an arm's trials graded.
func (r *run) scheduleRegrade(arm, ordinal int) {
	arm += r.arms + r.judges
	queue := &r.schedule.Queues[r.schedule.Arms[arm].Queue]
	queue.Lanes = append(queue.Lanes, scheduler.Lane{Arm: arm, First: ordinal, Cases: 1, Repeats: 1, Regrade: true})
}
