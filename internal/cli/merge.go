package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/agentbatch/agentbatch/engine/manifest"
)

func newMergeCommand(p Process) *cobra.Command {
	var out string
	cmd := &cobra.Command{
		Use:   "merge RUN... --out DIR",
		Short: "Join the shards of a run into one",
		Long: `Join all the shards of a run into the run that one machine would have written.
The exit codes are those of run, for the whole.`,
		Example:           "  agentbatch merge shards/* --out results",
		Args:              needs("the shards' run directories", cobra.MinimumNArgs(1)),
		ValidArgsFunction: completeRun,
		RunE: func(_ *cobra.Command, shards []string) error {
			if out == "" {
				return errors.New("--out: name the directory for the whole run")
			}
			overview, err := manifest.Merge(out, shards...)
			if errors.Is(err, manifest.ErrExists) {
				return fmt.Errorf("%w; choose another --out", err)
			} else if err != nil {
				return err
			}
			printSummary(p, p.Stdout, overview, out, resumeWords(overview.Run.File, out), nil)
			return verdictOn(overview)
		},
	}
	cmd.Flags().StringVar(&out, "out", "", "write the run to this `directory`")
	return cmd
}
