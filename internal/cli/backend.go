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
	store string
	ship  []string
}

// MainWith is [Main] for the program that runs suites on workers.
func MainWith(ctx context.Context, p Process, backend Backend) int {
	p = p.inBackground()
	p.link = &link{Backend: backend}
	root := &cobra.Command{
		Use:   remote,
		Short: "Run a job file on many machines, through Temporal",
		Long: `Run a job file on many machines, through Temporal. The run directory is the
same as that of a local run, so read it with agentbatch.`,
		Example: `  agentbatch-temporal worker --store s3://bucket        on each machine
  agentbatch-temporal run suite.yaml --store s3://bucket --concurrency 64`,
	}
	p = p.setUp(root)
	root.PersistentFlags().StringVar(&p.link.store, "store", "", "the `URL` of the store that all share: a directory, or s3://BUCKET (default $AGENTBATCH_STORE)")
	backend.Declare(root.PersistentFlags())
	run := newRunCommand(p)
	run.Example = "  agentbatch-temporal run suite.yaml --store s3://bucket --concurrency 64 --detach"
	run.Flags().StringArrayVar(&p.link.ship, "ship", nil, "also give the workers this file or directory `path`, which the job file does not name")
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

// connect takes the store from the flag, or else from the run, or else from the environment.
func (p Process) connect(ctx context.Context, past *engine.Past) (Connection, error) {
	store := p.link.store
	if store == "" && past != nil {
		store = past.Store()
	}
	if store = cmp.Or(store, providers.Env{Inherited: p.Environ}.Get("AGENTBATCH_STORE")); store == "" {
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
			if view.Close(); !view.OnWorkers && !view.Live {
				printStatus(p, view)
				return verdictOn(view.Overview)
			}
			_, options, release, err := p.reattach(cmd.Context(), view.Dir)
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

func (p Process) reattach(ctx context.Context, dir string) (past *engine.Past, options engine.Options, release func(), err error) {
	if past, err = engine.Reopen(dir); err != nil {
		return nil, options, nil, err
	}
	options = engine.Options{Resume: past, Environ: append([]string{}, p.Environ...)}
	disconnect, err := p.enlist(ctx, &options)
	if err != nil {
		return nil, options, nil, errors.Join(err, past.Close())
	}
	return past, options, func() { disconnect(); _ = past.Close() }, nil
}

// stopWorkers stops a run that has no submitter, by being one.
func (p Process) stopWorkers(ctx context.Context, dir string) error {
	if p.link == nil {
		return fmt.Errorf("%s is on workers, with no submitter to stop it; use %s stop", dir, remote)
	}
	past, options, release, err := p.reattach(ctx, dir)
	if err != nil {
		return err
	}
	defer release()
	stopped, stop := context.WithCancelCause(ctx)
	stop(manifest.ErrStopped)
	if _, err = engine.Attach(stopped, past, options); errors.Is(err, fleet.ErrUnknown) {
		fmt.Fprintln(p.Stderr, "The workers' part of the run is gone, so it is given up:", err)
		return past.Disown()
	}
	return err
}
