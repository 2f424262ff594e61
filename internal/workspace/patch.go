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
	infos     map[string]fs.FileInfo
	emptyDirs map[string]bool
	at        time.Time
}

func takeSnapshot(dir string) (snapshot, error) {
	s := snapshot{map[string]fs.FileInfo{}, map[string]bool{}, time.Now()}
	return s, walk(dir, func(path string) bool { return filepath.Base(path) == ".git" }, func(name string, entry fs.DirEntry) (err error) {
		switch delete(s.emptyDirs, filepath.Dir(name)); {
		case name == ".":
		case entry.IsDir():
			s.emptyDirs[name] = true
		case entry.Type().IsRegular(), entry.Type() == fs.ModeSymlink:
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
		if was := before.infos[name]; differ(was, is) || before.at.Sub(was.ModTime()) < coarsest {
			touched = append(touched, name)
		}
	}
	return gone, touched
}

func differ(was, is fs.FileInfo) bool {
	return was == nil || is == nil || !os.SameFile(was, is) || was.Size() != is.Size() || was.Mode() != is.Mode() || !was.ModTime().Equal(is.ModTime())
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
// ignored are the files, there or gone, that may have changed and that git passes over.
func (w *Workspace) commit(ctx context.Context) (tree string, ignored []string, err error) {
	if err := os.MkdirAll(w.Dir, 0o700); err != nil { // an agent may remove it
		return "", nil, err
	}
	now, err := takeSnapshot(w.Dir)
	gone, touched := now.since(w.files)
	if w.files = now; err != nil || len(gone)+len(touched) == 0 {
		return "", nil, err
	}
	g, err := w.ledger(ctx)
	if err != nil {
		return "", nil, err
	}
	if len(gone) > 0 { // they come first, since one may now be behind a link
		tracked, err := g.run(ctx, "ls-files", "-z")
		if err == nil {
			_, err = g.stream(ctx, nulTerminated(gone), io.Discard, "update-index", "--force-remove", "-z", "--stdin")
		}
		if err != nil {
			return "", nil, err
		}
		_, ignored = among(gone, tracked)
	}
	asked := make([]string, len(touched))
	for i, name := range touched {
		asked[i] = "./" + name // or a leading colon would be special
	}
	var listed strings.Builder
	if exit, err := g.stream(ctx, nulTerminated(asked), &listed, "check-ignore", "-z", "--stdin"); err != nil && !exit.Is(1) {
		return "", nil, err
	}
	passedOver, recorded := among(touched, listed.String())
	tree, err = g.record(ctx, recorded)
	return tree, append(ignored, passedOver...), err
}

// among divides names into those that git has listed and the rest.
func among(names []string, list string) (listed, rest []string) {
	isListed := map[string]bool{}
	for _, name := range splitAtNul(list) {
		isListed[filepath.Clean(name)] = true
	}
	for _, name := range names {
		if isListed[name] {
			listed = append(listed, name)
		} else {
			rest = append(rest, name)
		}
	}
	return listed, rest
}

// Rebase takes the directory as it is now, after its set-up, as what the agent begins with.
func (w *Workspace) Rebase(ctx context.Context) error {
	tree, _, err := w.commit(ctx)
	w.base = cmp.Or(tree, w.base)
	return err
}

// Changes are what an agent did to its directory.
type Changes struct {
	Files []string
	// Unpatched is what no patch holds: files that git ignores, caches aside, and empty directories. The shallowest come first.
	Unpatched []string
	// Patch is in git's format, binary files included. It is nil if it is longer than MaxPatch.
	Patch []byte
}

// Changes compares the directory with what the agent began with. The agent's own commits play no part.
func (w *Workspace) Changes(ctx context.Context) (Changes, error) {
	changes := Changes{Files: []string{}, Patch: []byte{}}
	before := w.files
	tree, ignored, err := w.commit(ctx)
	if changes.Unpatched = w.files.unpatched(before, ignored); err != nil || tree == "" || tree == w.base {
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

func (s snapshot) unpatched(before snapshot, ignored []string) []string {
	const most = 1000
	names := slices.DeleteFunc(ignored, func(name string) bool { return !differ(before.infos[name], s.infos[name]) })
	for name := range s.emptyDirs {
		if !before.emptyDirs[name] {
			names = append(names, name)
		}
	}
	for i, name := range names {
		names[i] = filepath.ToSlash(name)
	}
	names = slices.DeleteFunc(names, func(name string) bool { return strings.Contains(name, "cache") })
	slices.SortFunc(names, func(a, b string) int { return cmp.Or(strings.Count(a, "/")-strings.Count(b, "/"), cmp.Compare(a, b)) })
	return names[:min(len(names), most)]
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
