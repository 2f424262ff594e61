package reaper

import (
	"bufio"
	"context"
	"crypto/rand"
	"encoding/json"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	watchdogVariable = "AGENTBATCH_WATCHDOG"
	// lastGrace is how long the agents get to end by themselves once nobody waits for their answers.
	lastGrace = 3 * time.Second
)

// The watchdog is this same program, started again. Taking it over here lets any program that uses the library have one.
func init() {
	if mark, err := strconv.ParseUint(os.Getenv(watchdogVariable), 10, 64); err == nil {
		watch(Mark(mark), os.Stdin)
		os.Exit(0)
	}
}

// Chore is what is left to the watchdog: a directory to remove, or a command that removes something else.
type Chore struct {
	Dir       string   `json:",omitempty"`
	Argv, Env []string `json:",omitempty"`
}

// Toggle tells the watchdog of a chore or, the second time, has it forget it.
func (c Chore) Toggle() {
	line, _ := json.Marshal(c) // strings always encode
	_, _ = watchdog().Write(append(line, '\n'))
}

// Run runs the chore's command, if it has one.
func (c Chore) Run() {
	if len(c.Argv) > 0 {
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		cmd := exec.CommandContext(ctx, c.Argv[0], c.Argv[1:]...)
		cmd.Env, cmd.SysProcAttr = c.Env, OwnGroup()
		_ = cmd.Run() // there may be nothing left to remove
	}
}

// watch keeps a list of chores until its input ends, which is when its owner has gone.
func watch(mark Mark, input io.Reader) {
	signal.Ignore(syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	chores := map[string]Chore{}
	for lines := bufio.NewReader(input); ; {
		var chore Chore
		line, err := lines.ReadString('\n')
		if err != nil {
			break
		} else if _, known := chores[line]; known {
			delete(chores, line)
		} else if json.Unmarshal([]byte(line), &chore) == nil {
			chores[line] = chore
		}
	}
	runAll := func() {
		var running sync.WaitGroup
		for _, chore := range chores {
			running.Go(chore.Run)
		}
		running.Wait()
	}
	runAll() // while a container's engine is whole
	mark.EndAll(lastGrace)
	runAll() // for one that it was still making
	for _, chore := range chores {
		_ = RemoveAll(chore.Dir)
	}
}

// watchdog starts the one watchdog of this process, and returns its input. Where none can be started, all else still works.
var watchdog = sync.OnceValue(func() io.Writer {
	path, _ := ownExecutable()
	cmd := &exec.Cmd{
		Path: path, Args: []string{"watchdog"}, Dir: string(filepath.Separator), SysProcAttr: OwnGroup(),
		Env: []string{watchdogVariable + "=" + strconv.FormatUint(uint64(owner), 10)},
	}
	input, err := cmd.StdinPipe()
	if err != nil || cmd.Start() != nil {
		return io.Discard
	}
	return input
})

// TempDir makes a private directory that does not outlive this process. Its
// path has no links in it, because CLIs compare resolved paths.
func TempDir() (string, error) {
	parent, err := filepath.Abs(os.TempDir())
	if err == nil {
		parent, err = filepath.EvalSymlinks(parent)
	}
	if err != nil {
		return "", err
	}
	dir := filepath.Join(parent, "agentbatch-"+strings.ToLower(rand.Text()[:12]))
	Chore{Dir: dir}.Toggle() // first, so that there is no moment at which it could be left behind
	if err := os.Mkdir(dir, 0o700); err != nil {
		Chore{Dir: dir}.Toggle()
		return "", err
	}
	return dir, nil
}

// Remove removes a directory that [TempDir] made.
func Remove(dir string) error {
	err := RemoveAll(dir)
	if err == nil && dir != "" {
		Chore{Dir: dir}.Toggle()
	}
	return err
}

// RemoveAll is [os.RemoveAll] that also removes read-only directories, which tools such as Go's leave behind.
func RemoveAll(path string) error {
	if os.RemoveAll(path) == nil {
		return nil
	}
	_ = filepath.WalkDir(path, func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(path)
}
