// Package workspace gives attempts their private directories.
package workspace

import (
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"
)

// Root holds the directories of one run, outside the user's project.
type Root struct {
	path  string
	taken atomic.Int64
}

// NewRoot makes a root in the system's temporary directory.
func NewRoot() (*Root, error) {
	path, err := os.MkdirTemp("", "agentbatch-")
	if err != nil {
		return nil, err
	}
	// CLIs compare resolved paths, and on macOS the temporary directory is behind a link.
	if path, err = filepath.EvalSymlinks(path); err == nil {
		path, err = filepath.Abs(path)
	}
	return &Root{path: path}, err
}

// Close removes the root and all in it.
func (r *Root) Close() error { return removeAll(r.path) }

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
	_ = removeAll(w.Scratch)
	if w.private {
		_ = removeAll(w.Dir)
	}
}

// removeAll also removes read-only directories, which tools such as Go's leave behind.
func removeAll(path string) error {
	if os.RemoveAll(path) == nil {
		return nil
	}
	_ = filepath.WalkDir(path, func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(path)
}
