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
	"github.com/agentbatch/agentbatch/internal/fleet"
	"github.com/agentbatch/agentbatch/internal/scheduler"
	"github.com/agentbatch/agentbatch/internal/terminal"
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
	*stage
	past     *Past
	journal  recorder
	schedule *scheduler.Scheduler
	// regrading holds the ordinals whose stored answers are to be graded.
	regrading scheduler.Set
	// unsettled holds the last result of each trial that may be tried again. Only the loop uses it.
	unsettled map[int]*manifest.Result
}

func newRun(s *stage, past *Past) *run {
	r := &run{stage: s, past: past, journal: unrecorded{}, unsettled: map[int]*manifest.Result{}}
	if past.journal != nil {
		r.journal = past.journal
	}
	r.schedule = newSchedule(s.suite, past.history.Pauses, wallTime(), s.submission != nil)
	r.schedule.FailFast = s.FailFast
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
	for queue := range r.schedule.Queues {
		r.schedule.AddRoute(queue, "", "")
	}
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
			pause := fleet.PauseOf(r.schedule, action)
			r.tellPause(ctx, pause)
			group.Go(func() error { return r.journal.Pause(pause) })
		case scheduler.Halt, scheduler.Warn:
			arms := slices.Concat(r.suite.Arms(), r.suite.Judges, r.suite.Arms())
			logNotice(ctx, action.Kind == scheduler.Halt, arms[trial.Arm].Label, manifest.Reason(action.Reason))
		}
	}
}

// logNotice says that trials have been given up, or else something about a provider.
func logNotice(ctx context.Context, halt bool, provider string, reason manifest.Reason) {
	switch log := zerolog.Ctx(ctx); {
	case !halt:
		log.Warn().Str("provider", provider).Msg(terminal.Line(reason.Message))
	case reason.Kind == providers.KindProviderDown:
		log.Error().Str("provider", provider).Str("reason", reason.Message).Msg("skipping the trials that are left")
	default:
		log.Warn().Str("reason", reason.Message).Msg("skipping the trials that are left")
	}
}

func (b *bench) tellPause(ctx context.Context, pause manifest.Pause) {
	if logPause(ctx, pause); b.OnPause != nil {
		b.OnPause(pause)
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

// try takes a trial one step, and reports only once the result is in the journal.
func (r *run) try(ctx context.Context, admitted scheduler.Trial, last *manifest.Result, reports chan<- report) error {
	ended := report{scheduler.Event{Kind: scheduler.Ended, Trial: admitted}, nil}
	ended.Outcome.Kind = providers.KindCancelled
	defer func() { reports <- ended }()
	heard := sync.OnceFunc(func() { reports <- report{Event: scheduler.Event{Kind: scheduler.Heard, Trial: admitted}} })

	t, err := r.resumed(admitted.Ordinal)
	if err := cmp.Or(err, r.journal.Start(admitted.Ordinal, r.masker.Text(t.Trial.ID), time.Now())); err != nil {
		return err
	}
	result, outcome := r.step(ctx, t, admitted.Arm, last, heard)
	if err := r.journal.Record(admitted.Ordinal, t.Digests, result); err != nil {
		return err
	}
	ended.Outcome, ended.result = outcome, result
	return nil
}

func (r *run) skip(ordinal int, reason manifest.Reason) error {
	t, err := r.resumed(ordinal)
	if err != nil {
		return err
	}
	result := r.unfinished(t.Task, r.unsettled[ordinal], reason)
	if err := r.journal.Record(ordinal, t.Digests, result); err != nil {
		return err
	}
	r.tell(result)
	return nil
}
