// Package process starts, watches and ends process trees.
package process

import (
	"context"
	"errors"
	"io"
	"os/exec"
	"sync"
	"syscall"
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

// Launcher runs commands on this machine, as they are. Package isolation wraps them.
type Launcher struct {
	// SparesLeader is for a wrapper that would not pass a signal on: the rest of the tree is asked to stop.
	SparesLeader bool
	// SparesHelpers is for a container's engine, whose helpers clean up after it has exited.
	SparesHelpers bool
}

// Launch implements [providers.Launcher].
func (l Launcher) Launch(ctx context.Context, command providers.Command, stdin io.Reader, stdout io.Writer) (providers.Exit, error) {
	if err := ctx.Err(); err != nil {
		return providers.Exit{}, err
	}
	cmd, streams, tree, err := start(command)
	// A program that has just been written is still open in a fork of ours, until that one execs.
	for tries := 0; errors.Is(err, syscall.ETXTBSY) && tries < 100; tries++ {
		time.Sleep(10 * time.Millisecond)
		cmd, streams, tree, err = start(command)
	}
	if err != nil {
		return providers.Exit{}, err
	}
	stderr := &Tail{}
	streams.start(ctx, cmd.Process, stdin, stdout, stderr)
	exit := l.supervise(ctx, cmd, tree, command.Interrupt)
	streams.finish()
	exit.StderrTail = stderr.String()
	return exit, nil
}

// supervise waits for a command, stops it once ctx is done, and ends what it leaves running.
func (l Launcher) supervise(ctx context.Context, cmd *exec.Cmd, tree reaper.Tree, interrupt bool) providers.Exit {
	exited := make(chan struct{})
	var stopping sync.WaitGroup
	stopping.Add(1)
	spare := context.AfterFunc(ctx, func() {
		defer stopping.Done()
		signal := syscall.SIGTERM
		if interrupt {
			signal = syscall.SIGINT
		}
		if l.SparesLeader {
			tree.Signal(signal)
		} else {
			askToStop(cmd.Process, signal)
		}
		suspend(cmd.Process, false)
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
	if l.SparesHelpers {
		tree.Forget()
	} else {
		tree.End(strayGrace)
		kill(cmd.Process)
	}

	exit := providers.Exit{Status: cmd.ProcessState.String(), Stopped: stopped}
	if code := cmd.ProcessState.ExitCode(); code >= 0 {
		exit.Code = &code
	}
	return exit
}

func start(command providers.Command) (*exec.Cmd, *streams, reaper.Tree, error) {
	cmd := &exec.Cmd{Path: command.Argv[0], Args: command.Argv, Dir: command.Dir, Env: command.Env.Pairs()}
	streams, err := connect(cmd, command.OutputFile)
	if err != nil {
		return nil, nil, reaper.Tree{}, err
	}
	tree, err := reaper.Start(cmd)
	if err != nil {
		streams.close()
	}
	return cmd, streams, tree, err
}
