// Package engine runs a suite: it admits trials under the limits, makes the
// attempts, grades the answers and records the results.
package engine

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/engine/suite"
	"github.com/agentbatch/agentbatch/internal/fleet"
	"github.com/agentbatch/agentbatch/providers"
)

// Options are the caller's part of a run. The zero value works.
type Options struct {
	// Dir is the run directory. The default is .agentbatch/runs/NAME-TIME.
	Dir string
	// Resume, if set, is the run to go on with, in place of Dir. The suite must be loaded with its scopes.
	Resume *Past
	// Regrade, with Resume, calls no agent: it applies the suite's schema and checks to the stored answers.
	Regrade bool
	// Baseline is an earlier run. A job that has cases in it must not do significantly worse, in place of passing them all.
	Baseline string
	// Keep, if set, replaces what each workspace says.
	Keep suite.Keep
	// FailFast starts nothing more once a trial has failed or had an error.
	FailFast bool
	// Environ is what agents inherit. The default is this process's environment.
	Environ []string
	// Fleet, if set, has workers make the attempts, and Ship are more files for them. Only agentbatch-temporal has one.
	Fleet fleet.Fleet
	Ship  []string
	// OnBegin is told the run directory, once it holds the plan, and how many trials are to run.
	OnBegin func(dir string, trials int)
	// OnPause is told when an account meets a limit.
	OnPause func(manifest.Pause)
	// OnResult is told of each final result once it is recorded, and OnEvent of each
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
// cancelled, or on [manifest.Stop], the rest are recorded as skipped, and the manifest is still written.
func Run(ctx context.Context, s *suite.Suite, options Options) (*Outcome, error) {
	if past := options.Resume; past != nil && past.history.Handover.ID != "" {
		return nil, &SetupError{fmt.Errorf("%s may still be running on workers; first use agentbatch-temporal attach, or stop", past.Dir())}
	}
	stage, err := newStage(ctx, s, options)
	if err != nil {
		return nil, err
	}
	defer stage.close(ctx)
	baseline, err := readBaseline(options, s, stage.masker)
	if err != nil {
		return nil, &SetupError{err}
	}
	past := options.Resume
	if past == nil {
		if past, err = create(s, options.Dir); err != nil {
			return nil, &SetupError{err}
		}
		defer past.Close() //nolint:errcheck // the journal is synced by then
	}
	stage.store, stage.runDir, stage.hidden = manifest.StoreOf(past.Dir()), past.Dir(), append(stage.hidden, realPaths(past.Dir())...)
	ctx, release := past.journal.UntilStopped(ctx)
	defer release()

	r := newRun(stage, past)
	if err := r.begin(ctx, baseline); err != nil {
		return nil, &SetupError{err}
	}
	if stage.submission != nil {
		return stage.follow(ctx, past)
	}
	if err := r.all(ctx); err != nil {
		return nil, fmt.Errorf(cannotWrite, err)
	}
	return past.end()
}

const cannotWrite = "the run stopped because its journal cannot be written; once it can, go on with --resume: %w"

func (p *Past) end() (*Outcome, error) {
	if err := p.journal.End(time.Now()); err != nil {
		return nil, fmt.Errorf(cannotWrite, err)
	}
	overview, err := manifest.Build(p.Dir())
	if err != nil {
		return nil, fmt.Errorf("write the manifest: %w", err)
	}
	return &Outcome{p.Dir(), overview}, nil
}

// Call runs a suite of one trial, and stores nothing.
func Call(ctx context.Context, s *suite.Suite, options Options) (result *manifest.Result, err error) {
	options.OnResult = func(final *manifest.Result) { result = final }
	stage, err := newStage(ctx, s, options)
	if err != nil {
		return nil, err
	}
	defer stage.close(ctx)
	err = newRun(stage, noPast()).all(ctx)
	return result, err
}
