package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/agentbatch/agentbatch/engine"
	"github.com/agentbatch/agentbatch/internal/compare"
	"github.com/agentbatch/agentbatch/internal/report"
)

func newCompareCommand(p Process) *cobra.Command {
	var jobs, labels []string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "compare [RUN [RUN]]",
		Short: "Say whether two runs, providers or jobs really differ",
		Long: `Pair the cases of two runs, two providers or two jobs, and report the second
minus the first, with its interval. RUN is the latest by default.`,
		Example: `  agentbatch compare runs/monday runs/tuesday
  agentbatch compare --provider claude,codex
  agentbatch compare runs/tuesday --job without-skill,with-skill`,
		Args:              needs("at most two runs", cobra.MaximumNArgs(2)),
		ValidArgsFunction: completeRun,
		RunE: func(_ *cobra.Command, runs []string) error {
			if len(jobs) > 2 || len(labels) > 2 || max(len(runs), len(jobs), len(labels)) < 2 {
				return errors.New("compare takes two runs, or two names in --provider or --job; see agentbatch compare --help")
			}
			if len(runs) == 0 {
				latest, err := engine.Latest("")
				if runs = []string{latest}; err != nil {
					return err
				}
			}
			side := func(i int) compare.Side {
				return compare.Side{Run: ofTwo(runs, i), Job: ofTwo(jobs, i), Provider: ofTwo(labels, i)}
			}
			comparison, err := compare.Of(side(0), side(1))
			if err != nil {
				return err
			}
			if asJSON {
				printLine(&console{Process: p}, comparison)
			} else {
				report.Comparison(p.Stdout, comparison)
			}
			return nil
		},
	}
	cmd.Flags().StringSliceVar(&labels, "provider", nil, "two `labels` to compare, or one to keep")
	cmd.Flags().StringSliceVar(&jobs, "job", nil, "two `ids` to compare, or one to keep")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the comparison as JSON")
	completeGroups(cmd)
	return cmd
}

// ofTwo returns the value for one side. A single value is for both.
func ofTwo(values []string, side int) string {
	if len(values) == 0 {
		return ""
	}
	return values[min(side, len(values)-1)]
}
