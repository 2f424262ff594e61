package cli

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/agentbatch/agentbatch/internal/reaper"
)

const (
	// detachedVariable tells a process that it is the one in the background.
	detachedVariable = "AGENTBATCH_DETACHED=1"
	// begunPrefix starts the line with which that process names its run. No log holds a NUL.
	begunPrefix = "\x00"
	logFile     = "agentbatch.log"
)

// detach starts this same command in a session of its own, and passes on what it says until its run has begun.
func detach(ctx context.Context, p Process, stdin string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	output, theirs, err := os.Pipe()
	if err != nil {
		return err
	}
	defer output.Close()
	cmd := &exec.Cmd{
		Path: self, Args: append([]string{self}, p.Args...), Env: append(slices.Clone(p.Environ), detachedVariable),
		Stdin: strings.NewReader(stdin), Stdout: theirs, Stderr: theirs, SysProcAttr: reaper.OwnGroup(),
	}
	if err := errors.Join(cmd.Start(), theirs.Close()); err != nil {
		return err
	}
	ctx, release := p.stopOnSignal(ctx)
	defer release()
	defer context.AfterFunc(ctx, func() { _ = cmd.Process.Signal(syscall.SIGTERM) })()

	for lines := bufio.NewReader(output); err == nil; {
		var line string
		line, err = lines.ReadString('\n')
		quoted, begun := strings.CutPrefix(strings.TrimSuffix(line, "\n"), begunPrefix)
		if dir, err := strconv.Unquote(quoted); begun && err == nil {
			fmt.Fprintln(p.Stdout, dir)
			printStep(p.Stderr, "Watch", local, "status", dir)
			printStep(p.Stderr, "Stop", p.program(), "stop", dir)
			return nil
		}
		fmt.Fprint(p.Stderr, line)
	}
	_ = cmd.Wait() // it has said why
	return &exitError{code: max(cmd.ProcessState.ExitCode(), exitBadInput)}
}

// outlet is the output of the process in the background: its starter's pipe, and from the run's beginning the run's log.
type outlet struct {
	mu sync.Mutex
	to io.Writer
	// early is what has been said before that.
	early *bytes.Buffer
}

// inBackground returns the process with its outlet, if it is the one that [detach] has started.
func (p Process) inBackground() Process {
	if slices.Contains(p.Environ, detachedVariable) {
		p.outlet = &outlet{to: p.Stderr, early: &bytes.Buffer{}}
		p.Stdout, p.Stderr = p.outlet, p.outlet
		p.Environ = slices.DeleteFunc(slices.Clone(p.Environ), func(pair string) bool { return pair == detachedVariable })
	}
	return p
}

func (o *outlet) Write(text []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.early != nil {
		o.early.Write(text)
	}
	return o.to.Write(text)
}

// begin lets the starter go. A nil outlet has none.
func (o *outlet) begin(dir string) {
	if o == nil {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	starter := o.to
	o.to = io.Discard // a run is worth more than its log
	if log, err := os.OpenFile(filepath.Join(dir, logFile), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600); err == nil {
		o.to = log
		_, _ = o.early.WriteTo(log)
		_ = debug.SetCrashOutput(log, debug.CrashOptions{})
	}
	o.early = nil
	fmt.Fprintf(starter, "%s%q\n", begunPrefix, dir)
}
