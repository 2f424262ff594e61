package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/agentbatch/agentbatch/internal/isolation"
	"github.com/agentbatch/agentbatch/internal/process"
	"github.com/agentbatch/agentbatch/internal/workspace"
	"github.com/agentbatch/agentbatch/providers"
)

// shownOutput is how much of the end of a command's output a message holds, in bytes.
const shownOutput = 2000

func (c Check) run(ctx context.Context, subject Subject) (finding, error) {
	for _, hidden := range c.Copy {
		if err := workspace.Overlay(subject.Dir, hidden.From, hidden.To); err != nil {
			return finding{}, fmt.Errorf("copy the hidden files: %w", err)
		}
	}
	command := Command{Shell: c.Value, Argv: c.Argv, Timeout: c.Timeout}
	f := finding{expected: command.String() + " to exit with 0"}
	ran, err := command.Run(ctx, subject.Place, *subject.Text)
	f.holds, f.hopeless, f.found = ran.Succeeded, ran.Killed, ran.Account
	if err == nil && (f.holds == c.Not || f.hopeless) {
		err = ran.Doubt
	}
	return f, err
}

// Command is one of the user's, for a workspace: a line for the shell, or else an argv.
type Command struct {
	Shell   string
	Argv    []string
	Timeout time.Duration
}

func (c Command) String() string {
	return "`" + shorten(cmp.Or(strings.TrimSpace(c.Shell), strings.Join(c.Argv, " "))) + "`"
}

// Ran is how a command ended.
type Ran struct {
	// Killed is by its timeout or by a signal.
	Succeeded, Killed bool
	// Account is its exit status and the end of its output.
	Account string
	// Doubt, unless nil, is a reason for a failure that has nothing to do with the workspace.
	Doubt error
}

// Run runs the command. The error is for one that could not run, which says nothing of the workspace.
// A program that is missing from the workspace itself is a failure, since the agent may have been meant to write it.
func (c Command) Run(ctx context.Context, place Place, stdin string) (Ran, error) {
	argv, absent, err := c.argvIn(place)
	if absent {
		return Ran{Account: err.Error()}, nil
	} else if err != nil {
		return Ran{}, err
	}
	command := providers.Command{Argv: argv, Dir: place.Dir, Env: place.Env.With(map[string]string{"PWD": place.Dir})}
	if place.Cell != nil {
		command.Cell = place.Cell.Cell(place.Cell.Private, c.mounts(place)...)
	}

	running, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	stdout := &process.Tail{}
	exit, err := isolation.Launcher{}.Launch(running, command, strings.NewReader(stdin), stdout)
	if ctx.Err() != nil {
		return Ran{}, errors.New("the run was stopped while it ran")
	} else if err != nil {
		return Ran{}, err
	}
	if complaint := c.complaintOfShell(ctx, place, exit); complaint != "" {
		return Ran{}, fmt.Errorf("%s could not run: %s", c, complaint)
	}

	ran := Ran{Succeeded: exit.Is(0), Killed: exit.Stopped || exit.Code == nil, Account: exit.Status}
	if !ran.Succeeded {
		ran.Doubt = c.outOfSight(place, command, stdout.String()+"\n"+exit.StderrTail)
	}
	if exit.Stopped {
		ran.Account = fmt.Sprint("no exit within ", c.Timeout)
	}
	if output := strings.TrimSpace(endOf(stdout.String()) + "\n" + endOf(exit.StderrTail)); output != "" {
		ran.Account += ": " + output
	}
	return ran, nil
}

// argvIn finds the program. absent says that it is the agent's own which cannot be run.
func (c Command) argvIn(place Place) (argv []string, absent bool, err error) {
	if argv = slices.Clone(c.Argv); len(argv) == 0 {
		argv = []string{"sh", "-c", c.Shell}
	}
	inWorkspace := !filepath.IsAbs(argv[0]) && filepath.Base(argv[0]) != argv[0]
	if inWorkspace {
		argv[0] = filepath.Join(place.Dir, argv[0])
	}
	// Only inside can it be told where a name or a link leads.
	if _, notLink := os.Readlink(argv[0]); place.Cell != nil && (!inWorkspace || notLink == nil) {
		return argv, false, nil
	}
	argv[0], err = place.Env.LookPath(argv[0])
	return argv, err != nil && inWorkspace && !place.isUsers(c.Argv[0]), err
}

// endOf starts at a whole word, so that no part of a secret is left to escape masking.
func endOf(output string) string {
	if output = strings.TrimSpace(output); len(output) <= shownOutput {
		return output
	}
	_, rest, _ := strings.Cut(output[len(output)-shownOutput:], " ")
	return "…" + rest
}
