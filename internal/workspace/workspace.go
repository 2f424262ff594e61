// Package workspace gives attempts their private directories.
package workspace

import (
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/agentbatch/agentbatch/internal/reaper"
)

// Root holds the directories of one run, outside the user's project. The zero value is ready.
type Root struct {
	making sync.Once
	path   string
	unmade error
	taken  atomic.Int64
}

// Close removes the root and all in it.
func (r *Root) Close() error { return reaper.Remove(r.path) }

// Workspace is where one attempt runs.
type Workspace struct {
	// Dir is the agent's working directory.
	Dir string
	// Scratch is for the adapter's files, out of the agent's sight. It is made when first needed.
	Scratch string
	// Shared is the same for the whole run, and as much out of sight.
	Shared  string
	private bool
}

// Open returns a workspace in dir or, if dir is empty, in a new empty directory.
func (r *Root) Open(dir string) (Workspace, error) {
	if r.making.Do(func() { r.path, r.unmade = reaper.TempDir() }); r.unmade != nil {
		return Workspace{}, r.unmade
	}
	number := strconv.FormatInt(r.taken.Add(1), 10)
	w := Workspace{Dir: dir, Scratch: filepath.Join(r.path, "scratch-"+number), Shared: filepath.Join(r.path, "shared"), private: dir == ""}
	var err error
	if w.private {
		w.Dir = filepath.Join(r.path, "work-"+number)
		err = os.Mkdir(w.Dir, 0o700)
	} else {
		w.Dir, err = filepath.EvalSymlinks(dir)
	}
	return w, err
}

// Close removes what Open and the attempt made. What it cannot remove is left to the root.
func (w Workspace) Close() {
	_ = reaper.RemoveAll(w.Scratch)
	if w.private {
		_ = reaper.RemoveAll(w.Dir)
	}
}
