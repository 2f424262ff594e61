package scheduler

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/agentbatch/agentbatch/providers"
)

var epoch = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)

// world plays the engine and the providers, on a clock of its own.
type world struct {
	*Scheduler
	// attempt says how long an attempt takes and how it ends.
	attempt func(w *world, trial Trial) (time.Duration, Outcome)

	now      time.Duration
	inFlight []flight
	starts   []flight
	closed   map[int]providers.ErrorKind
	last     map[int]providers.ErrorKind
	halts    []string
}

type flight struct {
	Trial
	at      time.Duration
	outcome Outcome
}

// newWorld has a queue for each pool given, with an account and an arm of its own. Ordinals go round the queues.
func newWorld(concurrency, cases int, pools ...Pool) *world {
	s := &Scheduler{Pools: append([]Pool{{Limit: concurrency}}, pools...)}
	for i := range pools {
		s.Accounts, s.Arms = append(s.Accounts, Account{}), append(s.Arms, Arm{MaxWait: 6 * time.Hour})
		s.Queues = append(s.Queues, Queue{Pools: []int{0, i + 1}, Routes: []Route{{Account: i}}, Lanes: []Lane{{Arm: i, First: i, Stride: len(pools), Cases: cases, Repeats: 1}}})
	}
	return &world{Scheduler: s, closed: map[int]providers.ErrorKind{}, last: map[int]providers.ErrorKind{}}
}

func (w *world) run(t *testing.T, attempt func(w *world, trial Trial) (time.Duration, Outcome)) *world {
	t.Helper()
	w.attempt = attempt
	for event := (Event{Kind: Woke}); ; event = w.next(t) {
		for _, action := range w.Step(epoch.Add(w.now), event) {
			w.carryOut(t, action)
		}
		if w.Done() {
			break
		}
	}
	for ordinal, reason := range w.Skipped {
		w.close(t, ordinal, reason.Kind)
	}
	return w
}

func (w *world) carryOut(t *testing.T, action Action) {
	t.Helper()
	switch action.Kind {
	case Start:
		took, outcome := w.attempt(w, action.Trial)
		w.starts, w.inFlight = append(w.starts, flight{action.Trial, w.now, outcome}), append(w.inFlight, flight{action.Trial, w.now + took, outcome})
	case Close:
		w.close(t, action.Trial.Ordinal, w.last[action.Trial.Ordinal])
	case Halt:
		w.halts = append(w.halts, action.Reason.Message)
	case Pause, Warn:
	}
}

func (w *world) close(t *testing.T, ordinal int, kind providers.ErrorKind) {
	t.Helper()
	if _, twice := w.closed[ordinal]; twice {
		t.Fatalf("trial %d ended twice", ordinal)
	}
	w.closed[ordinal] = kind
}

func (w *world) next(t *testing.T) Event {
	t.Helper()
	slices.SortStableFunc(w.inFlight, func(a, b flight) int { return cmp.Compare(a.at, b.at) })
	wake := w.Wake(epoch.Add(w.now))
	if !wake.IsZero() && (len(w.inFlight) == 0 || wake.Sub(epoch) < w.inFlight[0].at) {
		w.now = wake.Sub(epoch)
		return Event{Kind: Woke}
	}
	if len(w.inFlight) == 0 {
		t.Fatalf("stuck at %v: %+v", w.now, *w.Scheduler)
	}
	ended := w.inFlight[0]
	w.now, w.inFlight, w.last[ended.Ordinal] = ended.at, w.inFlight[1:], ended.outcome.Kind
	return Event{Kind: Ended, Trial: ended.Trial, Outcome: ended.outcome}
}

// tally counts the trials by how they ended.
func (w *world) tally() string {
	counts := map[providers.ErrorKind]int{}
	for _, kind := range w.closed {
		counts[cmp.Or(kind, "passed")]++
	}
	return strings.TrimPrefix(fmt.Sprint(counts), "map")
}

func (w *world) startedAt(at time.Duration) (ordinals []int) {
	for _, start := range w.starts {
		if start.at == at {
			ordinals = append(ordinals, start.Ordinal)
		}
	}
	return ordinals
}

func want[T any](t *testing.T, what string, got T, wanted string) {
	t.Helper()
	if fmt.Sprint(got) != wanted {
		t.Errorf("%s: got %v, want %s", what, got, wanted)
	}
}

func failing(kind providers.ErrorKind) Outcome { return Outcome{Reason: Reason{Kind: kind}} }

func passInAMinute(*world, Trial) (time.Duration, Outcome) { return time.Minute, Outcome{} }

