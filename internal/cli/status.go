package cli

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/agentbatch/agentbatch/engine"
	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/internal/report"
)

func newStatusCommand(p Process) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "status [RUN]",
		Short: "Show how far a run has come",
		Long: `Show how far a run has come: one that is running, has ended, or was cut short.
RUN is a run directory, the latest by default.`,
		Example:           "  agentbatch status\n  agentbatch status runs/friday --json",
		Args:              needs("at most one run", cobra.MaximumNArgs(1)),
		ValidArgsFunction: completeRun,
		RunE: func(_ *cobra.Command, args []string) error {
			view, err := openRun(args)
			if err != nil {
				return err
			}
			defer view.Close()
			if asJSON {
				printLine(&console{Process: p}, statusOf(view))
				return nil
			}
			printStatus(p, view)
			return nil
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the status as JSON")
	return cmd
}

func printStatus(p Process, view *manifest.View) {
	report.Status(p.Stdout, view, time.Now(), p.styleOf(p.Stdout))
	resume := resumeWordsOf(view)
	if view.Live {
		resume = nil
		fmt.Fprintln(p.Stdout)
	} else if view.OnWorkers {
		resume = []string{remote, "attach", view.Dir}
	}
	printNextSteps(p.Stdout, view.Overview, view.Dir, resume, nil)
}

type status struct {
	Dir      string `json:"dir"`
	State    string `json:"state"`
	Complete bool   `json:"complete"`
	GateMet  bool   `json:"gate_met"`
	manifest.Counts
	*manifest.Progress
}

func statusOf(view *manifest.View) status {
	s := status{view.Dir, "interrupted", view.Run.Complete, view.Summary.GateMet(), view.Summary.Counts, view.Progress}
	switch {
	case view.Live:
		s.State = "running"
	case view.OnWorkers:
		s.State = "unattached"
	case view.Run.EndedAt != nil:
		s.State = "ended"
	}
	return s
}

// runDir returns the run that the first argument names or, with none, the latest.
func runDir(args []string) (string, error) {
	if len(args) == 0 {
		return engine.Latest("")
	}
	if args[0] == "" { // as an unset shell variable is
		return "", errors.New("the run's name is empty")
	}
	return args[0], nil
}

func openRun(args []string) (*manifest.View, error) {
	dir, err := runDir(args)
	if err != nil {
		return nil, err
	}
	return manifest.Open(dir)
}
