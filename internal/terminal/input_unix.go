//go:build unix

package terminal

import (
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// HasInput reports whether a pipe or a file has bytes waiting, without taking any.
func HasInput(file *os.File) bool {
	info, err := file.Stat()
	if err != nil || info.Mode()&fs.ModeNamedPipe == 0 {
		return err == nil && info.Size() > 0
	}
	polled := []unix.PollFd{{Fd: int32(file.Fd()), Events: unix.POLLIN}}
	_, err = unix.Poll(polled, 0)
	return err == nil && polled[0].Revents&unix.POLLIN != 0
}
