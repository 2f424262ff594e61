package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/agentbatch/agentbatch/engine/suite"
	"github.com/agentbatch/agentbatch/internal/terminal"
	"github.com/agentbatch/agentbatch/providers/builtin"
)

func newValidateCommand(p Process) *cobra.Command {
	return &cobra.Command{
		Use:               "validate FILE...",
		Short:             "Check job files, with no CLI installed and nothing spent",
		Example:           "  agentbatch validate suites/*.yaml",
		Args:              needs("one or more job files", cobra.MinimumNArgs(1)),
		ValidArgsFunction: completeJobFile,
		RunE: func(_ *cobra.Command, paths []string) error {
			var all suite.Faults
			for _, path := range paths {
				s, err := suite.Load(path, suite.Options{Providers: builtin.Providers()})
				if faults, ok := errors.AsType[suite.Faults](err); ok {
					all = append(all, faults...)
					continue
				}
				fmt.Fprintf(p.Stdout, "%s: ok, %s\n", terminal.Line(path), sizeOf(s))
			}
			if len(all) > 0 {
				return all
			}
			return nil
		},
	}
}

func sizeOf(s *suite.Suite) string {
	return terminal.Count(s.Len(), "trial") + " in " + terminal.Count(len(s.Jobs), "job")
}
