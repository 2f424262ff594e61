// Package reaper makes sure that nothing is left behind: it marks process trees
// so that they can be found however they scatter, and keeps a watchdog that ends
// them and removes temporary directories if this process is killed.
package reaper

import (
	"bytes"
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

const pollPeriod = 10 * time.Millisecond

// Mark is carried by every process of one tree. Its upper half names the process that made it.
type Mark uint64

const serialBits = 32

var (
	owner   = Mark(rand.Uint32()>>1|1<<30) << serialBits
	serials atomic.Uint32
)

// Owner returns the mark that covers every tree of this process.
func Owner() Mark { return owner }

// EndAll ends every tree of an owner, which may be a process that is long gone.
func (m Mark) EndAll(grace time.Duration) {
	if m>>serialBits != 0 {
		Tree{mark: m >> serialBits << serialBits}.End(grace)
	}
}

// variable is the mark as an entry of the environment. A run inside a run adds its own, and keeps the outer one.
func (m Mark) variable() string { return m.prefix() + strconv.FormatUint(uint64(uint32(m)), 10) }

func (m Mark) prefix() string { return fmt.Sprintf("AGENTBATCH_MARK_%X=", uint64(m>>serialBits)) }

// covers reports whether other is this mark or, if this one has no serial, any of its owner's.
func (m Mark) covers(other Mark) bool { return m == other || m == other>>serialBits<<serialBits }

// in reports whether a list of variables holds a mark that this one covers.
func (m Mark) in(variables []byte, separator string) bool {
	if uint32(m) == 0 {
		return bytes.Contains(variables, []byte(m.prefix()))
	}
	return bytes.Contains(variables, []byte(m.variable()+separator))
}

// Tree is a process that was started with a mark, and all that comes of it.
type Tree struct {
	mark    Mark
	leader  int
	started time.Time
}

// leaders are the trees' own first processes, which no other tree needs to look into.
var leaders sync.Map

// Start starts a command, whose Env is set, as the leader of a marked tree. A SysProcAttr of its own must give it a group.
func Start(cmd *exec.Cmd) (Tree, error) {
	watchdog()
	mark := owner | Mark(serials.Add(1))
	cmd.Env, cmd.SysProcAttr = append(cmd.Env, mark.variable()), cmp.Or(cmd.SysProcAttr, OwnGroup())
	defer attach(cmd, mark)()
	if err := cmd.Start(); err != nil {
		return Tree{}, err
	}
	stamp(cmd.Process.Pid, mark)
	leaders.Store(cmd.Process.Pid, true)
	return Tree{mark, cmd.Process.Pid, time.Now()}, nil
}

// Signal signals every process of the tree but its leader.
func (t Tree) Signal(signal os.Signal) {
	for _, pid := range t.find() {
		if pid != t.leader {
			send(pid, signal)
		}
	}
}

func send(pid int, signal os.Signal) {
	if process, err := os.FindProcess(pid); err == nil {
		_, _ = process.Signal(signal), process.Release()
	}
}

// Forget leaves the rest of a tree to end by itself, or at last with this process.
func (t Tree) Forget() { leaders.Delete(t.leader) }

// End ends what is left of a tree whose leader has exited: first politely, and after grace by force.
func (t Tree) End(grace time.Duration) {
	t.Forget()
	const patience = 2 * time.Second // for a process that cannot even be killed
	asked := time.Now()
	for polite, left := true, t.find(); len(left) > 0 && time.Since(asked) < grace+patience; polite, left = false, t.find() {
		for _, pid := range left {
			if time.Since(asked) >= grace {
				send(pid, os.Kill)
			} else if polite {
				send(pid, syscall.SIGTERM)
			}
		}
		time.Sleep(pollPeriod)
	}
}
