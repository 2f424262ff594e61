//go:build !linux

package reaper

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"runtime"
	"strconv"
)

func stamp(int, Mark) {}

func attach(*exec.Cmd, Mark) (release func()) { return func() {} }

// find returns the live processes of the tree. It asks the ps of macOS and the BSDs, and finds none on Windows.
func (t Tree) find() (found []int) {
	if runtime.GOOS == "windows" {
		return nil
	}
	listing, _ := exec.CommandContext(context.Background(), "/bin/ps", "-xEww", "-o", "pid=,command=").Output()
	for line := range bytes.Lines(listing) {
		if fields := bytes.Fields(line); t.mark.in(append(bytes.Join(fields, []byte(" ")), ' '), " ") {
			if pid, err := strconv.Atoi(string(fields[0])); err == nil {
				found = append(found, pid)
			}
		}
	}
	return found
}

var ownExecutable = os.Executable
