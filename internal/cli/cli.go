// Package cli is the agentbatch command line.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/agentbatch/agentbatch/engine"
	"github.com/agentbatch/agentbatch/engine/suite"
	"github.com/agentbatch/agentbatch/internal/spell"
	"github.com/agentbatch/agentbatch/internal/terminal"
)

// The exit codes. A run that a signal stops exits with 128 plus its number.
const (
	exitGateMet    = 0
	exitGateMissed = 1
	exitBadInput   = 2
	exitIncomplete = 3
)

// Process is what the operating system gives a program.
type Process struct {
	Args           []string
	Environ        []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// exitError ends the program with a code. Any other error is bad input.
type exitError struct {
	code  int
	cause error // nil when all has been said
}

func (e *exitError) Error() string { return fmt.Sprint(e.cause) }

// Main runs the command line and returns its exit code.
func Main(ctx context.Context, p Process) int {
	root := newRoot(p)
	err := root.ExecuteContext(ctx)
	if err == nil {
		return exitGateMet
	}
	code := exitBadInput
	if exit, ok := errors.AsType[*exitError](err); ok {
		code, err = exit.code, exit.cause
	}
	if faults, ok := errors.AsType[suite.Faults](err); ok {
		printFaults(p.Stderr, faults)
	} else if err != nil {
		for line := range strings.Lines(err.Error()) {
			if line = strings.TrimSpace(line); line != "" {
				fmt.Fprintln(p.Stderr, "agentbatch:", terminal.Line(line))
			}
		}
	}
	return code
}

func newRoot(p Process) *cobra.Command {
	root := &cobra.Command{
		Use:           "agentbatch",
		Short:         "Run a YAML file of prompts through your coding-agent CLIs",
		Version:       engine.Version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetArgs(p.Args)
	root.SetOut(p.Stdout)
	root.SetErr(p.Stderr)
	root.SetFlagErrorFunc(explainFlag)

	logging := addLogFlags(root.PersistentFlags())
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		log, err := logging.logger(p)
		cmd.SetContext(log.WithContext(cmd.Context()))
		return err
	}
	root.AddCommand(newRunCommand(p), newValidateCommand(p), newCompareCommand(p), newRegradeCommand(p), newCallCommand(p), newDoctorCommand(p), &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		Run:   func(*cobra.Command, []string) { fmt.Fprintln(p.Stdout, "agentbatch version", root.Version) },
	})
	return root
}

func explainFlag(cmd *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok || unknown.GetSpecifiedShortnames() != "" {
		return err
	}
	var names []string
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
	if nearest, ok := spell.Nearest(unknown.GetSpecifiedName(), names); ok {
		return fmt.Errorf("%w; did you mean --%s?", err, nearest)
	}
	return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
}

// needs says what is missing when a command has the wrong number of arguments.
func needs(what string, check cobra.PositionalArgs) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if check(cmd, args) != nil {
			return fmt.Errorf("%s takes %s; see %s --help", cmd.Name(), what, cmd.CommandPath())
		}
		return nil
	}
}
