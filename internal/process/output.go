package process

import (
	"context"
	"io"
	"os"
	"time"
)

const (
	longestPoll = 25 * time.Millisecond
	// maxBacklog is how far a child may write ahead of us before it is suspended, as a full pipe would suspend it.
	maxBacklog = 64 << 20
	checkEvery = 1 << 20
)

// follower reads a file that a child is writing.
type follower struct {
	ctx  context.Context
	file *os.File
	// ended is closed once nothing writes to the file any more.
	ended <-chan struct{}
	child *os.Process

	offset, checked int64
	suspended       bool
}

func (f *follower) Read(buffer []byte) (int, error) {
	for pause, last := time.Millisecond, false; ; pause = min(2*pause, longestPoll) {
		if n, _ := f.file.ReadAt(buffer, f.offset); n > 0 {
			f.offset += int64(n)
			return n, f.keepUp()
		}
		if last {
			return 0, io.EOF
		}
		select {
		case <-f.ended:
			last = true
		case <-time.After(pause):
		}
	}
}

func (f *follower) keepUp() error {
	if f.offset-f.checked < checkEvery {
		return nil
	}
	f.checked = f.offset
	release(f.file, f.offset)
	info, err := f.file.Stat()
	if err != nil {
		return err
	}
	behind := info.Size()-f.offset > maxBacklog
	select {
	case <-f.ended:
		if behind && f.ctx.Err() != nil { // a flood that was stopped is not worth reading
			return io.EOF
		}
	default:
		if behind != f.suspended {
			f.suspended = behind
			suspend(f.child, behind)
		}
	}
	return nil
}
