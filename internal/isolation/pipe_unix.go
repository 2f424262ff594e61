//go:build unix

package isolation

import (
	"os"
	"syscall"
	"time"
)

func makePipe(path string) error { return syscall.Mkfifo(path, 0o600) }

// servePipe uses a named pipe once its other end is opened. hangUp ends that, even if it never was or a stray still holds it.
func servePipe(path string, flag int, use func(*os.File)) (hangUp func(), done <-chan struct{}) {
	opened, ended := make(chan *os.File, 1), make(chan struct{})
	go func() {
		defer close(ended)
		pipe, err := os.OpenFile(path, flag, 0)
		if opened <- pipe; err == nil {
			defer pipe.Close()
			use(pipe)
		}
	}()
	return func() {
		bothEnds, _ := os.OpenFile(path, os.O_RDWR, 0)
		defer bothEnds.Close()
		_ = (<-opened).SetDeadline(time.Now().Add(time.Second))
	}, ended
}
