//go:build unix

package process

import (
	"os"
	"syscall"
)

func askToStop(leader *os.Process, signal syscall.Signal) { _ = syscall.Kill(-leader.Pid, signal) }

func suspend(leader *os.Process, suspended bool) {
	signal := syscall.SIGCONT
	if suspended {
		signal = syscall.SIGSTOP
	}
	_ = syscall.Kill(-leader.Pid, signal)
}

func kill(leader *os.Process) { _ = syscall.Kill(-leader.Pid, syscall.SIGKILL) }

// readBuffered returns what a pipe holds, without waiting for more.
func readBuffered(pipe *os.File) []byte {
	const largestPipe = 1 << 20
	buffer, n := make([]byte, largestPipe), 0
	if raw, err := pipe.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { n, _ = syscall.Read(int(fd), buffer) })
	}
	return buffer[:max(n, 0)]
}
