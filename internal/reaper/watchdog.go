package reaper

import (
	"bufio"
	"crypto/rand"
	"fmt"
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

// watch keeps a list of directories until its input ends, which is when its owner has gone.
func watch(mark Mark, input io.Reader) {
	signal.Ignore(syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	dirs := map[string]bool{}
	for lines := bufio.NewScanner(input); lines.Scan(); {
		if dir, err := strconv.Unquote(lines.Text()); err == nil && dirs[dir] {
			delete(dirs, dir)
		} else if err == nil {
			dirs[dir] = true
		}
	}
	mark.EndAll(lastGrace)
	for dir := range dirs {
		_ = RemoveAll(dir)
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
	fmt.Fprintf(watchdog(), "%q\n", dir) // first, so that there is no moment at which it could be left behind
	if err := os.Mkdir(dir, 0o700); err != nil {
		fmt.Fprintf(watchdog(), "%q\n", dir)
		return "", err
	}
	return dir, nil
}

// Remove removes a directory that [TempDir] made.
func Remove(dir string) error {
	err := RemoveAll(dir)
	if err == nil && dir != "" {
		fmt.Fprintf(watchdog(), "%q\n", dir) // said a second time, it is forgotten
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
