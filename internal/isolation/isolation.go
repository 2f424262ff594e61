// Package isolation wraps commands in a sandbox, a container or a screen session.
package isolation

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/agentbatch/agentbatch/internal/process"
	"github.com/agentbatch/agentbatch/internal/reaper"
	"github.com/agentbatch/agentbatch/providers"
)

// wrapper is a command in its isolation. To make one changes nothing.
type wrapper interface {
	command() providers.Command
	launch(ctx context.Context, stdin io.Reader, stdout io.Writer) (providers.Exit, error)
}

// wrap returns a wrapper even with an error for a program that is missing, so that it can be shown.
func wrap(ctx context.Context, command providers.Command) (wrapper, error) {
	switch command = withOwnCell(command); command.Cell.Type {
	case providers.Sandbox:
		return newSandbox(command)
	case providers.Container:
		return newContainer(ctx, command)
	case providers.Screen:
		return newScreen(command)
	default:
		return nil, fmt.Errorf("there is no isolation of type %q", command.Cell.Type)
	}
}

// withOwnCell returns a command whose cell can be added to, with each ~ in it resolved.
func withOwnCell(command providers.Command) providers.Command {
	command.Cell = new(*command.Cell)
	command.Cell.Mounts = slices.Clone(command.Cell.Mounts)
	for i, m := range command.Cell.Mounts {
		if name, inHome := strings.CutPrefix(m.Path, "~"); inHome {
			command.Cell.Mounts[i].Path = filepath.Join(command.Env.Home(), name)
		}
	}
	return command
}

// Launcher runs commands on this machine, each in its cell if it has one.
type Launcher struct{}

// Launch implements [providers.Launcher]. An isolation that fails is an error, and never an exit of the command.
func (Launcher) Launch(ctx context.Context, command providers.Command, stdin io.Reader, stdout io.Writer) (providers.Exit, error) {
	if command.Cell == nil {
		return process.Launcher{}.Launch(ctx, command, stdin, stdout)
	}
	wrapped, err := wrap(ctx, command)
	if err != nil {
		return providers.Exit{}, err
	}
	return wrapped.launch(ctx, stdin, stdout)
}

// Wrap returns what would be started for a command.
func Wrap(ctx context.Context, command providers.Command) providers.Command {
	if command.Cell != nil && len(command.Argv) > 0 {
		if wrapped, _ := wrap(ctx, command); wrapped != nil {
			return wrapped.command()
		}
	}
	return command
}

// Check tries an isolation out, at no cost.
func Check(ctx context.Context, isolation *providers.Isolation, env providers.Env) error {
	private, err := reaper.TempDir()
	if err != nil {
		return err
	}
	defer reaper.Remove(private) //nolint:errcheck // the finding stands
	command := providers.Command{Argv: []string{"/bin/sh", "-c", ":"}, Dir: private + "/work", Env: env, Cell: isolation.Cell(private)}
	if err := makeDir(command.Dir); err != nil {
		return err
	}
	exit, err := Launcher{}.Launch(ctx, command, strings.NewReader(""), io.Discard)
	if errors.Is(err, errNoSuchProgram) && isolation.Is(providers.Container) { // an image need not have a shell
		return nil
	} else if err == nil && !exit.Is(0) {
		err = fmt.Errorf("isolation %q does not work: %s: %s", isolation.Type, exit.Status, strings.TrimSpace(exit.StderrTail))
	}
	return err
}

// needed finds a program that an isolation needs. One that is missing is returned by name.
func needed(command providers.Command, program, install string) (string, error) {
	path, err := providers.Env{Inherited: command.Env.Inherited}.LookPath(program)
	if err != nil {
		return program, fmt.Errorf("isolation %q needs %s: %s", command.Cell.Type, install, err.Error())
	}
	return path, nil
}

var unsafeInName = regexp.MustCompile(`[^A-Za-z0-9_.]+`)

// nameOf returns a name that both screen and the container engines take. The end of a long one tells trials apart.
func nameOf(cell *providers.Cell) string {
	const longest = 60 // a session is a socket, whose whole path has at most 107 bytes
	name := strings.TrimLeft(unsafeInName.ReplaceAllString(cell.Name, "-"), "-._")
	if len(name) > longest {
		name = name[:longest/2] + name[len(name)-longest/2:]
	}
	if name == "" {
		return "agentbatch"
	}
	return name
}

// bySignal reads the codes with which a wrapper says that its command has crashed or was killed. Gemini has its own use for others above 128.
func bySignal(exit providers.Exit) providers.Exit {
	const base = 128
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGSEGV, syscall.SIGABRT} {
		if exit.Code != nil && *exit.Code == base+int(signal) {
			exit.Code, exit.Status = nil, "signal: "+signal.String()
		}
	}
	return exit
}
