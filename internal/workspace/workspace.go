// Package workspace gives attempts their private directories, and finds what an agent changed in one.
package workspace

import (
	"context"
	"os"
	"path/filepath"
	"sync"

	"github.com/agentbatch/agentbatch/internal/reaper"
	"github.com/agentbatch/agentbatch/internal/tempdir"
)

// Root holds the directories of one run, outside the user's project.
type Root struct {
	// Environ is what git runs with.
	Environ []string
	// Hidden holds the absolute paths that no copy of a source may have.
	Hidden map[string]bool
	// SuiteDir may be in a clone of a source, which then has the hidden paths too.
	SuiteDir string

	temp    tempdir.Root
	sources sync.Map // *prepared, by Source
}

// Close removes the root and all in it.
func (r *Root) Close() error { return r.temp.Close() }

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
	// loan is nil if Dir is the user's.
	loan *tempdir.Loan
	// files are as they were when the agent began, and base is their tree in git.
	files snapshot
	base  string
}

// InPlace returns a workspace in a directory of the user's.
func (r *Root) InPlace(dir string) (*Workspace, error) {
	w := &Workspace{root: r}
	w.Scratch, _ = r.temp.New("scratch")
	var err error
	if w.Shared, err = r.temp.Path("shared"); err == nil && dir != "" {
		w.Dir, err = filepath.EvalSymlinks(dir)
	}
	return w, err
}

// Private returns a workspace that is a new copy of a source. Those of one lane
// follow each other at the same paths. Close it even after an error.
func (r *Root) Private(ctx context.Context, source Source, lane string) (*Workspace, error) {
	w, err := r.InPlace("")
	if err != nil {
		return w, err
	}
	w.loan, err = r.temp.Borrow(lane)
	if w.Dir, w.source = w.loan.Dir, source; err != nil || source == (Source{}) {
		return w, err
	}
	from, err := r.prepare(ctx, source)
	if err == nil {
		err = copyTree(from.files, w.Dir, nil)
	}
	if err == nil {
		w.files, err = takeSnapshot(w.Dir)
	}
	return w, err
}

// IsPrivate reports whether the directory is ours to throw away.
func (w *Workspace) IsPrivate() bool { return w.loan != nil }

// MoveTo keeps a private directory, in a place that does not exist yet.
func (w *Workspace) MoveTo(dir string) error {
	if err := os.MkdirAll(filepath.Dir(dir), 0o700); err != nil || os.Rename(w.Dir, dir) == nil {
		return err
	}
	return copyTree(w.Dir, dir, nil) // to another file system
}

// Close removes what the attempt has made. What it cannot remove is left to the root.
func (w *Workspace) Close() {
	_ = reaper.RemoveAll(w.Scratch)
	if w.loan != nil {
		w.loan.Return()
	}
}
