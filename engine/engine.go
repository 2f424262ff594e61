// Package engine runs a suite: it admits trials under the limits, makes the
// attempts, grades the answers and records the results.
package engine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/engine/suite"
	"github.com/agentbatch/agentbatch/internal/scheduler"
	"github.com/agentbatch/agentbatch/providers"
)

// Options are the caller's part of a run. The zero value works.
type Options struct {
	// Dir is the run directory. The default is .agentbatch/runs/NAME-TIME.
	Dir string
	// Environ is what agents inherit. The default is this process's environment.
	Environ []string
	// OnResult is told of each result once it is recorded, and OnEvent of each
	// event as it happens. No two of their calls overlap.
	OnResult func(*manifest.Result)
	OnEvent  func(Event)
	// Approve decides under policy "ask", for several trials at once. It must
	// return when ctx is done. Without it, everything is rejected.
	Approve func(context.Context, Question) providers.Decision
}

func (o Options) environ() []string {
	if o.Environ == nil {
		return os.Environ()
	}
	return o.Environ
}

// Outcome is a finished run.
type Outcome struct {
	Dir string
	*manifest.Overview
}

// SetupError says why a run could not begin. Nothing was spent.
type SetupError struct{ Err error }

func (e *SetupError) Error() string { return e.Err.Error() }
func (e *SetupError) Unwrap() error { return e.Err }

// Run runs every trial of a suite and writes the run directory. It logs to the
// logger in ctx. A trial that goes wrong is a result, not an error. When ctx is
// cancelled, the rest are recorded as skipped, and the manifest is still written.
func Run(ctx context.Context, s *suite.Suite, options Options) (*Outcome, error) {
	bench, err := newBench(ctx, s, options)
	if err != nil {
		return nil, err
	}
	defer bench.close(ctx)
	journal, dir, err := createRun(ctx, s, bench.agents, options.Dir)
	if err != nil {
		return nil, &SetupError{err}
	}
	announce(ctx, s, bench.agents, dir)

	bench.store = manifest.StoreOf(dir)
	r := &run{bench, s, journal}
	if err := errors.Join(r.all(ctx), journal.Close()); err != nil {
		return nil, fmt.Errorf("the run stopped because its journal cannot be written: %w", err)
	}
	overview, err := manifest.Build(dir)
	if err != nil {
		return nil, fmt.Errorf("write the manifest: %w", err)
	}
	return &Outcome{dir, overview}, nil
}

// Call runs a suite's first trial alone, and stores nothing.
func Call(ctx context.Context, s *suite.Suite, options Options) (*manifest.Result, error) {
	bench, err := newBench(ctx, s, options)
	if err != nil {
		return nil, err
	}
	defer bench.close(ctx)
	result := bench.attempt(ctx, s.Trial(0), func() {})
	mask(bench.masker, result)
	return result, nil
}

type run struct {
	*bench
	suite   *suite.Suite
	journal *manifest.Journal
}

// all carries out the scheduler's actions. Only a journal that cannot be written cancels the group.
func (r *run) all(ctx context.Context) error {
	group, running := errgroup.WithContext(ctx)
	schedule := newSchedule(r.suite)
	// Room for all that the trials in flight can send, so that none of them waits on this loop.
	events := make(chan scheduler.Event, 2*min(r.suite.Concurrency, r.suite.Len())+1)
	events <- scheduler.Event{Kind: scheduler.Began}

	for finished := 0; finished < r.suite.Len(); {
		event := <-events
		if running.Err() != nil {
			break
		}
		if event.Kind == scheduler.Finished {
			finished++
		}
		for _, trial := range schedule.Step(event) {
			group.Go(func() error {
				err := r.trial(running, trial.Ordinal, func() { events <- scheduler.Event{Kind: scheduler.Heard, Trial: trial} })
				events <- scheduler.Event{Kind: scheduler.Finished, Trial: trial}
				return err
			})
		}
	}
	if err := group.Wait(); err != nil {
		return err
	}

	for ordinal := range schedule.Abandon {
		result := newResult(r.suite.Trial(ordinal))
		conclude(result, &manifest.Reason{Kind: providers.KindCancelled, Message: "the run was stopped before this trial began"})
		if err := r.record(ordinal, result); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) trial(ctx context.Context, ordinal int, heard func()) error {
	trial := r.suite.Trial(ordinal)
	if err := r.journal.Start(ordinal, r.masker.Text(trial.ID)); err != nil {
		return err
	}
	return r.record(ordinal, r.attempt(ctx, trial, sync.OnceFunc(heard)))
}

func (r *run) record(ordinal int, result *manifest.Result) error {
	mask(r.masker, result)
	if err := r.journal.Record(ordinal, result); err != nil {
		return err
	}
	if r.OnResult != nil {
		r.telling.Lock()
		defer r.telling.Unlock()
		r.OnResult(result)
	}
	return nil
}
