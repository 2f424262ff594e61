// Package tempdir hands out the private directories of a run.
package tempdir

import (
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/agentbatch/agentbatch/internal/reaper"
)

// Root is a temporary directory that is made when it is first needed. The zero value is ready.
type Root struct {
	making sync.Once
	path   string
	unmade error
	taken  atomic.Int64

	mu     sync.Mutex
	vacant map[string][]*Loan
}

// Path returns a path in the root.
func (r *Root) Path(name string) (string, error) {
	r.making.Do(func() { r.path, r.unmade = reaper.TempDir() })
	return filepath.Join(r.path, name), r.unmade
}

// New returns a path in the root that nothing has.
func (r *Root) New(kind string) (string, error) {
	return r.Path(kind + "-" + strconv.FormatInt(r.taken.Add(1), 10))
}

// Close removes the root and all in it.
func (r *Root) Close() error { return reaper.Remove(r.path) }

// Loan is an empty directory with no other beside it.
type Loan struct {
	Dir string

	root *Root
	lane string
	made os.FileInfo
}

// Borrow returns a directory. In a lane, it is the very one that was last returned
// to that lane, for a process that cannot move. With no lane, it is always a new one.
func (r *Root) Borrow(lane string) (*Loan, error) {
	r.mu.Lock()
	if vacant := r.vacant[lane]; len(vacant) > 0 {
		defer r.mu.Unlock()
		r.vacant[lane] = vacant[:len(vacant)-1]
		return vacant[len(vacant)-1], nil
	}
	r.mu.Unlock()

	around, err := r.New("work")
	loan := &Loan{Dir: filepath.Join(around, "workspace"), root: r, lane: lane}
	if err == nil {
		err = os.MkdirAll(loan.Dir, 0o700)
	}
	if err == nil {
		loan.made, err = os.Lstat(loan.Dir)
	}
	return loan, err
}

// Return gives the directory up, with all that is in it. What cannot be removed is left to the root.
func (l *Loan) Return() {
	if l.lane == "" || !l.empty() {
		_ = reaper.RemoveAll(filepath.Dir(l.Dir))
		return
	}
	l.root.mu.Lock()
	defer l.root.mu.Unlock()
	if l.root.vacant == nil {
		l.root.vacant = map[string][]*Loan{}
	}
	l.root.vacant[l.lane] = append(l.root.vacant[l.lane], l)
}

// empty reports whether the directory could be made as it was.
func (l *Loan) empty() bool {
	now, err := os.Lstat(l.Dir)
	beside, _ := os.ReadDir(filepath.Dir(l.Dir))
	if err != nil || !os.SameFile(now, l.made) || now.Mode() != l.made.Mode() || len(beside) != 1 {
		return false
	}
	entries, err := os.ReadDir(l.Dir)
	for _, entry := range entries {
		if reaper.RemoveAll(filepath.Join(l.Dir, entry.Name())) != nil {
			return false
		}
	}
	return err == nil
}
