package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/rs/zerolog"

	"github.com/agentbatch/agentbatch/internal/fleet"
	"github.com/agentbatch/agentbatch/internal/reaper"
)

// signalError is the cause of a run's cancellation.
type signalError struct {
	signal syscall.Signal
	// leaves says that workers are to go on with the run.
	leaves bool
}

func (e signalError) Error() string        { return e.signal.String() }
func (e signalError) Is(target error) bool { return e.leaves && target == fleet.ErrLeaving }
func (e signalError) exitCode() int        { return 128 + int(e.signal) }

// stopOnSignal cancels the context on the first signal. A second kills the agents
// that are still ending, and a third has its usual effect.
func (p Process) stopOnSignal(ctx context.Context) (_ context.Context, release func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	received := make(chan os.Signal, 1)
	for _, s := range []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		if s != syscall.SIGHUP || !signal.Ignored(s) { // under nohup, a hang-up stays ignored
			signal.Notify(received, s)
		}
	}
	// A log reader that goes away, such as head, must not take the run with it.
	brokenPipe := make(chan os.Signal, 1)
	signal.Notify(brokenPipe, syscall.SIGPIPE)

	released := make(chan struct{})
	go func() {
		defer signal.Stop(received)
		select {
		case s := <-received:
			// A terminal that closes, or a machine that shuts down under a process in the background, is no wish to stop the workers.
			cause := signalError{s.(syscall.Signal), p.link != nil && (s == syscall.SIGHUP || p.outlet != nil)}
			if !cause.leaves {
				zerolog.Ctx(ctx).Warn().Stringer("signal", s).Msg("stopping what is in flight; a second signal forces it")
			}
			cancel(cause)
		case <-released:
		}
		select {
		case <-received:
			signal.Stop(received)
			reaper.Owner().EndAll(0)
		case <-released:
		}
	}()
	return ctx, func() {
		signal.Stop(brokenPipe)
		close(released)
		cancel(nil)
	}
}
