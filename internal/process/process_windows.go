package process

import (
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

func ownGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}

// askToStop ends the tree at once: Windows has no gentle way that console programs heed.
func askToStop(leader *os.Process, _ bool) {
	_ = exec.Command("taskkill", "/T", "/F", "/PID", strconv.Itoa(leader.Pid)).Run()
}

func kill(leader *os.Process) { _ = leader.Kill() }

// readBuffered has nothing to do: a pipe here has no deadline to miss.
func readBuffered(*os.File) []byte { return nil }
