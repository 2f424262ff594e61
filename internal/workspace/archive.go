package workspace

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/agentbatch/agentbatch/internal/reaper"
)

// Links says whether an archive has symbolic links, or the files that they lead to.
type Links bool

// The values of Links.
const (
	WithLinks Links = true
	NoLinks   Links = false
)

// Pack writes a file or directory as a compressed tar file, under a name. With no links, it also leaves out history, runs and the paths given.
func Pack(w io.Writer, path, name string, links Links, without ...string) error {
	compressed, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // a level that exists
	archive := tar.NewWriter(compressed)
	var skip func(string) bool
	if !links {
		skip = leavingOut(without)
	}
	from, err := filepath.EvalSymlinks(path)
	if err == nil {
		err = walk(from, skip, func(below string, _ fs.DirEntry) error {
			return packOne(archive, filepath.Join(from, below), filepath.Join(name, below), links)
		})
	}
	return cmp.Or(err, archive.Close(), compressed.Close())
}

func leavingOut(paths []string) func(string) bool {
	return func(path string) bool { return slices.Contains(paths, path) || new(Root).isLeftOut(path) }
}

// maxUnasked is the size of the largest directory that is shipped unless the user names it.
const maxUnasked = 100 << 20

// incidental matches what tools leave in a directory, and nobody would mind sharing.
var incidental = regexp.MustCompile(`^(?:\.git(?:ignore|attributes|keep)|\.DS_Store|__pycache__)$`)

// Unshared says why a directory's owner may not want [Pack] to take all of it, if there is a reason.
func (r *Root) Unshared(ctx context.Context, dir string, without ...string) error {
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return err
	}
	listed, _ := r.usersGit(dir).run(ctx, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory") // which fails outside a repository
	ignored := map[string]bool{}
	for _, name := range splitAtNul(listed) {
		ignored[filepath.Clean(name)] = true
	}
	var size int64
	isLeftOut := leavingOut(without)
	return walk(dir, func(path string) bool { return isLeftOut(path) || incidental.MatchString(filepath.Base(path)) }, func(name string, entry fs.DirEntry) error {
		if info, err := entry.Info(); err == nil {
			size += info.Size()
		}
		switch {
		case name == ".":
		case ignored[name]:
			return fmt.Errorf("git ignores %s in it", name)
		case strings.HasPrefix(entry.Name(), "."):
			return fmt.Errorf("it has the hidden file %s", name)
		case size > maxUnasked:
			return fmt.Errorf("it is larger than %d MiB", maxUnasked>>20)
		}
		return nil
	})
}

func packOne(archive *tar.Writer, path, name string, links Links) error {
	info, err := os.Lstat(path)
	if err == nil && links == NoLinks && info.Mode().Type() == fs.ModeSymlink {
		if info, err = os.Stat(path); err != nil || info.IsDir() {
			return fmt.Errorf("%s is a link that does not lead to a file", path)
		}
	}
	if err != nil {
		return err
	}
	header := &tar.Header{Name: filepath.ToSlash(name), Mode: int64(info.Mode().Perm()), ModTime: info.ModTime().Truncate(time.Second)}
	switch info.Mode().Type() {
	case fs.ModeDir:
		header.Typeflag = tar.TypeDir
	case fs.ModeSymlink:
		header.Typeflag = tar.TypeSymlink
		header.Linkname, err = os.Readlink(path)
	case 0:
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		header.Typeflag, header.Size = tar.TypeReg, info.Size()
		if err = archive.WriteHeader(header); err == nil {
			_, err = io.Copy(archive, file)
		}
		return err
	default:
		return nil
	}
	return cmp.Or(err, archive.WriteHeader(header))
}

// Unpack adds to dir what it lacks of an archive, and touches nothing outside it. It reads r to its end.
func Unpack(r io.Reader, dir string, links Links) error {
	compressed, err := gzip.NewReader(r)
	if err := cmp.Or(err, os.MkdirAll(dir, 0o700)); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for archive := tar.NewReader(compressed); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			_, err = io.Copy(io.Discard, compressed)
			return err
		} else if err != nil {
			return err
		}
		switch name := filepath.FromSlash(header.Name); {
		case header.Typeflag == tar.TypeDir:
			err = root.MkdirAll(name, 0o755)
		case header.Typeflag == tar.TypeSymlink && links == WithLinks:
			err = root.Symlink(header.Linkname, name)
		case header.Typeflag == tar.TypeReg:
			err = unpackFile(root, name, header, archive)
		}
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
}

func unpackFile(root *os.Root, name string, header *tar.Header, content io.Reader) error {
	file, err := root.OpenFile(name, createNew, header.FileInfo().Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	if err := errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, root.Remove(name)) // or the next try would pass over it
	}
	return root.Chtimes(name, time.Time{}, header.ModTime)
}

// Export writes a pinned source as an archive, with nothing in it that a copy would lack.
func (r *Root) Export(ctx context.Context, source Source, w io.Writer) error {
	files, err := r.temp.New("export")
	if err != nil {
		return err
	}
	defer reaper.RemoveAll(files) //nolint:errcheck // or else with the root
	if err := r.fetch(ctx, source, files); err != nil {
		return err
	}
	return Pack(w, files, ".", WithLinks)
}

// history is what a repository needs. The rest of its own directory could have git run a command.
var history = strings.Fields("HEAD index objects refs packed-refs shallow")

// unpackSource takes an archive that another machine has made.
func (r *Root) unpackSource(ctx context.Context, archive, files string) error {
	content, err := r.OpenArchive(archive)
	if err != nil {
		return err
	}
	defer content.Close()
	if err := Unpack(content, files, WithLinks); err != nil {
		return err
	}
	err = walk(files, nil, func(name string, entry fs.DirEntry) error {
		parts := strings.Split(filepath.ToSlash(name), "/")
		inGit := strings.EqualFold(parts[0], ".git")
		foreign := strings.EqualFold(entry.Name(), ".git") && (len(parts) > 1 || !entry.IsDir())
		if !foreign && (!inGit || len(parts) == 1 || slices.Contains(history, parts[1]) && entry.Name() != "alternates" && entry.Type() != fs.ModeSymlink) {
			return nil
		}
		if err := reaper.RemoveAll(filepath.Join(files, name)); err != nil || !entry.IsDir() {
			return err
		}
		return fs.SkipDir
	})
	if _, noRepository := os.Lstat(filepath.Join(files, ".git")); err == nil && noRepository == nil {
		err = r.git(files).each(ctx, newRepository...)
	}
	return err
}
