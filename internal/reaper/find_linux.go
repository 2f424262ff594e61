package reaper

import (
	"bytes"
	"fmt"
	"iter"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// stamp also puts the mark in a resource limit that Linux no longer uses. Unlike
// the environment, which shells and sandboxes clear, it is always inherited.
func stamp(pid int, mark Mark) {
	_ = unix.Prlimit(pid, unix.RLIMIT_LOCKS, &unix.Rlimit{Cur: uint64(mark), Max: unix.RLIM_INFINITY}, nil)
}

// markedFile is a descriptor that shells do not use.
const markedFile = 19

// attach gives a command an open file named after the mark. It covers a shell that
// clears the environment for a child in the moment before the stamp, and keeps its files.
func attach(cmd *exec.Cmd, mark Mark) (release func()) {
	descriptor, err := unix.MemfdCreate(mark.variable(), unix.MFD_CLOEXEC)
	if err != nil {
		return func() {}
	}
	file := os.NewFile(uintptr(descriptor), "mark")
	cmd.ExtraFiles = append(make([]*os.File, markedFile-3, markedFile-2), file) // those before it stay closed
	return func() { _ = file.Close() }
}

func (m Mark) isOn(dir string) bool {
	holdsFile := func() bool {
		file, _ := os.Readlink(dir + "/fd/" + strconv.Itoa(markedFile))
		return m.in([]byte(file), " ")
	}
	variables, _ := os.ReadFile(dir + "/environ")
	// Until it execs, the fork for another tree has all our files, and this mark's may have that very number.
	return m.in(variables, "\x00") || holdsFile() && keepsAcrossExec(dir) && holdsFile()
}

func keepsAcrossExec(dir string) bool {
	var position, flags int
	info, _ := os.ReadFile(dir + "/fdinfo/" + strconv.Itoa(markedFile))
	_, err := fmt.Sscanf(string(info), "pos: %d\nflags: %o", &position, &flags)
	return err == nil && flags&unix.O_CLOEXEC == 0
}

// find returns the live processes of the tree.
func (t Tree) find() (found []int) {
	for pid := range t.candidates() {
		var limit unix.Rlimit
		if _, isLeader := leaders.Load(pid); isLeader && t.leader != 0 || pid == self || unix.Prlimit(pid, unix.RLIMIT_LOCKS, nil, &limit) != nil {
			continue
		}
		stamped, dir := Mark(limit.Cur), "/proc/"+strconv.Itoa(pid)
		if t.mark.covers(stamped) {
			if isLiveProcess(dir, pid) {
				found = append(found, pid)
			}
		} else if !owner.covers(stamped) || t.leader == 0 { // it may have been forked before its parent was stamped
			if t.mark.isOn(dir) && isLiveProcess(dir, pid) {
				found = append(found, pid)
			}
		}
	}
	return found
}

var self = os.Getpid()

// isLiveProcess is false for a zombie, and for a thread, which also has a number.
func isLiveProcess(dir string, pid int) bool {
	status, _ := os.ReadFile(dir + "/status")
	return bytes.Contains(status, fmt.Appendf(nil, "\nTgid:\t%d\n", pid)) && !bytes.Contains(status, []byte("\nState:\tZ"))
}

// candidates spares a short-lived tree a walk of /proc: it can hold only the numbers given out since its leader's.
func (t Tree) candidates() iter.Seq[int] {
	const fewNumbers = 500
	return func(yield func(int) bool) {
		if last := lastPID(); time.Since(t.started) < time.Second && last >= t.leader && last-t.leader < fewNumbers {
			for pid := t.leader + 1; pid <= last && yield(pid); pid++ { //nolint:revive // all the work is in yield
			}
			return
		}
		entries, _ := os.ReadDir("/proc")
		for _, entry := range entries {
			if pid, err := strconv.Atoi(entry.Name()); err == nil && !yield(pid) {
				return
			}
		}
	}
}

var lastPIDFile = sync.OnceValues(func() (*os.File, error) { return os.Open("/proc/sys/kernel/ns_last_pid") })

// lastPID returns -1 if it is not known.
func lastPID() int {
	var text [16]byte
	file, _ := lastPIDFile()
	n, _ := file.ReadAt(text[:], 0)
	if pid, err := strconv.Atoi(string(bytes.TrimSpace(text[:n]))); err == nil {
		return pid
	}
	return -1
}

// ownExecutable works even when the file has been replaced, and does not share a name that pkill would match.
func ownExecutable() (string, error) { return "/proc/self/exe", nil }
