package capture

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/agentbatch/agentbatch/internal/process"
	"github.com/agentbatch/agentbatch/providers"
)

const (
	tick = 20 * time.Millisecond
	// patience is how long input may go without a response.
	patience = time.Second
	// lag is the pause in output that shows that an agent's interface has caught up.
	lag = 600 * time.Millisecond
	// frameLag is how long a screen that does not settle goes without a frame.
	frameLag = 250 * time.Millisecond
	// maxEventBytes bounds the events that are kept.
	maxEventBytes = 32 << 20
)

// session is a program on a terminal. One goroutine owns it, and takes in output only while it waits.
type session struct {
	ctx    context.Context
	tui    providers.TUI
	pty    *process.Terminal
	script Script
	stop   func()

	// output is closed when the program has ended, and exit and launchErr are set.
	output    chan string
	exit      providers.Exit
	launchErr error
	exited    bool

	screen *screen
	cast   cast
	film   film
	// unfilmed is when the first output since the last frame came, or zero.
	started, lastOutput, unfilmed time.Time

	events     []providers.Event
	eventBytes int
	// answered and turnFailed are about the last prompt.
	answered, turnFailed bool
}

func start(ctx context.Context, tui providers.TUI, pty *process.Terminal, script Script) *session {
	running, stop := context.WithCancel(context.WithoutCancel(ctx)) // the last screen is taken before the program is stopped
	s := &session{
		ctx: ctx, tui: tui, pty: pty, script: script, stop: stop,
		output: make(chan string), screen: newScreen(script.Size, tui.Reprints), started: time.Now(),
	}
	printed, display := io.Pipe()
	go func() {
		s.exit, s.launchErr = tui.Launch(running, pty, tui.Plan, s.screen.keyboard, display)
		_ = display.Close()
	}()
	go func() {
		defer close(s.output)
		relay(printed, func(text string) { s.output <- text })
	}()
	return s
}

// relay hands over what it reads, as valid UTF-8 with no character split, until the reader ends.
func relay(from io.Reader, take func(string)) {
	from = unicode.UTF8.NewDecoder().Reader(from)
	buffer := make([]byte, 4096) // the decoder's own size, so that a read takes all that it has
	for {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		take(string(buffer[:n]))
	}
}

// until takes in output until done holds, the program ends or time is up.
func (s *session) until(done func() bool) error {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for !s.exited {
		select {
		case <-s.ctx.Done():
			return context.Cause(s.ctx)
		case text, open := <-s.output:
			if s.exited = !open; open {
				s.show(text)
			}
		case <-ticker.C:
			if !s.unfilmed.IsZero() && (s.settled() || time.Since(s.unfilmed) > max(frameLag, s.script.Settle) && !s.screen.drawing) {
				s.shoot()
			}
			if s.follow(); done() {
				return nil
			}
		}
	}
	if s.follow(); done() {
		return nil
	}
	return s.exitError()
}

func (s *session) exitError() error { return fmt.Errorf("%w (%s)", ErrExited, s.exit.Status) }

// unlessExited is for a wait that the program's end cuts short with no harm.
func unlessExited(err error) error {
	if errors.Is(err, ErrExited) {
		return nil
	}
	return err
}

// await waits until done holds, and then for an agent's interface to catch up.
func (s *session) await(done func() bool) error {
	if err := s.until(done); err != nil {
		return err
	}
	return unlessExited(s.settle(max(s.script.Settle, lag)))
}

// input sends something and lets the program respond, or it would take the next key for part of a paste.
func (s *session) input(send func()) error {
	if s.exited {
		return s.exitError()
	}
	s.shoot()
	s.screen.forgetShown()
	send()
	return unlessExited(s.respond())
}

func (s *session) respond() error {
	since := time.Now()
	if err := s.until(func() bool { return s.lastOutput.After(since) || time.Since(since) > patience }); err != nil {
		return err
	}
	return s.settle(s.script.Settle)
}

// settle waits for the output to pause. Under a spinner it never does, so ten times as long will also do.
func (s *session) settle(pause time.Duration) error {
	since := time.Now()
	return s.until(func() bool {
		waited := time.Since(since)
		return min(waited, time.Since(s.lastOutput)) >= pause || waited > 10*pause && !s.screen.drawing
	})
}

func (s *session) settled() bool          { return time.Since(s.lastOutput) >= s.script.Settle }
func (s *session) elapsed() time.Duration { return time.Since(s.started) }

func (s *session) show(text string) {
	if s.lastOutput = time.Now(); s.unfilmed.IsZero() {
		s.unfilmed = s.lastOutput
	}
	s.cast.add(s.elapsed(), castOutput, text)
	s.screen.write(text)
}

func (s *session) shoot() {
	frame := s.screen.frame()
	frame.AtMS, s.unfilmed = max(s.lastOutput.Sub(s.started), 0).Milliseconds(), time.Time{}
	s.film.add(frame)
}

func (s *session) follow() {
	if s.tui.Follow == nil {
		return
	}
	ended := s.tui.Follow(func(event providers.Event) {
		s.turnFailed = s.turnFailed || event.Kind == providers.EventError
		if s.eventBytes += eventOverhead + len(event.Text) + len(event.Input); s.eventBytes <= maxEventBytes {
			s.events = append(s.events, event)
		}
	})
	s.answered = s.answered || ended
}

// finish ends the program. What it prints from here on, such as its farewell, is not recorded.
func (s *session) finish() (*Recording, error) {
	s.shoot()
	r := &Recording{
		Transcript: s.screen.transcript(), Frames: s.film.frames, Warnings: s.tui.Plan.Warnings,
		cast: s.cast.events, size: s.script.Size, started: s.started,
	}
	s.stop()
	for range s.output { // the program must not block on its way out
	}
	s.screen.close()
	s.follow()
	r.Events, r.Exit = nameTools(s.events), s.exit
	r.warnIf(s.cast.full(), "session.cast ends early, at its limit of %d MiB", maxCastBytes>>20)
	r.warnIf(s.screen.history.dropped > 0, "the transcript lacks its first %d lines", s.screen.history.dropped)
	r.warnIf(s.film.thinned, "there were too many frames to keep them all")
	r.warnIf(s.eventBytes > maxEventBytes, "the events end early, at their limit of %d MiB", maxEventBytes>>20)
	r.warnIf(slices.ContainsFunc(r.Events, func(event providers.Event) bool { return event.Kind == providers.EventError }), "the agent reported an error, which is in the events")
	r.warnIf(s.exited && !s.exit.Is(0), "the program ended by itself (%s)", s.exit.Status)
	if s.launchErr != nil && s.exit.Status == "" {
		return nil, s.launchErr
	}
	r.warnIf(s.launchErr != nil, "%v", s.launchErr)
	return r, nil
}

// nameTools gives each result the name of its call's tool.
func nameTools(events []providers.Event) []providers.Event {
	tools := map[string]string{}
	for i, event := range events {
		if event.Kind == providers.EventToolUse {
			tools[event.CallID] = event.Tool
		} else if event.CallID != "" {
			events[i].Tool = tools[event.CallID]
		}
	}
	return events
}
