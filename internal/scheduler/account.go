package scheduler

import (
	"fmt"
	"slices"
	"time"

	"github.com/agentbatch/agentbatch/providers"
)

const (
	longestRatePause  = 5 * time.Minute
	longestUsagePause = 15 * time.Minute
	// roundsPerProbe is how many times its window an account answers before it tries one trial more.
	roundsPerProbe = 2
)

// Account is the providers that meet a limit together.
type Account struct {
	Name    string
	Running int

	// PausedUntil is when it tries again. Stated says that the provider named that time.
	PausedUntil time.Time
	Stated      bool
	// LimitedSince is when the limit was met, until a later trial is answered.
	LimitedSince time.Time
	// Epoch counts the pauses, and Strikes those since an answer.
	Epoch, Strikes int
	// Probing lets only one trial start after a pause. Probed says that it has.
	Probing, Probed bool

	// Window is the most trials in flight that the provider has borne, or 0 if it has borne all. Up to
	// Threshold it grows with each answer, and from there with each few rounds of Answers.
	Window, Threshold, Answers int
}

func (a *Account) admits(now time.Time) bool {
	return !now.Before(a.PausedUntil) && (!a.Probing || !a.Probed) && (a.Window == 0 || a.Running < a.Window)
}

func (a *Account) start() (epoch int) {
	a.Running++
	a.Probed = true
	return a.Epoch
}

// lift ends a pause, on the word of a trial that started after it.
func (a *Account) lift() {
	a.PausedUntil, a.Stated, a.LimitedSince, a.Strikes, a.Probing = time.Time{}, false, time.Time{}, 0, false
}

func (a *Account) answered(trial Trial) {
	// A mere rate limit is also lifted by an older trial, which leaves room for another.
	if trial.Epoch == a.Epoch || !a.Stated && a.Window > 0 {
		a.lift()
	}
	if a.Answers++; a.Window > 0 && (a.Window < a.Threshold || a.Answers >= roundsPerProbe*a.Window) {
		a.Window, a.Answers = a.Window+1, 0
	}
}

// limited pauses the trial's account, and reports whether the trial may wait for it.
func (s *Scheduler) limited(now time.Time, trial *Trial, outcome Outcome) (waits bool) {
	index, account, maxWait := s.RouteOf(*trial).Account, s.accountOf(*trial), s.Arms[trial.Arm].MaxWait
	account.LimitedSince, trial.LimitedSince = orNow(account.LimitedSince, now), orNow(trial.LimitedSince, now)
	since := slices.MinFunc([]time.Time{account.LimitedSince, trial.LimitedSince}, time.Time.Compare)
	elsewhere := s.hasOtherAccount(&s.Queues[trial.Queue], index, trial.LimitedSince.Add(maxWait))
	if elsewhere { // how long this account has been limited is then nothing to the trial
		since = trial.LimitedSince
	}
	deadline, fresh := since.Add(maxWait), trial.Epoch == account.Epoch

	longest := longestUsagePause
	if outcome.Kind == providers.KindRateLimit {
		if longest = longestRatePause; fresh {
			account.Threshold = max(account.Running, account.Window) / 2
		}
		account.Window, account.Answers = max(account.Running, 1), 0
	}

	backoff := slices.MinFunc([]time.Time{now.Add(s.backoff(account.Strikes, longest)), deadline}, time.Time.Compare)
	// A stated time that keeps proving too short gives way to the backoff.
	stated := outcome.ResetsAt.After(now) && (account.Strikes < 2 || outcome.ResetsAt.After(backoff))
	switch {
	case stated && outcome.ResetsAt.After(account.PausedUntil):
		s.pause(account, outcome.ResetsAt, true, *trial, outcome)
	case !stated && fresh && deadline.After(now):
		s.pause(account, backoff, false, *trial, outcome)
	}
	// The trial itself may be what is refused, as one too large for a minute's tokens is. So another goes first.
	if trial.Limits++; trial.Limits > 2 && !stated {
		trial.NotBefore = slices.MinFunc([]time.Time{account.PausedUntil.Add(s.backoff(trial.Limits-3, longest)), deadline}, time.Time.Compare)
	}
	if account.Stated {
		s.abandonImpatient(index, outcome)
	}
	return deadline.After(now) && (elsewhere || !account.PausedUntil.After(deadline))
}

func (s *Scheduler) pause(account *Account, until time.Time, stated bool, trial Trial, outcome Outcome) {
	account.PausedUntil, account.Stated, account.Probing, account.Probed = until, stated, true, false
	account.Epoch++
	account.Strikes++
	s.act(Pause, trial, outcome.Reason)
}

// abandonImpatient gives up at once on the trials whose max_wait ends before the stated reset.
func (s *Scheduler) abandonImpatient(index int, outcome Outcome) {
	account := s.Accounts[index]
	wait := account.PausedUntil.Sub(account.LimitedSince)
	reason := Reason{providers.KindProviderDown, fmt.Sprintf("account %s is limited until %s, which is past max_wait: %s",
		account.Name, account.PausedUntil.UTC().Format(time.RFC3339), outcome.Message)}
	for i := range s.Queues {
		queue := &s.Queues[i]
		impatient := func(arm int) bool {
			return wait > s.Arms[arm].MaxWait && !s.hasOtherAccount(queue, index, account.LimitedSince.Add(s.Arms[arm].MaxWait))
		}
		if slices.ContainsFunc(queue.Routes, func(route Route) bool { return route.Account == index }) && s.abandon(queue, reason, impatient) {
			s.act(Halt, Trial{Queue: i, Arm: s.Abandoned[len(s.Abandoned)-1].Lane.Arm}, reason)
		}
	}
}

func orNow(t, now time.Time) time.Time {
	if t.IsZero() {
		return now
	}
	return t
}
