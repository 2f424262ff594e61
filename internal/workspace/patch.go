package workspace

import (
	"cmp"
	"context"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// MaxPatch is the largest patch that is kept, in bytes.
const MaxPatch = 64 << 20

// snapshot is the files and links of a directory at one time, by relative name.
type snapshot struct {
	infos map[string]fs.FileInfo
	at    time.Time
}

func takeSnapshot(dir string) (snapshot, error) {
	s := snapshot{map[string]fs.FileInfo{}, time.Now()}
	return s, walk(dir, func(path string) bool { return filepath.Base(path) == ".git" }, func(name string, entry fs.DirEntry) (err error) {
		if name != "." && (entry.Type().IsRegular() || entry.Type() == fs.ModeSymlink) {
			s.infos[name], err = entry.Info()
		}
		return err
	})
}

// since names the files that have gone, and those that may have changed.
func (s snapshot) since(before snapshot) (gone, touched []string) {
	const coarsest = 2 * time.Second // a file written so shortly before could be written again with the same time
	for name := range before.infos {
		if s.infos[name] == nil {
			gone = append(gone, name)
		}
	}
	for name, is := range s.infos {
		was := before.infos[name]
		if was == nil || !os.SameFile(was, is) || was.Size() != is.Size() || was.Mode() != is.Mode() ||
			!was.ModTime().Equal(is.ModTime()) || before.at.Sub(was.ModTime()) < coarsest {
			touched = append(touched, name)
		}
	}
	return gone, touched
}

// ledger returns git for this workspace, with an index and new objects of its own.
func (w *Workspace) ledger(ctx context.Context) (git, error) {
	p, err := w.root.prepare(ctx, w.source)
	if err != nil {
		return git{}, err
	}
	objects := filepath.Join(w.Scratch, "ledger")
	g := w.root.git(w.Dir).with(map[string]string{
		"GIT_DIR": p.ledger, "GIT_WORK_TREE": w.Dir, "GIT_INDEX_FILE": filepath.Join(objects, "index"),
		"GIT_OBJECT_DIRECTORY": objects, "GIT_ALTERNATE_OBJECT_DIRECTORIES": filepath.Join(p.ledger, "objects"),
	})
	if w.base == "" {
		if err = os.MkdirAll(objects, 0o700); err == nil {
			_, err = g.run(ctx, "read-tree", p.tree)
		}
		w.base = p.tree
	}
	return g, err
}

// commit records the directory as it is now, and returns its tree, or "" if nothing can have changed.
func (w *Workspace) commit(ctx context.Context) (tree string, err error) {
	if err := os.MkdirAll(w.Dir, 0o700); err != nil { // an agent may remove it
		return "", err
	}
	now, err := takeSnapshot(w.Dir)
	gone, touched := now.since(w.files)
	if w.files = now; err != nil || len(gone)+len(touched) == 0 {
		return "", err
	}
	g, err := w.ledger(ctx)
	if err != nil {
		return "", err
	}
	// Those that have gone come first, since one may now be behind a link.
	if _, err := g.stream(ctx, nulTerminated(gone), io.Discard, "update-index", "--force-remove", "-z", "--stdin"); err != nil {
		return "", err
	}
	for i, name := range touched {
		touched[i] = "./" + filepath.ToSlash(name) // or a leading colon would be special
	}
	var listed strings.Builder
	if exit, err := g.stream(ctx, nulTerminated(touched), &listed, "check-ignore", "-z", "--stdin"); err != nil && !exit.Is(1) {
		return "", err
	}
	ignored := map[string]bool{}
	for _, name := range splitAtNul(listed.String()) {
		ignored[name] = true
	}
	return g.record(ctx, slices.DeleteFunc(touched, func(name string) bool { return ignored[name] }))
}

// Rebase takes the directory as it is now, after its set-up, as what the agent begins with.
func (w *Workspace) Rebase(ctx context.Context) error {
	tree, err := w.commit(ctx)
	w.base = cmp.Or(tree, w.base)
	return err
}

// Changes are what an agent did to its directory, but not to the files that git would ignore.
type Changes struct {
	Files []string
	// Patch is in git's format, binary files included. It is nil if it is longer than MaxPatch.
	Patch []byte
}

// Changes compares the directory with what the agent began with. The agent's own commits play no part.
func (w *Workspace) Changes(ctx context.Context) (Changes, error) {
	changes := Changes{Files: []string{}, Patch: []byte{}}
	tree, err := w.commit(ctx)
	if err != nil || tree == "" || tree == w.base {
		return changes, err
	}
	g, _ := w.ledger(ctx)
	var names strings.Builder
	if _, err := g.stream(ctx, strings.NewReader(""), &names, "diff-tree", "-r", "-z", "--name-only", w.base, tree); err != nil {
		return changes, err
	}
	var patch boundedPatch
	_, err = g.stream(ctx, strings.NewReader(""), &patch, "diff-tree", "-r", "--patch", "--binary", w.base, tree)
	if changes.Files, changes.Patch = splitAtNul(names.String()), patch.text; patch.size > MaxPatch {
		changes.Patch = nil
	}
	return changes, err
}

type boundedPatch struct {
	text []byte
	size int
}

func (b *boundedPatch) Write(p []byte) (int, error) {
	if b.size += len(p); b.size <= MaxPatch {
		b.text = append(b.text, p...)
	}
	return len(p), nil
}

// Apply makes the changes of a patch.
func (w *Workspace) Apply(ctx context.Context, patch io.Reader) error {
	g, err := w.ledger(ctx)
	if err == nil {
		_, err = g.stream(ctx, patch, io.Discard, "apply", "--whitespace=nowarn")
	}
	return err
}
