package process

import (
	"os"

	"golang.org/x/sys/unix"
)

// release gives back the disk space of the part of a file that has been read.
func release(file *os.File, size int64) {
	_ = unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, 0, size)
}

// widen lets a pipe take a long answer in one write, from a program that exits without waiting for the rest to drain.
func widen(pipe *os.File) {
	const size = 256 << 10 // much more would use up the user's allowance for pipes
	if raw, err := pipe.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _, _ = unix.FcntlInt(fd, unix.F_SETPIPE_SZ, size) })
	}
}
