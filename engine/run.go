package engine

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/engine/suite"
	"github.com/agentbatch/agentbatch/internal/scheduler"
	"github.com/agentbatch/agentbatch/providers"
)

// longestSleep bounds a timer, which does not count the time that a laptop is asleep.
const longestSleep = 10 * time.Second

// recorder is the journal, as the attempts see it.
type recorder interface {
	Start(ordinal int, id string, at time.Time) error
	Record(ordinal int, digests manifest.Digests, result *manifest.Result) error
	Pause(manifest.Pause) error
}

// unrecorded is the recorder of a single call.
type unrecorded struct{}

func (unrecorded) Start(int, string, time.Time) error                   { return nil }
func (unrecorded) Record(int, manifest.Digests, *manifest.Result) error { return nil }
func (unrecorded) Pause(manifest.Pause) error                           { return nil }

// run carries out the scheduler's actions.
type run struct {
	*bench
	arms     []*suite.Arm
	past     *Past
	journal  recorder
	schedule *scheduler.Scheduler
	// unsettled holds the last result of each trial that may be tried again. Only the loop uses it.
	unsettled map[int]*manifest.Result
}

func newRun(b *bench, past *Past) *run {
	s := b.suite
	r := &run{bench: b, arms: s.Arms(), past: past, journal: unrecorded{}, unsettled: map[int]*manifest.Result{}}
	if past.journal != nil {
		r.journal = past.journal
	}
	r.schedule = newSchedule(s, past.history.Pauses, wallTime(), false)
	r.schedule.FailFast = b.FailFast
	for queue := range r.schedule.Queues {
		r.schedule.AddRoute(queue, "", "")
	}
	return r
}

func wallTime() time.Time { return time.Now().Round(0) }

// report is what an attempt tells the loop.
type report struct {
	scheduler.Event
	result *manifest.Result
}

// all runs until every trial has a result. Only a journal that cannot be written cancels the group.
func (r *run) all(ctx context.Context) error {
	group, running := errgroup.WithContext(ctx)
	// Room for all that the trials in flight can send, so that none of them waits on this loop.
	reports := make(chan report, 2*min(r.suite.Concurrency, r.suite.Len()))
	wake, cancelled := time.NewTimer(0), running.Done()
	defer wake.Stop()

	for begun := false; !begun || !r.schedule.Done(); begun = true {
		var next report
		select {
		case next = <-reports:
		case <-wake.C:
		case <-cancelled:
		}
		now := wallTime()
		if running.Err() != nil && cancelled != nil {
			cancelled = nil
			r.carryOut(running, group, reports, r.schedule.Step(now, scheduler.Event{Kind: scheduler.Cancelled}))
		}
		if next.result != nil {
			r.unsettled[next.Trial.Ordinal] = next.result
		}
		r.carryOut(running, group, reports, r.schedule.Step(now, next.Event))
		if at := r.schedule.Wake(now); !at.IsZero() {
			wake.Reset(min(at.Sub(now), longestSleep))
		}
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for ordinal, reason := range r.schedule.Skipped {
		if err := r.skip(ordinal, manifest.Reason(reason)); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) carryOut(ctx context.Context, group *errgroup.Group, reports chan<- report, actions []scheduler.Action) {
	for _, action := range actions {
		trial := action.Trial
		switch last := r.unsettled[trial.Ordinal]; action.Kind {
		case scheduler.Start:
			group.Go(func() error { return r.try(ctx, trial, last, reports) })
		case scheduler.Close:
			delete(r.unsettled, trial.Ordinal)
			r.tell(last)
		case scheduler.Pause:
			account := r.schedule.Accounts[r.schedule.RouteOf(trial).Account]
			pause := manifest.Pause{Account: account.Name, Since: account.LimitedSince.UTC(), Until: account.PausedUntil.UTC(), Reason: manifest.Reason(action.Reason)}
			if logPause(ctx, pause); r.OnPause != nil {
				r.OnPause(pause)
			}
			group.Go(func() error { return r.journal.Pause(pause) })
		case scheduler.Halt:
			line := zerolog.Ctx(ctx).Warn()
			if action.Reason.Kind == providers.KindProviderDown {
				line = zerolog.Ctx(ctx).Error().Str("provider", slices.Concat(r.arms, r.suite.Judges)[trial.Arm].Label)
			}
			line.Str("reason", action.Reason.Message).Msg("skipping the trials that are left")
		}
	}
}

// logPause is quiet about the short pauses with which concurrency finds its level.
func logPause(ctx context.Context, pause manifest.Pause) {
	level := zerolog.WarnLevel
	if pause.Until.Sub(pause.Since) < 2*time.Second {
		level = zerolog.DebugLevel
	}
	zerolog.Ctx(ctx).WithLevel(level).Str("account", pause.Account).Str("kind", string(pause.Reason.Kind)).Time("until", pause.Until.Local()).Msg("paused by a limit")
}

// try takes a trial one step: an attempt, a judge's verdict, or the grading of a stored answer. It reports only once the result is in the journal.
func (r *run) try(ctx context.Context, admitted scheduler.Trial, last *manifest.Result, reports chan<- report) error {
	trial := r.trial(admitted.Ordinal)
	ended := report{scheduler.Event{Kind: scheduler.Ended, Trial: admitted}, nil}
	ended.Outcome.Kind = providers.KindCancelled
	defer func() { reports <- ended }()
	heard := sync.OnceFunc(func() { reports <- report{Event: scheduler.Event{Kind: scheduler.Heard, Trial: admitted}} })

	earlier, digests, err := r.earlier(trial)
	if err := cmp.Or(err, r.journal.Start(admitted.Ordinal, r.masker.Text(trial.ID), time.Now())); err != nil {
		return err
	}
	var result *manifest.Result
	var outcome scheduler.Outcome
	switch judge := admitted.Arm - len(r.arms); {
	case judge < 0:
		result, outcome = r.attempt(ctx, trial, heard)
		outcome.Known = earlier != nil && earlier.Status == manifest.Errored
		result.Follow(cmp.Or(last, earlier))
	case judge < len(r.suite.Judges):
		result, outcome = r.judge(ctx, trial, *last, heard)
	default:
		result, outcome = r.regrade(ctx, trial, earlier)
	}
	if next := awaited(result); outcome.Kind == "" && next >= 0 {
		outcome.Judge = new(len(r.arms) + slices.Index(r.suite.Judges, r.suite.Judge(trial.Checks[next].Provider)))
	}
	if err := r.journal.Record(admitted.Ordinal, digests, result); err != nil {
		return err
	}
	ended.Outcome, ended.result = outcome, result
	return nil
}

func (r *run) skip(ordinal int, reason manifest.Reason) error {
	trial := r.trial(ordinal)
	earlier, digests, err := r.earlier(trial)
	if err != nil {
		return err
	}
	result := conclude(newResult(trial), &reason)
	mask(r.masker, result)
	if earlier != nil && earlier.HasAnswer() { // it was to be graded, and must stay ready to be
		result = conclude(earlier, &manifest.Reason{Kind: providers.KindCheckError, Message: "it was not graded, because " + reason.Message})
	} else {
		result.Follow(cmp.Or(r.unsettled[ordinal], earlier))
	}
	if err := r.journal.Record(ordinal, digests, result); err != nil {
		return err
	}
	r.tell(result)
	return nil
}

func (r *run) tell(result *manifest.Result) {
	if r.OnResult != nil && result != nil {
		r.telling.Lock()
		defer r.telling.Unlock()
		r.OnResult(result)
	}
}
