package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/agentbatch/agentbatch/engine"
	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/engine/suite"
	"github.com/agentbatch/agentbatch/providers/builtin"
)

func newRegradeCommand(p Process) *cobra.Command {
	return &cobra.Command{
		Use:   "regrade [RUN [FILE]]",
		Short: "Apply today's checks to a run's stored answers and patches",
		Long: `Apply today's schema and checks to a run's stored answers and patches. No agent
is called; a judge is, where its check has changed. RUN is the latest by
default, and FILE the job file that it was given. The exit codes are those of run.`,
		Example:           "  agentbatch regrade\n  agentbatch regrade runs/friday suite.yaml",
		Args:              needs("a run and perhaps a job file", cobra.MaximumNArgs(2)),
		ValidArgsFunction: completeRun,
		RunE: func(cmd *cobra.Command, args []string) error {
			past, err := reopen(args)
			if err != nil {
				return err
			}
			defer past.Close() //nolint:errcheck // the journal is synced by then

			load, file := suite.Options{Providers: builtin.Providers(), Earlier: past.Scopes, Shard: past.Shard}, past.File()
			if len(args) == 2 {
				file = args[1]
			}
			s, err := suite.Load(file, load)
			if err != nil {
				return err
			}
			return run(cmd.Context(), newConsole(p, s, false), s, engine.Options{Resume: past, Regrade: true, Environ: append([]string{}, p.Environ...)})
		},
	}
}

// reopen opens a run that has begun: the latest, if none is named.
func reopen(args []string) (past *engine.Past, err error) {
	dir, err := runDir(args)
	if err != nil {
		return nil, err
	}
	if _, err := manifest.FirstPlan(dir); err != nil {
		return nil, fmt.Errorf("%s is not a run: %w", dir, err)
	}
	if past, err = engine.Reopen(dir); err == nil && past.File() == "" {
		return nil, errors.Join(fmt.Errorf("%s is a call, with no job file; call --resume applies new checks to it", dir), past.Close())
	}
	return past, err
}
