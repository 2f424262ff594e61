package workspace

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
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

// Pack writes some of what is in dir as a compressed tar file. With no links, it also leaves out history and runs.
func Pack(w io.Writer, dir string, names []string, links Links) error {
	compressed, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // a level that exists
	archive := tar.NewWriter(compressed)
	var skip func(string) bool
	if !links {
		skip = new(Root).isLeftOut
	}
	for _, top := range names {
		from, err := filepath.EvalSymlinks(filepath.Join(dir, top))
		if err == nil {
			err = walk(from, skip, func(name string, _ fs.DirEntry) error {
				return packOne(archive, filepath.Join(from, name), filepath.Join(top, name), links)
			})
		}
		if err != nil {
			return err
		}
	}
	return errors.Join(archive.Close(), compressed.Close())
}

func packOne(archive *tar.Writer, path, name string, links Links) error {
	stat := os.Stat
	if links {
		stat = os.Lstat
	}
	info, err := stat(path)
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
	return Pack(w, files, []string{"."}, WithLinks)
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
