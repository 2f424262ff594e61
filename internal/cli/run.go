package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/agentbatch/agentbatch/engine"
	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/engine/suite"
	"github.com/agentbatch/agentbatch/internal/fleet"
	"github.com/agentbatch/agentbatch/internal/spell"
	"github.com/agentbatch/agentbatch/providers/builtin"
)

var whensToKeep = []string{"never", "failed", "always"}

const (
	detachHelp = "print the run's directory once it has begun, and go on in the background"
	eventsHelp = "print each event and result on stdout as a line of JSON"
)

type runFlags struct {
	load             suite.Options
	vars             []string
	out              string
	dryRun           bool
	events           bool
	keep, baseline   string
	resume, failFast bool
	detach           bool
}

func newRunCommand(p Process) *cobra.Command {
	f := runFlags{load: suite.Options{Providers: builtin.Providers(), Environ: append([]string{}, p.Environ...)}}
	cmd := &cobra.Command{
		Use:   "run FILE",
		Short: "Run a job file and write its manifest",
		Long: `Run a job file and write its manifest.

Exit codes: 0 the gate is met, 1 it is not, 2 bad input and nothing ran,
3 the run is incomplete, 130 or 143 a signal stopped it.`,
		Example: `  agentbatch run suite.yaml --dry-run
  agentbatch run suite.yaml --resume
  agentbatch run suite.yaml --limit 5 --provider claude:haiku
  agentbatch run suite.yaml --provider claude,codex --repeat 3 --out results`,
		Args:              needs("one job file", cobra.ExactArgs(1)),
		ValidArgsFunction: completeJobFile,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := f.check(cmd); err != nil {
				return err
			}
			if f.detach && !f.dryRun && p.outlet == nil {
				return detach(cmd.Context(), p, "")
			}
			if p.link != nil { // ${NAME} is read on the workers
				f.load.Environ = nil
			}
			options := engine.Options{Dir: f.out, Environ: append([]string{}, p.Environ...), FailFast: f.failFast, Keep: suite.Keep(f.keep), Baseline: f.baseline}
			s, err := f.open(args[0], &options)
			if options.Resume != nil {
				defer options.Resume.Close() //nolint:errcheck // the journal is synced by then
			}
			if err != nil {
				return err
			}
			release, err := p.enlist(cmd.Context(), &options)
			if err != nil {
				return err
			}
			defer release()
			if f.dryRun {
				printPreviews(p.Stdout, s, engine.DryRun(cmd.Context(), s, options))
				return nil
			}
			return run(cmd.Context(), newConsole(p, s, f.events), s, options)
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.out, "out", "", "write the run to this `directory` (default .agentbatch/runs/NAME-TIME)")
	flags.BoolVar(&f.resume, "resume", false, "go on with the run in --out, or with this file's latest: run what is missing, changed or had an error")
	flags.BoolVar(&f.detach, "detach", false, detachHelp)
	flags.BoolVar(&f.failFast, "fail-fast", false, "start nothing more once a trial has failed or had an error")
	flags.StringVar(&f.baseline, "baseline", "", "fail only on a significant drop from this `run`, in place of any failed trial")
	flags.StringVar(&f.keep, "keep", "", "keep each private directory in the run's; --keep=failed keeps those that do not pass")
	flags.Lookup("keep").NoOptDefVal = string(suite.KeepAlways)
	flags.BoolVar(&f.dryRun, "dry-run", false, "show the trial count, policies and commands, and run nothing")
	flags.BoolVar(&f.events, "events", false, eventsHelp)
	flags.StringSliceVar(&f.load.Select.Jobs, "job", nil, "run only the jobs with these `ids`")
	flags.StringSliceVar(&f.load.Select.Cases, "case", nil, "run only the cases with these `ids`")
	flags.StringSliceVar(&f.load.Select.Tags, "tag", nil, "run only the jobs with one of these `tags`")
	flags.IntVar(&f.load.Select.Limit, "limit", 0, "run only the first `N` cases of each job")
	flags.StringSliceVar(&f.load.Override.Providers, "provider", nil, "replace every job's providers by these `names`, each NAME or NAME:MODEL")
	flags.IntVar(&f.load.Override.Repeat, "repeat", 0, "run each case `N` times")
	flags.IntVar(&f.load.Override.Concurrency, "concurrency", 0, "keep at most `N` trials in flight")
	flags.StringArrayVar(&f.vars, "var", nil, "set a variable in every case, as `name=value`")
	flags.Func("shard", "run share `I/N` of the cases, for agentbatch merge to join", func(text string) (err error) {
		f.load.Shard, err = suite.ParseShard(text)
		return err
	})
	completeSelection(cmd)
	completeFlag(cmd, "keep", whensToKeep...)
	return cmd
}

