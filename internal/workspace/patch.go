package workspace

import (
	"cmp"
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// MaxPatch is the largest patch that is kept, in bytes.
const MaxPatch = 64 << 20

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
	now, err := takeSnapshot(w.Dir, isGit)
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
	w.files.settle()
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
