package workspace

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/agentbatch/agentbatch/internal/tempdir"
)

// Copy copies a directory as it is.
func Copy(from, to string) error { return copyTree(from, to, nil) }

// copyTree copies files, directories and links, with their modes and times, but not the paths that skip matches.
// On Linux, io.Copy has the kernel share the blocks where the file system can.
func copyTree(from, to string, skip func(path string) bool) error {
	var files errgroup.Group
	files.SetLimit(runtime.GOMAXPROCS(0))
	err := walk(from, skip, func(name string, entry fs.DirEntry) error {
		source, target := filepath.Join(from, name), filepath.Join(to, name)
		switch {
		case entry.IsDir():
			return os.MkdirAll(target, 0o755)
		case entry.Type().IsRegular():
			files.Go(func() error { return copyFile(source, target) })
		case entry.Type() == fs.ModeSymlink:
			link, err := os.Readlink(source)
			return errors.Join(err, os.Symlink(relink(from, name, link), target))
		}
		return nil
	})
	return cmp.Or(err, files.Wait())
}

// relink makes a link relative where its copy would lead back into the original.
func relink(original, name, link string) string {
	if inside, _ := filepath.Rel(original, link); filepath.IsAbs(link) && filepath.IsLocal(inside) {
		link, _ = filepath.Rel(filepath.Dir(name), inside)
	}
	return link
}

// walk visits what is in dir, and dir itself as ".", by relative name.
func walk(dir string, skip func(path string) bool, visit func(name string, entry fs.DirEntry) error) error {
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case path == dir:
			return visit(".", entry)
		case skip == nil || !skip(path):
			return visit(strings.TrimPrefix(path[len(dir):], string(filepath.Separator)), entry)
		case entry.IsDir():
			return fs.SkipDir
		default:
			return nil
		}
	})
}

func copyFile(from, to string) error {
	return copyInto(from, func(mode fs.FileMode) (*os.File, error) { return os.OpenFile(to, createNew, mode) }, true)
}

const createNew = os.O_WRONLY | os.O_CREATE | os.O_EXCL

func copyInto(from string, create func(fs.FileMode) (*os.File, error), keepTime bool) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		return err
	}
	target, err := create(info.Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	if err = errors.Join(err, target.Close()); err == nil && keepTime { // build tools go by it
		err = os.Chtimes(target.Name(), time.Time{}, info.ModTime())
	}
	return err
}

// Overlay lays a file, or what is in a directory, at a relative path in dir. Whatever
// stands in the way is removed and never followed, since an agent may have left it there.
func Overlay(dir, from, at string) error {
	if info, err := os.Lstat(dir); err != nil || !info.IsDir() {
		return fmt.Errorf("%s is no longer a directory", dir)
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	if from, err = filepath.EvalSymlinks(from); err != nil {
		return err
	}
	return walk(from, nil, func(name string, entry fs.DirEntry) error {
		if entry.IsDir() {
			return tempdir.MakeWay(root, filepath.Join(at, name))
		}
		target := filepath.Join(at, name)
		if err := errors.Join(tempdir.MakeWay(root, filepath.Dir(target)), root.RemoveAll(target)); err != nil {
			return err
		}
		return copyInto(filepath.Join(from, name), func(mode fs.FileMode) (*os.File, error) { return root.OpenFile(target, createNew, mode) }, false)
	})
}