// open loads the job file and, under --resume, opens its run.
func (f *runFlags) open(path string, options *engine.Options) (*suite.Suite, error) {
	if !f.resume || f.out != "" && !manifest.HoldsRun(f.out) {
		return suite.Load(path, f.load)
	}
	var err error
	if f.out == "" {
		if f.out, err = engine.Latest(path); err != nil {
			return nil, fmt.Errorf("--resume: %w; name the run with --out", err)
		}
	}
	if options.Resume, err = engine.Reopen(f.out); err != nil {
		return nil, err
	}
	f.load.Earlier, f.load.Shard = options.Resume.Scopes, cmp.Or(f.load.Shard, options.Resume.Shard)
	return suite.Load(path, f.load)
}

func (f *runFlags) check(cmd *cobra.Command) error {
	var faults []error
	flags := cmd.Flags()
	for _, name := range []string{"limit", "repeat", "concurrency"} {
		if n, _ := flags.GetInt(name); flags.Changed(name) && (n < 1 || n > 1<<31-1) {
			faults = append(faults, fmt.Errorf("--%s: expected a whole number of 1 or more, found %d", name, n))
		}
	}
	faults = append(faults, refuseEmpty(cmd, "out", "baseline", "job", "case", "tag", "provider"))
	if flags.Changed("keep") && !slices.Contains(whensToKeep, f.keep) {
		faults = append(faults, errors.New("--keep: "+spell.Unknown("value", f.keep, whensToKeep)))
	}
	f.load.Override.Vars = map[string]string{}
	for _, pair := range f.vars {
		name, value, ok := strings.Cut(pair, "=")
		if f.load.Override.Vars[name] = value; !ok {
			faults = append(faults, fmt.Errorf("--var: expected name=value, found %q", pair))
		}
	}
	return errors.Join(faults...)
}

// run carries out a run, and prints how it went. One that workers already have needs no suite.
func run(ctx context.Context, c *console, s *suite.Suite, options engine.Options) error {
	ctx, release := c.stopOnSignal(ctx)
	defer release()
	if err := c.plugIn(&options); err != nil {
		return err
	}
	progress := newProgress(c, zerolog.Ctx(ctx))
	options.OnPause, options.OnBegin = progress.pause, func(dir string, trials int) {
		c.outlet.begin(dir)
		progress.begin(dir, trials)
	}
	options.OnResult = func(result *manifest.Result) {
		if progress.note(result); c.events {
			c.result(result)
		}
	}

	var outcome *engine.Outcome
	var err error
	if s == nil {
		outcome, err = engine.Attach(ctx, options)
	} else {
		outcome, err = engine.Run(ctx, s, options)
	}
	switch progress.end(); {
	case errors.Is(err, fleet.ErrLeaving):
		printStep(c.prose(), "To go on", remote, "attach", outcome.Dir)
	case errors.Is(err, fleet.ErrUnknown):
		err = withWayOut(err)
	case err == nil:
		resume, rerun := c.nextWords(s, options.Regrade, outcome)
		printSummary(c.Process, c.prose(), outcome.Overview, outcome.Dir, resume, rerun)
	}
	signalled, wasSignalled := errors.AsType[signalError](context.Cause(ctx))
	_, neverBegan := errors.AsType[*engine.SetupError](err)
	switch {
	case wasSignalled:
		return &exitError{signalled.exitCode(), err}
	case errors.Is(err, manifest.ErrExists):
		return fmt.Errorf("%w; go on with it with --resume, or choose another --out", err)
	case neverBegan:
		return err
	case err != nil:
		return &exitError{exitIncomplete, err}
	}
	return verdictOn(outcome.Overview)
}

// verdictOn returns the exit of a run that has ended.
func verdictOn(run *manifest.Overview) error {
	switch {
	case !run.Run.Complete:
		return &exitError{code: exitIncomplete}
	case !run.Summary.GateMet():
		return &exitError{code: exitGateMissed}
	}
	return nil
}
