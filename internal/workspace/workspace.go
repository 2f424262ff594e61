// Package workspace gives attempts their private directories, and finds what an agent changed in one.
package workspace

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"sync"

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
	// OpenArchive is needed only for a source that is one.
	OpenArchive func(name string) (io.ReadCloser, error)

	temp    tempdir.Root
	sources sync.Map // *prepared, by Source

	mu   sync.Mutex
	used []used
}

// Close removes the root and all in it.
func (r *Root) Close() error { return r.temp.Close() }

// Workspace is where one attempt runs.
type Workspace struct {
	// Dir is the agent's working directory.
	Dir string
	// Scratch is for the adapter's files, out of the agent's sight.
	Scratch string
	// Shared is the same for the whole run, and as much out of sight.
	Shared string

	root   *Root
	source Source
	// loan is nil if Dir is the user's.
	loan, scratch *tempdir.Loan
	// files are as they were when the agent began, and base is their tree in git.
	files snapshot
	base  string
	// pristine is the copy as it was made, if it may be used again.
	pristine snapshot
}

// InPlace returns a workspace in a directory of the user's.
func (r *Root) InPlace(dir string) (*Workspace, error) {
	w := &Workspace{root: r}
	w.Shared, _ = r.temp.Path("shared")
	var err error
	w.scratch, err = r.temp.Spare("scratch")
	if w.Scratch = w.scratch.Dir; err == nil && dir != "" {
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
	var earlier used
	var reuses bool
	switch w.source = source; {
	case lane != "":
		w.loan, err = r.temp.Borrow(lane)
	case source == Source{}:
		w.loan, err = r.temp.Blank("work")
	default:
		if earlier, reuses = r.unshelve(source); reuses {
			w.loan, err = earlier.loan, earlier.loan.Move("work")
		} else {
			w.loan, err = r.temp.Borrow("")
		}
	}
	if w.Dir = w.loan.Dir; err != nil || source == (Source{}) {
		return w, err
	}
	whole, err := w.fill(ctx, earlier)
	if w.files = whole.outsideGit(); err == nil && lane == "" {
		w.pristine = whole
	}
	return w, err
}

// fill copies what the directory lacks of its source.
func (w *Workspace) fill(ctx context.Context, earlier used) (whole snapshot, err error) {
	if earlier.loan != nil && len(earlier.left) == len(earlier.pristine.infos)+len(earlier.pristine.dirs) {
		return earlier.pristine, nil
	}
	from, err := w.root.prepare(ctx, w.source)
	if err != nil {
		return whole, err
	}
	err = copyTree(from.files, w.Dir, func(path string) bool {
		name := path[len(from.files)+1:]
		return earlier.left[name] && earlier.pristine.infos[name] != nil
	})
	if err == nil {
		whole, err = takeSnapshot(w.Dir, nil)
		whole.settle()
	}
	return whole, err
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
	w.scratch.Return()
	if w.pristine.exact && w.loan.Intact() {
		w.root.shelve(used{source: w.source, loan: w.loan, pristine: w.pristine})
	} else if w.loan != nil {
		w.loan.Return()
	}
}
