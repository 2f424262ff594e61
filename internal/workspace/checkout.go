package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/agentbatch/agentbatch/internal/reaper"
)

var commitID = regexp.MustCompile(`^[0-9a-f]{40}$`)

func (r *Root) commitOf(ctx context.Context, repository, ref string) (commit string, err error) {
	switch {
	case filepath.IsAbs(repository):
		if within, _ := r.usersGit(repository).run(ctx, "rev-parse", "--show-prefix"); within != "" {
			return "", fmt.Errorf(`%s is not a repository but a directory in one; name the repository, or use "dir"`, repository)
		}
		commit, err = r.usersGit(repository).run(ctx, "rev-parse", "--verify", "--end-of-options", ref+"^{commit}")
	case commitID.MatchString(ref):
		return ref, nil
	default:
		commit, err = r.usersGit("").run(ctx, "ls-remote", "--exit-code", "--", repository, ref)
		commit, _, _ = strings.Cut(commit, "\t")
	}
	if err != nil {
		return "", fmt.Errorf("cannot find %q in %s: %w", ref, repository, err)
	}
	return commit, nil
}

// newRepository has no hooks, no log that names the source, and an author so that the agent can commit.
var newRepository = [][]string{
	{"init", "--quiet", "--template=", "--initial-branch=main"},
	{"config", "user.name", "agentbatch"},
	{"config", "user.email", "agentbatch@localhost"},
	{"config", "core.logAllRefUpdates", "false"},
}

// checkOut fetches only the commit and its ancestors, so that nothing later is among the objects.
func (r *Root) checkOut(ctx context.Context, source Source, files string) error {
	if err := os.Mkdir(files, 0o755); err != nil {
		return err
	}
	own := r.git(files)
	if err := own.each(ctx, newRepository...); err != nil {
		return err
	}
	if _, err := r.usersGit(files).run(ctx, "fetch", "--quiet", "--keep", "--no-tags", "--update-shallow", "--no-write-fetch-head", "--", source.Git, source.Ref); err != nil {
		return err
	}
	if _, err := own.run(ctx, "checkout", "--quiet", "-B", "main", source.Ref+"^{commit}"); err != nil {
		return err
	}

	originals := r.originalsOf(ctx, source, own)
	runs, err := detach(files, originals)
	hidden := append(r.hiddenIn(originals), runs...)
	if err != nil || len(hidden) == 0 {
		return err
	}
	if commit, err := own.run(ctx, append([]string{"--literal-pathspecs", "rev-list", "--max-count=1", "--full-history", "HEAD", "--"}, hidden...)...); err != nil || commit == "" {
		return err
	}
	for _, name := range append(hidden, ".git") { // the history has them too
		if err := reaper.RemoveAll(filepath.Join(files, name)); err != nil {
			return err
		}
	}
	return r.beginHistory(ctx, files)
}

// originalsOf returns the user's own working trees of a repository: the source, and the suite's if it is a clone.
func (r *Root) originalsOf(ctx context.Context, source Source, checkout git) (trees []string) {
	if filepath.IsAbs(source.Git) {
		tree, _ := filepath.EvalSymlinks(strings.TrimSuffix(source.Git, string(filepath.Separator)+".git"))
		trees = append(trees, tree)
	}
	suites, err := r.usersGit(r.SuiteDir).run(ctx, "rev-parse", "--show-toplevel")
	if err != nil || slices.Contains(trees, suites) {
		return trees
	}
	// A shallow clone lacks the first commit, and one that is behind lacks the last.
	first, _ := checkout.run(ctx, "rev-list", "--max-parents=0", "HEAD")
	for _, commit := range append(strings.Fields(first), source.Ref) {
		if _, err := r.usersGit(suites).run(ctx, "cat-file", "-e", commit); err == nil {
			return append(trees, suites)
		}
	}
	return trees
}

// detach turns the links that lead into an original towards the checkout, and names the runs that were committed.
func detach(files string, originals []string) (runs []string, err error) {
	err = walk(files, isGit, func(name string, entry fs.DirEntry) error {
		path := filepath.Join(files, name)
		if entry.IsDir() && name != "." && isRun(path) {
			runs = append(runs, name)
		}
		if entry.Type() != fs.ModeSymlink {
			return nil
		}
		link, err := os.Readlink(path)
		for _, original := range originals {
			link = relink(original, name, link)
		}
		return errors.Join(err, os.Remove(path), os.Symlink(link, path))
	})
	return runs, err
}

func (r *Root) hiddenIn(trees []string) (names []string) {
	for _, tree := range trees {
		for path := range r.Hidden {
			if name, err := filepath.Rel(tree, path); err == nil && filepath.IsLocal(name) && name != "." {
				names = append(names, name)
			}
		}
	}
	return names
}

func (r *Root) beginHistory(ctx context.Context, files string) error {
	return r.git(files).each(ctx, append(slices.Clone(newRepository), []string{"add", "--all"}, []string{"commit", "--quiet", "--allow-empty", "--message=Start"})...)
}
