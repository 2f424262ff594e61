package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/agentbatch/agentbatch/engine"
	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/internal/fleet"
	"github.com/agentbatch/agentbatch/providers"
)

// The names of the two programs.
const (
	local  = "agentbatch"
	remote = "agentbatch-temporal"
)

// Backend reaches the workers. It is given to this package so that the main program does not link it.
type Backend interface {
	// Declare adds the flags of every command, and DeclareRun those of run.
	Declare(*pflag.FlagSet)
	DeclareRun(*pflag.FlagSet)
	Connect(ctx context.Context, store string) (Connection, error)
}

// Connection is an open [Backend].
type Connection interface {
	fleet.Fleet
	// Serve takes steps until accepting is done, and waits for those under way. When ctx is done, it hands them back.
	Serve(ctx, accepting context.Context, worker fleet.Worker, offer fleet.Offer) error
	Close()
}

// link is a backend with the flags that go with it.
type link struct {
	Backend
	flags *pflag.FlagSet
	store string
	ship  []string
}

// MainWith is [Main] for the program that runs suites on workers.
func MainWith(ctx context.Context, p Process, backend Backend) int {
	p = p.inBackground()
	p.link = &link{Backend: backend, flags: pflag.NewFlagSet("", pflag.ContinueOnError)}
	root := &cobra.Command{
		Use:   remote,
		Short: "Run a job file on many machines, through Temporal",
		Long: `Run a job file on many machines, through Temporal. The run directory is the
same as that of a local run, so read it with agentbatch.`,
		Example: `  agentbatch-temporal worker --store s3://bucket        on each machine
  agentbatch-temporal run suite.yaml --store s3://bucket --concurrency 64`,
	}
	p = p.setUp(root)
	p.link.flags.StringVar(&p.link.store, "store", "", "the `URL` of the store that all share: a directory, or s3://BUCKET (default $AGENTBATCH_STORE)")
	backend.Declare(p.link.flags)
	root.PersistentFlags().AddFlagSet(p.link.flags)
	run := newRunCommand(p)
	run.Example = "  agentbatch-temporal run suite.yaml --store s3://bucket --concurrency 64 --detach"
	run.Flags().StringArrayVar(&p.link.ship, "ship", nil, "give the workers this `path`, in place of the whole directory of each script that a job runs")
	backend.DeclareRun(run.Flags())
	root.AddCommand(run, newWorkerCommand(p), newAttachCommand(p), newStopCommand(p))
	return p.execute(ctx, root)
}

func (p Process) program() string {
	if p.link != nil {
		return remote
	}
	return local
}

// again returns the flags that another run would need, to be like this one.
func (l *link) again() (words []string) {
	if l == nil {
		return nil
	}
	l.flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed {
			words = append(words, "--"+flag.Name, flag.Value.String())
		}
	})
	for _, path := range l.ship {
		words = append(words, "--ship", path)
	}
	return words
}

// connect takes each setting from its flag, or else from the run, or else from the environment.
func (p Process) connect(ctx context.Context, past *engine.Past) (Connection, error) {
	if past != nil {
		for name, value := range past.Fleet() {
			if !p.link.flags.Changed(name) {
				_ = p.link.flags.Set(name, value) // all are text
			}
		}
	}
	store := cmp.Or(p.link.store, providers.Env{Inherited: p.Environ}.Get("AGENTBATCH_STORE"))
	if store == "" {
		return nil, errors.New("--store: name the store that the submitter and the workers share: a directory, or s3://BUCKET")
	}
	return p.link.Connect(ctx, store)
}

// enlist has workers carry out a run, in the program that has any.
func (p Process) enlist(ctx context.Context, options *engine.Options) (release func(), err error) {
	if p.link == nil {
		return func() {}, nil
	}
	for _, name := range p.link.ship {
		path, _ := filepath.Abs(name)
		if _, err := os.Stat(name); err != nil {
			return nil, fmt.Errorf("--ship: %w", err)
		}
		options.Ship = append(options.Ship, path)
	}
	connection, err := p.connect(ctx, options.Resume)
	if err != nil {
		return nil, err
	}
	options.Fleet = connection
	return connection.Close, nil
}

func newAttachCommand(p Process) *cobra.Command {
	var events, detached bool
	cmd := &cobra.Command{
		Use:   "attach [RUN]",
		Short: "Go on recording a run whose submitter has gone",
		Long: `Record what the workers have done of a run whose submitter has gone, and follow
it to its end. RUN is the latest by default. The exit codes are those of run.`,
		Example:           "  agentbatch-temporal attach\n  agentbatch-temporal attach runs/sweep --detach",
		Args:              needs("at most one run", cobra.MaximumNArgs(1)),
		ValidArgsFunction: completeRun,
		RunE: func(cmd *cobra.Command, args []string) error {
			if detached && p.outlet == nil {
				return detach(cmd.Context(), p, "")
			}
			view, err := openRun(args)
			if err != nil {
				return err
			}
			if view.Close(); view.Live {
				return fmt.Errorf("%s still has its submitter; watch it with agentbatch status", view.Dir)
			} else if !view.OnWorkers {
				printStatus(p, view)
				return verdictOn(view.Overview)
			}
			options, release, err := p.reattach(cmd.Context(), view.Dir)
			if err != nil {
				return err
			}
			defer release()
			return run(cmd.Context(), &console{Process: p, events: events, input: newAnswers(nil)}, nil, options)
		},
	}
	cmd.Flags().BoolVar(&detached, "detach", false, detachHelp)
	cmd.Flags().BoolVar(&events, "events", false, eventsHelp)
	return cmd
}

func (p Process) reattach(ctx context.Context, dir string) (options engine.Options, release func(), err error) {
	past, err := engine.Reopen(dir)
	if err != nil {
		return options, nil, err
	}
	options = engine.Options{Resume: past, Environ: append([]string{}, p.Environ...)}
	disconnect, err := p.enlist(ctx, &options)
	if err != nil {
		return options, nil, errors.Join(err, past.Close())
	}
	return options, func() { disconnect(); _ = past.Close() }, nil
}

// stopWorkers stops a run that has no submitter, by being one.
func (p Process) stopWorkers(ctx context.Context, dir string) error {
	if p.link == nil {
		return fmt.Errorf("%s is on workers, with no submitter to stop it; use %s stop", dir, remote)
	}
	options, release, err := p.reattach(ctx, dir)
	if err != nil {
		return withWayOut(err)
	}
	defer release()
	stopped, stop := context.WithCancelCause(ctx)
	stop(manifest.ErrStopped)
	_, err = engine.Attach(stopped, options)
	return withWayOut(err)
}

// withWayOut is for an error in reaching the workers' part of a run.
func withWayOut(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w\nif the workers' part is lost for good, give it up with stop --abandon, and go on with run --resume", err)
}

func abandon(dir string) error {
	past, err := engine.Reopen(dir)
	if err != nil {
		return err
	}
	return errors.Join(past.Disown(), past.Close())
}
