package scheduler

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/agentbatch/agentbatch/providers"
)

// newFleet has one queue, served in a place with room for two on each login given.
func newFleet(cases int, logins ...string) *world {
	w := newWorld(100, cases, Pool{})
	w.Queues[0].Routes, w.Queues[0].Demand = nil, Demand{Account: "cli", CLI: "cli"}
	for i, login := range logins {
		place := string(rune('a' + i))
		w.AddRoute(0, place, login)
		w.SetRoom(place, 2)
	}
	return w
}

func (w *world) startsByRoute() map[int]int {
	counts := map[int]int{}
	for _, start := range w.starts {
		counts[start.Route]++
	}
	return counts
}

func TestALimitPausesThePlacesOfOneAccount(t *testing.T) {
	w := newFleet(12, "shared", "shared", "own").run(t, func(w *world, trial Trial) (time.Duration, Outcome) {
		if trial.Route == 0 {
			return time.Second, Outcome{Reason: Reason{Kind: providers.KindUsageLimit}, ResetsAt: epoch.Add(time.Hour)}
		}
		return passInAMinute(w, trial)
	})
	want(t, "trials", w.tally(), "[passed:12]")
	want(t, "starts", w.startsByRoute(), "map[0:1 1:1 2:11]")
}

func TestADeadLoginInOnePlaceCostsNoTrial(t *testing.T) {
	w := newFleet(10, "dead", "alive").run(t, func(w *world, trial Trial) (time.Duration, Outcome) {
		if trial.Route == 0 {
			return time.Second, failing(providers.KindAuth)
		}
		return passInAMinute(w, trial)
	})
	want(t, "trials", w.tally(), "[passed:10]")
	want(t, "starts", w.startsByRoute(), "map[0:2 1:10]")
}

func TestAPlaceThatFailsEveryTrialIsRested(t *testing.T) {
	failsIn := func(routes int) *world {
		return newFleet(100, "", "").run(t, func(w *world, trial Trial) (time.Duration, Outcome) {
			if trial.Route < routes {
				return time.Second, failing(providers.KindSetup)
			}
			return passInAMinute(w, trial)
		})
	}
	want(t, "one broken", failsIn(1).tally(), "[passed:88 setup:12]")
	want(t, "both broken", failsIn(2).tally(), "[provider_down:88 setup:12]")
}

func TestTrialsWaitForAWorkerUntilMaxWait(t *testing.T) {
	w := newFleet(3, "")
	taken := w.Step(epoch, Event{Kind: Woke})[0].Trial
	w.SetRoom("a", 0)
	w.Step(epoch, Event{Kind: Returned, Trial: taken})
	want(t, "the first action", w.Step(epoch, Event{Kind: Surveyed})[0].Kind == Warn, "true")
	w.Step(epoch.Add(5*time.Hour), Event{Kind: Surveyed})
	want(t, "done before", w.Done(), "false")

	// A workflow passes its schedule on as JSON.
	text, _ := json.Marshal(w.Scheduler)
	served := &world{Scheduler: &Scheduler{}, closed: map[int]providers.ErrorKind{}, last: map[int]providers.ErrorKind{}}
	want(t, "error", json.Unmarshal(text, served.Scheduler), "<nil>")
	served.SetRoom("a", 1)
	want(t, "with a worker", served.run(t, passInAMinute).tally(), "[passed:3]")

	w.Step(epoch.Add(6*time.Hour), Event{Kind: Surveyed})
	want(t, "with none", w.run(t, passInAMinute).tally(), "[provider_down:3]")
}
