package scheduler

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func ordinals(trials []Trial) (all []int) {
	for _, trial := range trials {
		all = append(all, trial.Ordinal)
	}
	return all
}

func want(t *testing.T, got []Trial, ordinalsWanted ...int) {
	t.Helper()
	if !slices.Equal(ordinals(got), ordinalsWanted) {
		t.Errorf("started %v, want %v", ordinals(got), ordinalsWanted)
	}
}

// twoProviders has 3 cases and 2 repeats: ordinals 0, 1, 4, 5, 8 and 9 are the first provider's.
func twoProviders(run int, first Pool) *Scheduler {
	return &Scheduler{
		Pools: []Pool{{Limit: run}, first},
		Queues: []Queue{
			{Pools: []int{0, 1}, Lanes: []Lane{{First: 0, Stride: 4, Cases: 3, Repeats: 2}}},
			{Pools: []int{0}, Lanes: []Lane{{First: 2, Stride: 4, Cases: 3, Repeats: 2}}},
		},
	}
}

func TestProvidersAdvanceTogetherAndRepeatsComeLast(t *testing.T) {
	want(t, twoProviders(100, Pool{}).Step(Event{Kind: Began}), 0, 2, 4, 6, 8, 10, 1, 3, 5, 7, 9, 11)
}

func TestAFullProviderHoldsNoSlotOfTheRun(t *testing.T) {
	want(t, twoProviders(4, Pool{Limit: 1}).Step(Event{Kind: Began}), 0, 2, 6, 10)
}

func TestTheFirstTrialStartsAloneUntilItsModelAnswers(t *testing.T) {
	s := twoProviders(100, Pool{Cold: true})
	started := s.Step(Event{Kind: Began})
	want(t, started, 0, 2, 6, 10, 3, 7, 11)
	want(t, s.Step(Event{Kind: Finished, Trial: started[1]}))
	want(t, s.Step(Event{Kind: Heard, Trial: started[0]}), 4, 8, 1, 5, 9)
}

func TestEveryTrialStartsOnceWithinTheLimits(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		runLimit, firstLimit, stopAfter := 1+random.IntN(5), 1+random.IntN(3), random.IntN(20)
		s := twoProviders(runLimit, Pool{Limit: firstLimit})
		running := s.Step(Event{Kind: Began})
		seen := ordinals(running)
		for ; len(running) > 0 && stopAfter > 0; stopAfter-- {
			ofFirst := slices.DeleteFunc(slices.Clone(running), func(trial Trial) bool { return trial.Queue != 0 })
			if len(running) > runLimit || len(ofFirst) > firstLimit {
				t.Fatalf("seed %d: %v are running", seed, running)
			}
			i := random.IntN(len(running))
			started := s.Step(Event{Kind: Finished, Trial: running[i]})
			running, seen = append(slices.Delete(running, i, i+1), started...), append(seen, ordinals(started)...)
		}
		seen = slices.AppendSeq(seen, s.Abandon)
		if slices.Sort(seen); !slices.Equal(seen, []int{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}) {
			t.Fatalf("seed %d: saw %v", seed, seen)
		}
	}
}
