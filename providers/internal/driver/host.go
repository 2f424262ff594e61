package driver

import (
	"context"
	"crypto/sha256"
	"errors"
	"os"
	"sync"

	"github.com/agentbatch/agentbatch/internal/reaper"
	"github.com/agentbatch/agentbatch/providers"
)

// Host is a long-lived process.
type Host struct {
	// Process may be read only by [Service.Greet].
	Process *Process
	Scratch string
	// Greeting is whatever Greet has found out.
	Greeting string

	pool               *Pool
	service            Service
	plan               providers.Plan
	key                [sha256.Size]byte
	ready, ended, turn chan struct{}
	unready            error

	// The pool's lock guards these.
	routes                map[string]*Seat
	guests, served, heard int
}

func (h *Host) run() {
	if h.service.Greet != nil {
		if h.unready = h.service.Greet(h); h.unready != nil {
			h.Process.stop()
		}
	}
	close(h.ready)
	for output := range h.Process.lines {
		h.deliver(output)
	}
	h.pool.mu.Lock()
	h.pool.retire(h)
	h.pool.mu.Unlock()
	_ = reaper.RemoveAll(h.Scratch) // or else with the root
	close(h.ended)
}

// Deliver passes on a record that has come by another way than the process's output.
func (h *Host) Deliver(record []byte) { h.deliver(line{text: record}) }

// Stop ends the process, whoever is using it.
func (h *Host) Stop() { h.Process.stop() }

func (h *Host) deliver(output line) {
	var address string
	if h.service.Address != nil {
		address = h.service.Address(output.text)
	}
	h.pool.mu.Lock()
	seat := h.routes[address]
	h.heard += len(output.text)
	h.pool.mu.Unlock()
	if seat != nil {
		select {
		case seat.inbox <- output:
		case <-seat.left:
		}
	}
}

// saveLogins does not wait for the process to end, since the user's own CLI may need a refreshed token before then.
func (h *Host) saveLogins() {
	for _, file := range h.plan.Files {
		if info, err := os.Lstat(file.Path); file.LinkTo != "" && err == nil && info.Mode().IsRegular() && saveIfReplaced(file) == nil {
			_ = lay(file)
		}
	}
}

// Seat is one call's place in a shared process.
type Seat struct {
	host      *Host
	inbox     chan line
	left      chan struct{}
	leaving   sync.Once
	addresses []string
	process   *Process
}

func newSeat(host *Host) *Seat {
	const backlog = 256 // so that one call that is busy does not hold up the others
	return &Seat{host: host, inbox: make(chan line, backlog), left: make(chan struct{})}
}

// Host returns the process.
func (s *Seat) Host() *Host { return s.host }

// await waits for the process to be ready.
func (s *Seat) await(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-s.host.ready:
	}
	if failure, typed := errors.AsType[*providers.Error](s.host.unready); typed {
		return new(*failure) // each call fills in its own
	}
	if s.host.service.Address == nil {
		s.Listen("")
	}
	return s.host.unready
}

// Listen claims the lines that have an address. A nil Seat has a process of its own, and gets them all.
func (s *Seat) Listen(address string) {
	if s != nil {
		s.host.pool.mu.Lock()
		defer s.host.pool.mu.Unlock()
		s.host.routes[address], s.addresses = s, append(s.addresses, address)
	}
}

// Queue waits until no other call is in the same stretch of work, which done ends. A nil Seat has no others.
func (s *Seat) Queue(ctx context.Context) (done func()) {
	if s != nil {
		select {
		case s.host.turn <- struct{}{}:
			return func() { <-s.host.turn }
		case <-ctx.Done(): // the work will stop at once
		}
	}
	return func() {}
}

// Ignore drops the lines that are still to come.
func (s *Seat) Ignore() { s.leaving.Do(func() { close(s.left) }) }

// Connect returns the process as this call sees it, with only its own lines. To close
// that leaves the process running. So does stopping it, unless there is no other seat.
func (s *Seat) Connect(ctx context.Context) *Process {
	s.process.Close()
	ctx, p := newProcess(ctx, s.host.plan.Warnings)
	s.process = p
	go func() {
		defer close(p.lines)
		p.exit, p.failure = s.relay(ctx, p)
	}()
	return p
}

func (s *Seat) relay(ctx context.Context, p *Process) (providers.Exit, error) {
	for inputs, stopped := p.inputs, ctx.Done(); ; {
		select {
		case text, open := <-inputs:
			if open {
				s.host.Process.Send(text)
			} else if inputs = nil; ctx.Err() == nil {
				return providers.Exit{}, nil
			}
		case output := <-s.inbox:
			p.lines <- output
		case <-stopped:
			if stopped = nil; s.host.service.Seats > 1 {
				return providers.Exit{Status: "stopped", Stopped: true}, nil
			}
			s.host.Stop()
		case <-s.host.ended:
			for len(s.inbox) > 0 {
				p.lines <- <-s.inbox
			}
			exit := s.host.Process.exit
			exit.Stopped = exit.Stopped && ctx.Err() != nil
			return exit, s.host.Process.failure
		}
	}
}
