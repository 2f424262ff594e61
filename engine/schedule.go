package engine

import (
	"fmt"

	"github.com/agentbatch/agentbatch/engine/suite"
	"github.com/agentbatch/agentbatch/internal/scheduler"
)

// newSchedule states a suite's limits in the scheduler's terms.
func newSchedule(s *suite.Suite) *scheduler.Scheduler {
	schedule := &scheduler.Scheduler{}
	pools, queues := map[string]int{}, map[string]int{}
	pool := func(name string, initial scheduler.Pool) int {
		if _, known := pools[name]; !known {
			pools[name], schedule.Pools = len(schedule.Pools), append(schedule.Pools, initial)
		}
		return pools[name]
	}

	for _, arm := range s.Arms() {
		drawsOn := []int{pool("run", scheduler.Pool{Limit: s.Concurrency})}
		for _, limit := range arm.Limits {
			drawsOn = append(drawsOn, pool("entry "+limit.Entry, scheduler.Pool{Limit: limit.Concurrency}))
		}
		if can := arm.Provider.Capabilities(); can.StartsAlone {
			drawsOn = append(drawsOn, pool("CLI "+can.Name, scheduler.Pool{Cold: true}))
		}
		if session := arm.SharedSession(); session != "" { // two at once would each miss the other's turn
			drawsOn = append(drawsOn, pool("session "+session, scheduler.Pool{Limit: 1}))
		}

		// By label too, so that the providers of a comparison advance together.
		key := fmt.Sprint(arm.Label, drawsOn)
		if _, known := queues[key]; !known {
			queues[key], schedule.Queues = len(schedule.Queues), append(schedule.Queues, scheduler.Queue{Pools: drawsOn})
		}
		queue := &schedule.Queues[queues[key]]
		first := arm.Ordinal(0, 0)
		queue.Lanes = append(queue.Lanes, scheduler.Lane{First: first, Stride: arm.Ordinal(1, 0) - first, Cases: arm.Job.Cases(), Repeats: arm.Repeat})
	}
	return schedule
}
