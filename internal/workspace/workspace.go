// Package workspace gives attempts their private directories, and finds what an agent changed in one.
package workspace

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/agentbatch/agentbatch/internal/reaper"
)

// Root holds the directories of one run, outside the user's project.
type Root struct {
	// Environ is what git runs with.
	Environ []string
	// Hidden holds the absolute paths that no copy of a source may have.
	Hidden map[string]bool
	// SuiteDir may be in a clone of a source, which then has the hidden paths too.
	SuiteDir string

	making  sync.Once
	path    string
	unmade  error
	taken   atomic.Int64
	sources sync.Map // *prepared, by Source
}

// Close removes the root and all in it.
func (r *Root) Close() error { return reaper.Remove(r.path) }

// fresh returns a path in the root that nothing has.
func (r *Root) fresh(kind string) (string, error) {
	r.making.Do(func() { r.path, r.unmade = reaper.TempDir() })
	return filepath.Join(r.path, kind+"-"+strconv.FormatInt(r.taken.Add(1), 10)), r.unmade
}

// Workspace is where one attempt runs.
type Workspace struct {
	// Dir is the agent's working directory.
	Dir string
	// Scratch is for the adapter's files, out of the agent's sight. It is made when first needed.
	Scratch string
	// Shared is the same for the whole run, and as much out of sight.
	Shared string

	root   *Root
	source Source
	// own is Dir, or the directory around it, unless it is the user's.
	own string
	// files are as they were when the agent began, and base is their tree in git.
	files snapshot
	base  string
}

// InPlace returns a workspace in a directory of the user's.
func (r *Root) InPlace(dir string) (*Workspace, error) {
	scratch, err := r.fresh("scratch")
	w := &Workspace{Scratch: scratch, Shared: filepath.Join(r.path, "shared"), root: r}
	if err == nil && dir != "" {
		w.Dir, err = filepath.EvalSymlinks(dir)
	}
	return w, err
}

// Private returns a workspace that is a new copy of a source. Close it even after an error.
func (r *Root) Private(ctx context.Context, source Source) (*Workspace, error) {
	w, err := r.InPlace("")
	if err != nil {
		return w, err
	}
	w.own, _ = r.fresh("work")
	if w.Dir, w.source = w.own, source; source == (Source{}) {
		return w, os.Mkdir(w.Dir, 0o700)
	}
	// One level down, it has no other trial beside it.
	w.Dir = filepath.Join(w.own, "workspace")
	from, err := r.prepare(ctx, source)
	if err == nil {
		err = errors.Join(os.Mkdir(w.own, 0o700), copyTree(from.files, w.Dir, nil))
	}
	if err == nil {
		w.files, err = takeSnapshot(w.Dir)
	}
	return w, err
}

// IsPrivate reports whether the directory is ours to throw away.
func (w *Workspace) IsPrivate() bool { return w.own != "" }

// MoveTo keeps a private directory, in a place that does not exist yet.
func (w *Workspace) MoveTo(dir string) error {
	if err := os.MkdirAll(filepath.Dir(dir), 0o700); err != nil || os.Rename(w.Dir, dir) == nil {
		return err
	}
	return copyTree(w.Dir, dir, nil) // to another file system
}

// Close removes what the attempt has made. What it cannot remove is left to the root.
func (w *Workspace) Close() {
	_, _ = reaper.RemoveAll(w.Scratch), reaper.RemoveAll(w.own)
}
