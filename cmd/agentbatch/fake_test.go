package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/agentbatch/agentbatch/internal/reaper"
)

// fake is an agent that does what its prompt says, a line at a time, with $NAME filled in.
func fake() {
	prompt, _ := io.ReadAll(os.Stdin)
	for line := range strings.Lines(string(prompt)) {
		verb, rest, _ := strings.Cut(os.ExpandEnv(strings.TrimSpace(line)), " ")
		if err := act(verb, rest); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(99)
		}
	}
}

func act(verb, rest string) error {
	number, _ := strconv.Atoi(rest)
	switch verb {
	case "":
	case "say":
		fmt.Print(rest)
	case "warn":
		fmt.Fprintln(os.Stderr, rest)
	case "cat":
		content, err := os.ReadFile(rest)
		fmt.Print(string(content))
		return err
	case "list":
		entries, err := os.ReadDir(".")
		fmt.Print(entries)
		return err
	case "flood":
		for {
			fmt.Print(strings.Repeat("x", 1<<16))
		}
	case "exit":
		os.Exit(number)
	case "hang":
		time.Sleep(10 * time.Minute)
	case "ignore-term":
		signal.Ignore(syscall.SIGTERM)
	case "pid":
		return os.WriteFile(rest, []byte(strconv.Itoa(os.Getpid())), 0o600)
	case "spawn", "escape":
		return spawn(rest, verb == "escape")
	case "sleep":
		time.Sleep(time.Duration(number) * time.Millisecond)
	case "log": // FILE TEXT adds a line
		path, text, _ := strings.Cut(rest, " ")
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
		if err == nil {
			_, err = fmt.Fprintln(file, text)
		}
		return errors.Join(err, file.Close())
	case "unless", "once": // FILE VERB… acts if there is no such file; once also makes it
		path, then, _ := strings.Cut(rest, " ")
		if _, err := os.Stat(path); err != nil {
			if verb == "once" {
				_ = os.WriteFile(path, nil, 0o600)
			}
			verb, rest, _ = strings.Cut(then, " ")
			return act(verb, rest)
		}
	case "crowd":
		return crowd(strings.Fields(rest))
	default:
		return fmt.Errorf("unknown verb %q", verb)
	}
	return nil
}

// spawn leaves a child that hangs, ignores SIGTERM and holds our output. One that escapes
// is also in a session of its own, with no environment.
func spawn(pidFile string, escapes bool) error {
	child := exec.Command("fake") //nolint:noctx // it is meant to be left behind
	child.Stdin, child.Stdout = strings.NewReader("ignore-term\npid "+pidFile+"\nhang"), os.Stdout
	if escapes {
		time.Sleep(200 * time.Millisecond) // as any real CLI takes to start
		child.SysProcAttr, child.Env = reaper.OwnGroup(), []string{}
	}
	err := child.Start()
	for ; err == nil; time.Sleep(10 * time.Millisecond) {
		if pid, _ := os.ReadFile(pidFile); len(pid) > 0 {
			break
		}
	}
	return err
}

// crowd DIR N waits until N agents have been in DIR together, and fails if there are ever more.
func crowd(args []string) error {
	dir, full := args[0], args[0]+".full"
	limit, _ := strconv.Atoi(args[1])
	me := filepath.Join(dir, strconv.Itoa(os.Getpid()))
	if err := os.MkdirAll(me, 0o700); err != nil {
		return err
	}
	defer os.Remove(me)
	for {
		time.Sleep(50 * time.Millisecond)
		present, _ := os.ReadDir(dir)
		if len(present) > limit {
			return fmt.Errorf("%d agents at once", len(present))
		}
		if _, err := os.Stat(full); err == nil || len(present) == limit {
			return os.WriteFile(full, nil, 0o600)
		}
	}
}

// alive reports whether a process runs. A zombie that nobody has reaped does not.
func alive(pid int) bool {
	if stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid)); err == nil {
		return !strings.Contains(string(stat), ") Z ")
	}
	process, err := os.FindProcess(pid)
	return err == nil && process.Signal(syscall.Signal(0)) == nil
}
