package process

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"

	"github.com/creack/pty"

	"github.com/agentbatch/agentbatch/internal/reaper"
	"github.com/agentbatch/agentbatch/providers"
)

// Terminal is a launcher that runs one command on a pseudo-terminal.
type Terminal struct{ ours, theirs *os.File }

// OpenTerminal makes a pseudo-terminal. Windows has none.
func OpenTerminal(columns, rows int) (*Terminal, error) {
	ours, theirs, err := pty.Open()
	if err != nil {
		return nil, fmt.Errorf("cannot open a pseudo-terminal: %w", err)
	}
	t := &Terminal{ours, theirs}
	if err := t.Resize(columns, rows); err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

// Resize changes the size, and signals that to the command.
func (t *Terminal) Resize(columns, rows int) error {
	return pty.Setsize(t.ours, &pty.Winsize{Cols: uint16(columns), Rows: uint16(rows)})
}

// Close lets go of the terminal.
func (t *Terminal) Close() { _ = errors.Join(t.ours.Close(), t.theirs.Close()) }

// Launch implements [providers.Launcher]. The caller ends keyboard once it has returned.
func (t *Terminal) Launch(ctx context.Context, command providers.Command, keyboard io.Reader, display io.Writer) (providers.Exit, error) {
	cmd := &exec.Cmd{
		Path: command.Argv[0], Args: command.Argv, Dir: command.Dir, Env: command.Env.Pairs(),
		Stdin: t.theirs, Stdout: t.theirs, Stderr: t.theirs, SysProcAttr: controlledByStdin(),
	}
	tree, err := reaper.Start(cmd)
	if err != nil {
		return providers.Exit{}, err
	}
	drained := make(chan struct{})
	go func() { _, _ = io.Copy(t.ours, keyboard) }()
	go func() {
		defer close(drained)
		_, _ = io.Copy(display, t.ours) // it ends with an error, when the other side is closed
	}()
	// An interactive shell ignores SIGTERM, and ends on a hang-up.
	spare := context.AfterFunc(ctx, func() { hangUp(cmd.Process) })
	defer spare()
	exit := Launcher{}.supervise(ctx, cmd, tree, false)
	t.theirs.Close()
	select {
	case <-drained:
	case <-time.After(stopGrace):
	}
	return exit, nil
}
