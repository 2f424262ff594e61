package process

import (
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

// askToStop ends the tree at once: Windows has no gentle way that console programs heed.
func askToStop(leader *os.Process, _ syscall.Signal) {
	_ = exec.Command("taskkill", "/T", "/F", "/PID", strconv.Itoa(leader.Pid)).Run()
}

func kill(leader *os.Process) { _ = leader.Kill() }

// readBuffered has nothing to do: a pipe here has no deadline to miss.
func readBuffered(*os.File) []byte { return nil }

func suspend(*os.Process, bool) {}
