package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/internal/terminal"
)

func newStopCommand(p Process) *cobra.Command {
	var abandoning bool
	cmd := &cobra.Command{
		Use:   "stop [RUN]",
		Short: "Stop a run, so that it can be resumed",
		Long: `Stop a run that is detached, or in another terminal, and wait until its agents
have ended and its manifest is written. RUN is a run directory, the latest by default.`,
		Example:           "  " + p.program() + " stop\n  " + p.program() + " stop runs/friday",
		Args:              needs("at most one run", cobra.MaximumNArgs(1)),
		ValidArgsFunction: completeRun,
		RunE: func(cmd *cobra.Command, args []string) error {
			dir, err := runDir(args)
			if err != nil {
				return err
			}
			wasLive, err := manifest.Stop(cmd.Context(), dir)
			if err != nil {
				return err
			}
			view, err := manifest.Open(dir)
			if err == nil && view.OnWorkers {
				view.Close()
				if wasLive = true; abandoning {
					err = abandon(view.Dir)
				} else {
					err = p.stopWorkers(cmd.Context(), view.Dir)
				}
				if err == nil {
					view, err = manifest.Open(dir)
				}
			}
			if err != nil {
				return err
			}
			defer view.Close()
			if !wasLive {
				fmt.Fprintln(p.Stderr, terminal.Line(dir), "was not running.")
			}
			printStatus(p, view)
			return nil
		},
	}
	if p.link != nil {
		cmd.Flags().BoolVar(&abandoning, "abandon", false, "give up what the workers have of a run with no submitter, and tell them nothing")
	}
	return cmd
}
