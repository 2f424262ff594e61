package cli

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"

	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/internal/report"
	"github.com/agentbatch/agentbatch/internal/spell"
)

func newShowCommand(p Process) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "show TRIAL [RUN]",
		Short: "Print one trial: its prompt, answer, checks, tool calls, patch and attempts",
		Long: `Print one trial: its prompt, answer, checks, tool calls, patch and attempts.

TRIAL is JOB/CASE/PROVIDER/REPEAT, or as much of its start as leaves one trial.
RUN is a run directory, the latest by default.`,
		Example:           "  agentbatch show triage/17/claude/1\n  agentbatch show triage/17 runs/friday --json",
		Args:              needs("a trial and perhaps a run", cobra.RangeArgs(1, 2)),
		ValidArgsFunction: completeTrial,
		RunE: func(_ *cobra.Command, args []string) error {
			view, err := openRun(args[1:])
			if err != nil {
				return err
			}
			defer view.Close()
			result, err := findTrial(view, args[0])
			if err != nil {
				return err
			}
			if asJSON {
				printLine(&console{Process: p}, result)
			} else {
				report.Trial(p.Stdout, view, result, p.styleOf(p.Stdout))
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the result as it is in the manifest")
	return cmd
}

func findTrial(view *manifest.View, wanted string) (*manifest.Result, error) {
	const mostNamed = 10
	var result manifest.Result
	var all, matching []string
	err := view.EachJSON(func(text []byte) error {
		id := gjson.GetBytes(text, "id").Str
		if all = append(all, id); !strings.HasPrefix(id+"/", strings.TrimSuffix(wanted, "/")+"/") {
			return nil
		}
		if matching = append(matching, id); len(matching) > 1 {
			return nil
		}
		return json.Unmarshal(text, &result)
	})
	switch {
	case err != nil:
		return nil, err
	case len(matching) > 1:
		return nil, fmt.Errorf("%q is the start of %d trials, such as: %s", wanted, len(matching), strings.Join(matching[:min(len(matching), mostNamed)], ", "))
	case len(matching) == 0 && view.Summary.Pending > 0:
		return nil, fmt.Errorf("%s has no result of %q yet", view.Dir, wanted)
	case len(matching) == 0:
		return nil, fmt.Errorf("%s: %s", view.Dir, spell.Unknown("trial", wanted, all))
	}
	return &result, nil
}
