// Package process starts, watches and ends process trees.
package process

import (
	"context"
	"io"
	"os/exec"
	"sync"
	"time"

	"github.com/agentbatch/agentbatch/internal/reaper"
	"github.com/agentbatch/agentbatch/providers"
)

const (
	// stopGrace is how long a CLI gets to end its own commands, which run outside its process group.
	stopGrace = 5 * time.Second
	// strayGrace is how long the processes that it leaves behind get, between being asked and being killed.
	strayGrace = time.Second
	// pipeGrace is how long a process that has escaped the tree may hold our pipes.
	pipeGrace = time.Second
	tailSize  = 8 << 10
)

// Launcher runs commands on this machine.
type Launcher struct{}

// Launch implements [providers.Launcher].
func (Launcher) Launch(ctx context.Context, command providers.Command, stdin io.Reader, stdout io.Writer) (providers.Exit, error) {
	if err := ctx.Err(); err != nil {
		return providers.Exit{}, err
	}
	mark := reaper.NewMark()
	cmd := &exec.Cmd{Path: command.Argv[0], Args: command.Argv, Dir: command.Dir, Env: append(command.Env.Pairs(), mark.Variable()), SysProcAttr: reaper.OwnGroup()}
	streams, err := connect(cmd, command.OutputFile)
	if err != nil {
		return providers.Exit{}, err
	}
	if err := cmd.Start(); err != nil {
		streams.close()
		return providers.Exit{}, err
	}
	tree, stderr := mark.Adopt(cmd.Process.Pid), &tail{}
	streams.start(ctx, cmd.Process, stdin, stdout, stderr)

	exited := make(chan struct{})
	var stopping sync.WaitGroup
	stopping.Add(1)
	spare := context.AfterFunc(ctx, func() {
		defer stopping.Done()
		askToStop(cmd.Process, command.Interrupt)
		select {
		case <-exited:
		case <-time.After(stopGrace):
			kill(cmd.Process)
		}
	})
	_ = cmd.Wait() // ProcessState says it all
	close(exited)
	stopped := !spare()
	if stopped {
		stopping.Wait()
	}
	tree.End(strayGrace)
	kill(cmd.Process)
	streams.finish()

	exit := providers.Exit{Status: cmd.ProcessState.String(), StderrTail: stderr.String(), Stopped: stopped}
	if code := cmd.ProcessState.ExitCode(); code >= 0 {
		exit.Code = &code
	}
	return exit, nil
}
