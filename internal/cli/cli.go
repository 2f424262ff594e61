// Package cli is the agentbatch command line.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/term"

	"github.com/agentbatch/agentbatch/engine"
	"github.com/agentbatch/agentbatch/engine/suite"
	"github.com/agentbatch/agentbatch/internal/spell"
	"github.com/agentbatch/agentbatch/internal/terminal"
	"github.com/agentbatch/agentbatch/providers"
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

	// footer is Stderr, for the log and the bars that stand below it.
	footer *terminal.Footer
	log    *logFlags
	// outlet is set in a process that has been detached.
	outlet *outlet
	// link is set in the program that has workers.
	link *link
}

// styleOf colours only a terminal, and only if the user has not asked for none.
func (p Process) styleOf(stream io.Writer) terminal.Style {
	env := providers.Env{Inherited: p.Environ}
	if !isTerminal(stream) {
		return terminal.Style{}
	}
	width, _, _ := term.GetSize(int(stream.(*os.File).Fd()))
	return terminal.Style{Coloured: env.Get("NO_COLOR") == "" && env.Get("TERM") != "dumb", Width: width}
}

// exitError ends the program with a code. Any other error is bad input.
type exitError struct {
	code  int
	cause error // nil when all has been said
}

func (e *exitError) Error() string { return fmt.Sprint(e.cause) }

// Main runs the command line and returns its exit code.
func Main(ctx context.Context, p Process) int {
	p = p.inBackground()
	return p.execute(ctx, newRoot(p))
}

func (p Process) execute(ctx context.Context, root *cobra.Command) int {
	root.AddCommand(&cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		Run:   func(*cobra.Command, []string) { fmt.Fprintln(p.Stdout, root.Name(), "version", root.Version) },
	})
	root.InitDefaultCompletionCmd()
	if completion, _, err := root.Find([]string{"completion"}); err == nil { // or it would answer an unknown shell with help, and succeed
		completion.Args, completion.RunE = cobra.ArbitraryArgs, func(*cobra.Command, []string) error {
			return errors.New("completion takes one of: bash, fish, powershell, zsh")
		}
	}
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
				fmt.Fprintln(p.Stderr, root.Name()+":", terminal.Line(line))
			}
		}
	}
	return code
}

func newRoot(p Process) *cobra.Command {
	root := &cobra.Command{
		Use:   local,
		Short: "Run a YAML file of prompts through your coding-agent CLIs",
		Example: `  agentbatch init                   write a job file for the CLIs that you have
  agentbatch run agentbatch.yaml    run it
  agentbatch report -o report.html  read the results in a browser`,
	}
	p = p.setUp(root)
	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Write a suite:", []*cobra.Command{newInitCommand(p), newSchemaCommand(p), newValidateCommand(p)}},
		{"Run:", []*cobra.Command{newCallCommand(p), newCaptureCommand(p), newDoctorCommand(p), newRunCommand(p), newStopCommand(p)}},
		{"Read a run:", []*cobra.Command{newCompareCommand(p), newMergeCommand(p), newRegradeCommand(p), newReportCommand(p), newShowCommand(p), newStatusCommand(p)}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, cmd := range group.commands {
			cmd.GroupID = group.title
			root.AddCommand(cmd)
		}
	}
	return root
}

// setUp gives a program's first command its streams and its log, and returns the process with that log.
func (p Process) setUp(root *cobra.Command) Process {
	root.Version, root.SilenceErrors, root.SilenceUsage = engine.Version(), true, true
	root.SetArgs(p.Args)
	root.SetOut(p.Stdout)
	root.SetErr(p.Stderr)
	root.SetFlagErrorFunc(explainFlag)

	p.footer, p.log = &terminal.Footer{Out: p.Stderr}, addLogFlags(root)
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		log, err := p.log.logger(p)
		cmd.SetContext(log.WithContext(cmd.Context()))
		return err
	}
	return p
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
			if cmd.Flags().Changed("keep") && len(args) > 1 {
				return fmt.Errorf("%s takes %s; a value for --keep goes after an equals sign, as in --keep=failed", cmd.Name(), what)
			}
			return fmt.Errorf("%s takes %s; see %s --help", cmd.Name(), what, cmd.CommandPath())
		}
		return nil
	}
}

// refuseEmpty refuses the values that would otherwise read as "not given", such as an unset shell variable's.
func refuseEmpty(cmd *cobra.Command, flags ...string) (err error) {
	for _, name := range flags {
		if flag := cmd.Flags().Lookup(name); flag.Changed && strings.Trim(flag.Value.String(), "[]") == "" {
			err = errors.Join(err, fmt.Errorf("--%s: this cannot be empty", name))
		}
	}
	return err
}
