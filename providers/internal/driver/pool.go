package driver

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/agentbatch/agentbatch/providers"
)

const (
	// maxIdle lets go of a process's memory while an account is paused.
	maxIdle = time.Minute
	// maxHeard is the output after which a process takes no more calls, since it keeps much of what it has said.
	maxHeard = 64 << 20
)

// Service is a kind of long-lived process.
type Service struct {
	Launcher providers.Launcher
	// Plan is given a request with the process's own Scratch. Requests with the same plan share a process.
	Plan func(providers.Request) (providers.Plan, error)
	// Variant is whatever else a process finds out only once.
	Variant string
	// Greet, if set, readies a new process.
	Greet func(*Host) error
	// Address says whose a line of output is. Without it, there is one seat.
	Address func(line []byte) string
	// Seats is how many calls it serves at once, and Life how many in all.
	Seats, Life int
	// EndsCommands says that a command in its sandbox ends with its conversation.
	EndsCommands bool
}

// Pool holds an agent's long-lived processes. The zero value is ready.
type Pool struct {
	mu           sync.Mutex
	hosts        []*Host // that take calls, the least recently used first
	guests, peak int
	running      sync.WaitGroup
}

// take returns a seat in a process that may still be starting.
func (p *Pool) take(request providers.Request, service Service) (*Seat, error) {
	key, err := keyOf(request, service)
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	i := slices.IndexFunc(p.hosts, func(h *Host) bool { return h.key == key && h.guests < service.Seats })
	if i < 0 {
		p.makeRoom()
		host, err := p.start(request, service)
		if err != nil {
			return nil, err
		}
		host.key, i, p.hosts = key, len(p.hosts), append(p.hosts, host)
	}
	host := p.hosts[i]
	host.guests, host.served, p.guests = host.guests+1, host.served+1, p.guests+1
	p.peak = max(p.peak, p.guests)
	// A process has its own copy of the skills, and those in a trial's directory are that trial's.
	if host.served >= service.Life || slices.ContainsFunc(request.Skills, func(skill string) bool { return request.Disposable && strings.HasPrefix(skill, request.Dir) }) {
		p.retire(host)
	}
	return newSeat(host), nil
}

func keyOf(request providers.Request, service Service) ([sha256.Size]byte, error) {
	request.Scratch = filepath.Join(filepath.Dir(request.Scratch), "host")
	plan, err := service.Plan(request)
	command := plan.Command
	return sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q %q %#v %d %d",
		service.Variant, command.Argv, command.Dir, command.Env.Set, command.Env.Unset, plan.Files, request.MaxOutput, service.Seats)), err
}

// makeRoom keeps no more processes idle than have ever been needed at once.
func (p *Pool) makeRoom() {
	if idle := slices.DeleteFunc(slices.Clone(p.hosts), func(h *Host) bool { return h.guests > 0 }); len(idle) >= max(p.peak, 2) {
		p.retire(idle[0])
	}
}

func (p *Pool) start(request providers.Request, service Service) (host *Host, err error) {
	if request.Scratch, err = os.MkdirTemp(filepath.Dir(request.Scratch), "host-"); err != nil {
		return nil, err
	}
	plan, err := service.Plan(request)
	if err != nil {
		return nil, err
	}
	request.MaxOutput = max(request.MaxOutput, providers.DefaultMaxOutput) // a line may echo a prompt
	host = &Host{
		Process: Start(context.Background(), service.Launcher, plan, request), Scratch: request.Scratch,
		pool: p, service: service, plan: plan, routes: map[string]*Seat{}, ready: make(chan struct{}), ended: make(chan struct{}), turn: make(chan struct{}, 1),
	}
	p.running.Go(host.run)
	return host, nil
}

// retire gives a process no more calls, and stops it if it has none. The lock is held.
func (p *Pool) retire(host *Host) {
	p.hosts = slices.DeleteFunc(p.hosts, func(h *Host) bool { return h == host })
	if host.guests == 0 {
		host.Process.CloseInput()
		host.Process.stop()
	}
}

// leave frees a seat.
func (p *Pool) leave(seat *Seat, fit bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	host := seat.host
	for _, address := range seat.addresses {
		delete(host.routes, address)
	}
	host.guests, p.guests = host.guests-1, p.guests-1
	host.saveLogins()
	if !fit || host.heard > maxHeard || !slices.Contains(p.hosts, host) {
		p.retire(host)
		return
	}
	p.hosts = append(slices.DeleteFunc(p.hosts, func(h *Host) bool { return h == host }), host)
	served := host.served
	time.AfterFunc(maxIdle, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if host.served == served && host.guests == 0 {
			p.retire(host)
		}
	})
}

// Close implements [providers.Sharer].
func (p *Pool) Close() {
	p.mu.Lock()
	for len(p.hosts) > 0 {
		p.retire(p.hosts[0])
	}
	p.mu.Unlock()
	p.running.Wait()
}
