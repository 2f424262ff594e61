package scheduler

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/agentbatch/agentbatch/providers"
)

// limitedUntil refuses the first queue until then, and says so if stated.
func limitedUntil(reset time.Duration, stated bool) func(*world, Trial) (time.Duration, Outcome) {
	return func(w *world, trial Trial) (time.Duration, Outcome) {
		if trial.Queue != 0 || w.now >= reset {
			return time.Minute, Outcome{}
		}
		outcome := failing(providers.KindUsageLimit)
		if stated {
			outcome.ResetsAt = epoch.Add(reset)
		}
		return 0, outcome
	}
}

func TestAPausedAccountLeavesItsSlotsToTheOthersAndResumesWithOneTrial(t *testing.T) {
	w := newWorld(4, 8, Pool{}, Pool{}).run(t, limitedUntil(time.Hour, true))
	want(t, "trials", w.tally(), "[passed:16]")
	want(t, "the other's second round", w.startedAt(time.Minute), "[9 11 13 15]")
	want(t, "at the reset", w.startedAt(time.Hour), "[0]")
	want(t, "after its answer", len(w.startedAt(time.Hour+time.Minute)), "4")
}

func TestWithNoStatedResetItBacksOff(t *testing.T) {
	w := newWorld(1, 2, Pool{}).run(t, limitedUntil(time.Hour, false))
	want(t, "trials", w.tally(), "[passed:2]")
	if len(w.starts) > 25 || w.now > 82*time.Minute {
		t.Errorf("it took %d attempts and %v", len(w.starts), w.now)
	}
}

func TestMaxWait(t *testing.T) {
	w := newWorld(1, 50, Pool{}).run(t, limitedUntil(7*time.Hour, true))
	want(t, "past a stated reset", fmt.Sprint(w.tally(), " ", w.now, " ", len(w.halts)), "[provider_down:49 usage_limit:1] 0s 1")
	w = newWorld(1, 50, Pool{}).run(t, limitedUntil(7*time.Hour, false))
	want(t, "with none", fmt.Sprint(len(w.closed), " ", w.now, " ", len(w.halts)), "50 6h0m0s 1")
}

func TestATrialThatMayHaveChangedSomethingNeedsRetries(t *testing.T) {
	for retries, tally := range []string{"[usage_limit:1]", "[passed:1]"} {
		w := newWorld(1, 1, Pool{})
		w.Arms[0].Retries = retries
		want(t, "trial", w.run(t, func(w *world, trial Trial) (time.Duration, Outcome) {
			took, outcome := limitedUntil(time.Hour, true)(w, trial)
			outcome.Changed = true
			return took, outcome
		}).tally(), tally)
	}
}

func TestConcurrencyAdaptsToWhatTheProviderBears(t *testing.T) {
	const bears, trials = 8, 400
	var work time.Duration
	w := newWorld(32, trials, Pool{}).run(t, func(w *world, trial Trial) (time.Duration, Outcome) {
		if len(slices.DeleteFunc(slices.Clone(w.inFlight), func(f flight) bool { return f.outcome.Kind != "" })) >= bears {
			return 50 * time.Millisecond, failing(providers.KindRateLimit)
		}
		took := time.Duration(1500+trial.Ordinal*37%1000) * time.Millisecond
		work += took
		return took, Outcome{}
	})
	want(t, "trials", w.tally(), "[passed:400]")
	if ratio := float64(w.now) / float64(work/bears); ratio > 1.1 || len(w.starts) > trials*5/4 {
		t.Errorf("it took %.2f times the ideal, and %d attempts", ratio, len(w.starts))
	}
}

func TestALostRaceForTheLoginIsRetriedAlone(t *testing.T) {
	w := newWorld(4, 8, Pool{Races: true}).run(t, func(w *world, _ Trial) (time.Duration, Outcome) {
		if w.now == 0 && len(w.starts) > 0 {
			return time.Second, failing(providers.KindAuth)
		}
		return time.Minute, Outcome{}
	})
	want(t, "trials", w.tally(), "[passed:8]")
	want(t, "once the winner has ended", w.startedAt(time.Minute), "[1]")
}

func TestAProviderThatCannotWorkIsStoppedOnce(t *testing.T) {
	for kind, tally := range map[providers.ErrorKind]string{
		providers.KindAuth: "[auth:1 passed:1000 provider_down:999]",
		providers.KindExit: "[exit:10 passed:1000 provider_down:990]",
	} {
		w := newWorld(4, 1000, Pool{Races: true, Cold: true}, Pool{}).run(t, func(_ *world, trial Trial) (time.Duration, Outcome) {
			if trial.Queue == 0 {
				return time.Second, Outcome{Reason: Reason{kind, fmt.Sprint("request req_", trial.Ordinal, " failed")}}
			}
			return time.Second, Outcome{}
		})
		want(t, "trials and messages", fmt.Sprint(w.tally(), len(w.halts)), tally+"1")
	}
}

func TestLimitsThatMislead(t *testing.T) {
	w := newWorld(1, 1, Pool{}).run(t, func(w *world, _ Trial) (time.Duration, Outcome) {
		return 0, Outcome{Reason: Reason{Kind: providers.KindRateLimit}, ResetsAt: epoch.Add(w.now + 20*time.Millisecond)}
	})
	want(t, "a short reset that never holds is tried at a calm rate", len(w.starts) < 100, "true")

	var lastAnswer time.Duration
	w = newWorld(1, 20, Pool{}).run(t, func(w *world, trial Trial) (time.Duration, Outcome) {
		if trial.Ordinal == 0 {
			return 0, failing(providers.KindRateLimit)
		}
		lastAnswer = w.now
		return time.Second, Outcome{}
	})
	want(t, "one row that is always refused does not hold up the rest", fmt.Sprint(w.tally(), lastAnswer < time.Minute), "[passed:19 rate_limit:1]true")

	w = newWorld(10, 30, Pool{}).run(t, func(w *world, trial Trial) (time.Duration, Outcome) {
		took, outcome := limitedUntil(time.Minute, true)(w, trial)
		outcome.Changed = true
		return took, outcome
	})
	want(t, "a burst that cannot be rerun stops nothing", w.tally(), "[passed:20 usage_limit:10]")
}
