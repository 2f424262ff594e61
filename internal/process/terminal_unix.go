//go:build unix

package process

import (
	"os"
	"syscall"
)

func controlledByStdin() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setsid: true, Setctty: true}
}

func hangUp(leader *os.Process) { _ = leader.Signal(syscall.SIGHUP) }
