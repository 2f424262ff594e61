package workspace

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/agentbatch/agentbatch/internal/reaper"
)

// Source is what a workspace is a copy of: a directory, or a commit of a repository. The zero value is an empty directory.
type Source struct {
	Dir string
	// Git is a path or a URL. Ref is a full commit id once the source is pinned.
	Git, Ref string
	// Archive names what [Root.Export] has made of one of those.
	Archive string
}

// Pin checks a source, and fixes it for the run. The digest changes with its content.
func (r *Root) Pin(ctx context.Context, source Source) (pinned Source, digest string, err error) {
	if _, err := r.usersGit("").env.LookPath("git"); err != nil {
		return source, "", fmt.Errorf("a workspace needs git for its patch: %w", err)
	}
	switch {
	case source.Dir != "":
		if source.Dir, err = filepath.EvalSymlinks(source.Dir); err == nil {
			digest, err = Digest(source.Dir, r.isLeftOut)
		}
	case source.Git != "":
		if path, isLocal := strings.CutPrefix(source.Git, "file://"); isLocal && filepath.IsAbs(path) {
			source.Git = path
		}
		source.Ref, err = r.commitOf(ctx, source.Git, cmp.Or(source.Ref, "HEAD"))
		digest = source.Ref
	}
	return source, digest, err
}

// Digest covers a file, or the names, links, contents and execute bits of all in a directory that skip does not match.
func Digest(path string, skip func(path string) bool) (string, error) {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return "", err
	}
	hash := sha256.New()
	err = walk(path, skip, func(name string, entry fs.DirEntry) error {
		full := filepath.Join(path, name)
		if !entry.Type().IsRegular() {
			link, _ := os.Readlink(full)
			fmt.Fprintf(hash, "%q %q\n", name, link)
			return nil
		}
		file, err := os.Open(full)
		if err != nil {
			return err
		}
		defer file.Close()
		info, err := file.Stat()
		if err == nil {
			fmt.Fprintf(hash, "%q %d %t\n", name, info.Size(), info.Mode()&0o100 != 0)
			_, err = io.Copy(hash, file)
		}
		return err
	})
	return hex.EncodeToString(hash.Sum(nil)), err
}

// isLeftOut also keeps out history, which may hold the answer, and earlier runs, which do.
func (r *Root) isLeftOut(path string) bool {
	name := filepath.Base(path)
	return r.Hidden[path] || name == ".git" || name == ".agentbatch" || isRun(path)
}

func isRun(dir string) bool {
	_, noJournal := os.Lstat(filepath.Join(dir, "journal.jsonl"))
	if noJournal != nil {
		return false
	}
	_, noLock := os.Lstat(filepath.Join(dir, "lock"))
	_, noManifest := os.Lstat(filepath.Join(dir, "manifest.json"))
	return noLock == nil || noManifest == nil
}

// RunsIn finds the run directories that are not far below some others.
func RunsIn(dirs ...string) (runs []string) {
	const deepest = 6
	for _, dir := range dirs {
		_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, _ error) error {
			switch {
			case entry == nil || !entry.IsDir():
			case isRun(path):
				runs = append(runs, path)
				return fs.SkipDir
			case isGit(path), entry.Name() == "node_modules", strings.Count(path[len(dir):], string(filepath.Separator)) >= deepest:
				return fs.SkipDir
			}
			return nil
		})
	}
	return runs
}

// prepared is a source that is ready to be copied.
type prepared struct {
	sync.Mutex
	files string
	// ledger is a repository of our own that holds the files as tree, for patches.
	ledger, tree string
}

// prepare does its work once for each source, and again only after a failure.
func (r *Root) prepare(ctx context.Context, source Source) (*prepared, error) {
	stored, _ := r.sources.LoadOrStore(source, &prepared{})
	p := stored.(*prepared)
	p.Lock()
	defer p.Unlock()
	if p.tree != "" {
		return p, nil
	}
	dir, err := r.temp.New("source")
	if err != nil {
		return nil, err
	}
	p.files, p.ledger = filepath.Join(dir, "files"), filepath.Join(dir, "ledger")
	if err = os.Mkdir(dir, 0o700); err == nil {
		err = r.fetch(ctx, source, p.files)
	}
	if err == nil {
		p.tree, err = r.enter(ctx, p)
	}
	if err != nil {
		return nil, errors.Join(err, reaper.RemoveAll(dir))
	}
	return p, nil
}

func (r *Root) fetch(ctx context.Context, source Source, files string) error {
	if source.Archive != "" {
		return r.unpackSource(ctx, source.Archive, files)
	}
	if source.Git != "" {
		return r.checkOut(ctx, source, files)
	}
	if source.Dir == "" {
		return os.Mkdir(files, 0o755)
	}
	if err := copyTree(source.Dir, files, r.isLeftOut); err != nil {
		return err
	}
	if _, err := os.Lstat(filepath.Join(source.Dir, ".git")); err == nil {
		return r.beginHistory(ctx, files)
	}
	return nil
}

// enter makes the ledger. Its attributes keep every byte as it is, whatever the project's say.
func (r *Root) enter(ctx context.Context, p *prepared) (tree string, err error) {
	if _, err := r.git(p.files).run(ctx, "init", "--quiet", "--bare", "--template=", p.ledger); err != nil {
		return "", err
	}
	attributes := filepath.Join(p.ledger, "info", "attributes")
	files, err := takeSnapshot(p.files, isGit)
	if err := errors.Join(err, os.Mkdir(filepath.Dir(attributes), 0o700), os.WriteFile(attributes, []byte("* -text -eol -filter -ident -working-tree-encoding !diff\n"), 0o600)); err != nil {
		return "", err
	}
	return r.git(p.files).with(map[string]string{"GIT_DIR": p.ledger, "GIT_WORK_TREE": p.files}).record(ctx, slices.Collect(maps.Keys(files.infos)))
}
