package engine

import (
	"fmt"
	"math"
	"time"

	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/engine/suite"
	"github.com/agentbatch/agentbatch/internal/scheduler"
)

// startGap keeps a CLI's processes from starting so close together that they collide on its files.
const startGap = 150 * time.Millisecond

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

// newSchedule states a suite's limits in the scheduler's terms.
func newSchedule(s *suite.Suite, pauses map[string]manifest.Pause, now time.Time) *scheduler.Scheduler {
	schedule := &scheduler.Scheduler{Random: uint64(now.UnixNano()), Budget: scheduler.Budget{USD: s.Budget.USD, Tokens: s.Budget.Tokens}}
	if s.Budget.Time > 0 {
		schedule.Budget.Deadline = now.Add(s.Budget.Time)
	}
	pools, accounts, queues := placesIn(&schedule.Pools), placesIn(&schedule.Accounts), placesIn(&schedule.Queues)

	for i, arm := range append(s.Arms(), s.Judges...) {
		drawsOn := []int{pools.place("run", scheduler.Pool{Limit: s.Concurrency})}
		for _, limit := range arm.Limits {
			drawsOn = append(drawsOn, pools.place("entry "+limit.Entry, scheduler.Pool{Limit: limit.Concurrency, Gap: limit.Gap}))
		}
		if arm.Provider.Capabilities().StartsAlone {
			cli := fmt.Sprint("CLI ", arm.Agent.Use, arm.Agent.Command)
			drawsOn = append(drawsOn, pools.place(cli, scheduler.Pool{Races: true, Cold: true}))
			if !arm.Request.SharedProcess { // where a trial seldom starts one
				drawsOn = append(drawsOn, pools.place(cli+" starts", scheduler.Pool{Races: true, Gap: startGap}))
			}
		}
		if session := arm.SharedSession(); session != "" { // two at once would each miss the other's turn
			drawsOn = append(drawsOn, pools.place("session "+session, scheduler.Pool{Limit: 1}))
		}

		account := accounts.place(arm.Account, scheduler.Account{Name: arm.Account})
		// Where the pause would outlast max_wait, one attempt shows whether it still holds.
		if pause := pauses[arm.Account]; pause.Until.After(now) {
			paused := &schedule.Accounts[account]
			if paused.Probing = true; pause.Until.Sub(pause.Since) <= arm.MaxWait {
				paused.PausedUntil, paused.LimitedSince, paused.Stated = pause.Until, pause.Since, true
			}
		}

		// By label too, so that the providers of a comparison advance together.
		place := queues.place(fmt.Sprint(arm.Label, drawsOn, arm.Agent.Key(), arm.Len() == 0), scheduler.Queue{Pools: drawsOn, Account: account})
		queue, first, judges := &schedule.Queues[place], arm.Ordinal(0, 0), arm.Len() == 0
		if !judges {
			queue.Lanes = append(queue.Lanes, scheduler.Lane{Arm: i, First: first, Stride: arm.Ordinal(1, 0) - first, Cases: arm.Job.Cases(), Repeats: arm.Repeat})
		}
		schedule.Arms = append(schedule.Arms, scheduler.Arm{Retries: arm.Retries, MaxWait: arm.MaxWait, MaxErrors: arm.Gate.MaxErrors, Queue: place, Grades: judges})
	}

	// The last arm grades stored answers, and needs no provider.
	regrading := scheduler.Queue{Pools: []int{pools.place("run", scheduler.Pool{})}, Account: accounts.place("", scheduler.Account{})}
	schedule.Arms = append(schedule.Arms, scheduler.Arm{MaxErrors: math.MaxInt32 / 8, Queue: queues.place("", regrading), Grades: true})
	return schedule
}

// scheduleRegrade has a trial's stored answer graded.
func scheduleRegrade(schedule *scheduler.Scheduler, ordinal int) {
	arm := len(schedule.Arms) - 1
	queue := &schedule.Queues[schedule.Arms[arm].Queue]
	queue.Lanes = append(queue.Lanes, scheduler.Lane{Arm: arm, First: ordinal, Cases: 1, Repeats: 1, Regrade: true})
}
