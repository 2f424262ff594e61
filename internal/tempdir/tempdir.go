// Package tempdir hands out the private directories of a run.
package tempdir

import (
	"cmp"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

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

// Loan is an empty directory.
type Loan struct {
	Dir string

	root *Root
	// top is Dir, or the directory that is around it.
	top, lane string
	made      os.FileInfo
}

// Spare returns a directory that may have been returned empty, since to make
// and remove one costs as much as to start a small program.
func (r *Root) Spare(kind string) (*Loan, error) {
	if loan := r.reuse(kind); loan != nil {
		return loan, nil
	}
	return r.flat(kind)
}

func (r *Root) flat(kind string) (*Loan, error) {
	path, err := r.New(kind)
	loan := &Loan{Dir: path, top: path, root: r, lane: kind}
	if err != nil {
		return loan, err
	}
	return loan, loan.make()
}

// Blank is a [Root.Spare] at a path that no other has had, since a program may remember things by its directory.
func (r *Root) Blank(kind string) (*Loan, error) {
	loan := r.reuse(kind)
	if loan == nil {
		return r.flat(kind)
	}
	return loan, loan.Move(kind)
}

// Move gives the directory a path that no other has had.
func (l *Loan) Move(kind string) error {
	old := l.top
	l.top, _ = l.root.New(kind) // the root is there
	l.Dir = l.top + strings.TrimPrefix(l.Dir, old)
	return syscall.Rename(old, l.top)
}

// Borrow returns a directory with no other beside it. In a lane, it is the very one that
// was last returned to that lane, for a process that cannot move. With no lane, it is a new one.
func (r *Root) Borrow(lane string) (*Loan, error) {
	if loan := r.reuse(lane); loan != nil {
		return loan, nil
	}
	top, err := r.New("work")
	loan := &Loan{Dir: filepath.Join(top, "workspace"), top: top, root: r, lane: lane}
	if err != nil {
		return loan, err
	}
	return loan, loan.make()
}

func (r *Root) reuse(lane string) *Loan {
	r.mu.Lock()
	defer r.mu.Unlock()
	vacant := r.vacant[lane]
	if len(vacant) == 0 {
		return nil
	}
	r.vacant[lane] = vacant[:len(vacant)-1]
	return vacant[len(vacant)-1]
}

func (l *Loan) make() (err error) {
	if err = os.MkdirAll(l.Dir, 0o700); err == nil {
		l.made, err = os.Lstat(l.Dir)
	}
	return err
}

// Return gives the directory up, with all that is in it. What cannot be removed is left to the root.
func (l *Loan) Return() {
	if l.lane == "" || !l.restore() {
		_ = reaper.RemoveAll(l.top)
		return
	}
	l.root.mu.Lock()
	defer l.root.mu.Unlock()
	if l.root.vacant == nil {
		l.root.vacant = map[string][]*Loan{}
	}
	l.root.vacant[l.lane] = append(l.root.vacant[l.lane], l)
}

// Intact reports whether it is still the directory that was made, with nothing beside it.
func (l *Loan) Intact() bool {
	if now, err := os.Lstat(l.Dir); err != nil || !os.SameFile(now, l.made) || now.Mode() != l.made.Mode() {
		return false
	}
	if l.top == l.Dir {
		return true
	}
	beside, _ := os.ReadDir(l.top)
	return len(beside) == 1
}

// restore reports whether the directory is empty, or if it was borrowed could be emptied.
func (l *Loan) restore() bool {
	if !l.Intact() {
		return false
	}
	entries, err := os.ReadDir(l.Dir)
	if l.top == l.Dir {
		return err == nil && len(entries) == 0
	}
	for _, entry := range entries {
		err = cmp.Or(err, reaper.RemoveAll(filepath.Join(l.Dir, entry.Name())))
	}
	return err == nil
}
