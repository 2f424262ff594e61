package manifest

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"
)

// stopFile asks a run to stop. Unlike a signal, it cannot reach the wrong process.
const (
	stopFile = ".agentbatch-stop"
	stopPoll = 100 * time.Millisecond
)

// ErrStopped is the cause of a context that [Stop] has ended.
var ErrStopped = errors.New("the run was asked to stop")

// Stop asks the process that is writing the run in dir to stop, and waits until it has. It reports whether there was one.
func Stop(ctx context.Context, dir string) (wasLive bool, err error) {
	if !isLocked(dir) {
		return false, nil
	}
	path := filepath.Join(dir, stopFile)
	for err == nil && isLocked(dir) {
		err = os.WriteFile(path, nil, 0o600)
		select {
		case <-time.After(stopPoll):
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
	}
	if err == nil {
		_ = os.Remove(path)
	}
	return true, err
}

// UntilStopped returns a context that [Stop] ends.
func (j *Journal) UntilStopped(ctx context.Context) (_ context.Context, release func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		for ticks := time.Tick(stopPoll); ctx.Err() == nil; <-ticks {
			if _, err := os.Lstat(filepath.Join(j.Dir, stopFile)); err == nil {
				cancel(ErrStopped)
			}
		}
	}()
	return ctx, func() { cancel(nil) }
}