func TestProvidersAdvanceTogetherAndRepeatsComeLast(t *testing.T) {
	w := newWorld(100, 3, Pool{}, Pool{})
	w.Queues[0].Lanes[0], w.Queues[1].Lanes[0] = Lane{Stride: 4, Cases: 3, Repeats: 2}, Lane{Arm: 1, First: 2, Stride: 4, Cases: 3, Repeats: 2}
	w.Settled.Add(9)
	want(t, "order", w.run(t, passInAMinute).startedAt(0), "[0 2 4 6 8 10 1 3 5 7 11]")
}

func TestAFullProviderHoldsNoSlotOfTheRun(t *testing.T) {
	want(t, "first", newWorld(4, 3, Pool{Limit: 1}, Pool{}).run(t, passInAMinute).startedAt(0), "[0 1 3 5]")
}

func TestTheFirstTrialStartsAloneUntilItsModelAnswers(t *testing.T) {
	w := newWorld(100, 4, Pool{Races: true, Cold: true})
	first := w.Step(epoch, Event{Kind: Woke})[0].Trial
	second := w.Step(epoch, Event{Kind: Ended, Trial: first, Outcome: failing(providers.KindServer)})
	want(t, "actions after an error", len(second), "2")
	want(t, "starts after an answer", len(w.Step(epoch, Event{Kind: Heard, Trial: second[1].Trial})), "2")
}

func TestRateSpacesStarts(t *testing.T) {
	want(t, "end", newWorld(100, 31, Pool{Gap: 2 * time.Second}).run(t, passInAMinute).now, "2m0s")
}

func TestRetriesAreForErrorsThatMayPass(t *testing.T) {
	for kind, attempts := range map[providers.ErrorKind]string{
		providers.KindServer: "3", providers.KindStalled: "3", providers.KindProtocol: "3",
		providers.KindSchema: "1", providers.KindTimeout: "1", providers.KindInvalidRequest: "1",
	} {
		w := newWorld(1, 1, Pool{})
		w.Arms[0].Retries = 2
		want(t, string(kind), len(w.run(t, func(*world, Trial) (time.Duration, Outcome) { return 0, failing(kind) }).starts), attempts)
	}
}

func TestBudgetsAndFailFast(t *testing.T) {
	costly := func(*world, Trial) (time.Duration, Outcome) { return time.Minute, Outcome{USD: 0.1, Tokens: 100} }
	for _, budget := range []Budget{{USD: 1}, {Tokens: 1000}, {Deadline: epoch.Add(10 * time.Minute)}} {
		w := newWorld(1, 15, Pool{})
		w.Budget = budget
		want(t, "trials", w.run(t, costly).tally(), "[budget:5 passed:10]")
	}

	w := newWorld(1, 5, Pool{})
	w.Budget.USD = 1
	want(t, "with no price", w.run(t, func(*world, Trial) (time.Duration, Outcome) { return 0, Outcome{Unpriced: true} }).tally(), "[passed:1 provider_down:4]")

	w = newWorld(2, 5, Pool{})
	w.FailFast = true
	want(t, "fail-fast", w.run(t, func(*world, Trial) (time.Duration, Outcome) { return 0, failing(providers.KindSchema) }).tally(), "[cancelled:3 schema:2]")
}

func TestEveryTrialEndsOnceWithinTheLimits(t *testing.T) {
	kinds := []providers.ErrorKind{"", "", "", providers.KindSchema, providers.KindServer, providers.KindAuth, providers.KindRateLimit, providers.KindUsageLimit}
	for seed := range uint64(2000) {
		random := rand.New(rand.NewPCG(seed, 0))
		concurrency, limit := 1+random.IntN(8), 1+random.IntN(4)
		w := newWorld(concurrency, 30, Pool{Limit: limit, Races: true, Cold: true, Gap: time.Second}, Pool{})
		w.Queues[1].Routes[0].Account, w.Budget.Tokens = random.IntN(2), random.Int64N(200)
		for i := range w.Arms {
			w.Arms[i] = Arm{Retries: random.IntN(3), MaxWait: time.Duration(random.IntN(4)) * time.Minute}
		}
		w.run(t, func(w *world, _ Trial) (time.Duration, Outcome) {
			if w.Running > concurrency || w.Pools[1].Running > limit {
				t.Fatalf("seed %d: too many are running", seed)
			}
			outcome := failing(kinds[random.IntN(len(kinds))])
			outcome.Tokens, outcome.Changed, outcome.Collided = 1, random.IntN(9) == 0, random.IntN(9) == 0
			outcome.ResetsAt = epoch.Add(w.now + time.Duration(random.IntN(900)-800)*time.Second)
			return time.Duration(random.IntN(20)) * time.Second, outcome
		})
		want(t, fmt.Sprint("trials of seed ", seed), len(w.closed), "60")
	}
}
