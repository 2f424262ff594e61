package workspace

import (
	"cmp"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// snapshot is what a directory holds at one time, by relative name.
type snapshot struct {
	// infos are the files and links.
	infos     map[string]fs.FileInfo
	dirs      map[string]fs.FileMode
	emptyDirs map[string]bool
	at        time.Time
	// exact says that any later change to a file will show in its information.
	exact bool
}

func isGit(path string) bool { return filepath.Base(path) == ".git" }

func takeSnapshot(dir string, skip func(path string) bool) (snapshot, error) {
	s := snapshot{infos: map[string]fs.FileInfo{}, dirs: map[string]fs.FileMode{}, emptyDirs: map[string]bool{}, at: time.Now()}
	return s, walk(dir, skip, func(name string, entry fs.DirEntry) error {
		if delete(s.emptyDirs, filepath.Dir(name)); name == "." {
			return nil
		}
		info, err := entry.Info()
		switch {
		case err != nil:
		case entry.IsDir():
			s.dirs[name], s.emptyDirs[name] = info.Mode(), true
		case entry.Type().IsRegular(), entry.Type() == fs.ModeSymlink:
			s.infos[name] = info
		}
		return err
	})
}

// settle waits for the clock that stamps files to move on, where that takes only a moment.
func (s *snapshot) settle() {
	const tick = 11 * time.Millisecond // of the slowest kernel
	var newest time.Time
	for _, info := range s.infos {
		if at := changeTime(info); at.After(newest) {
			newest = at
		}
	}
	if s.exact = newest.Nanosecond() != 0; s.exact {
		time.Sleep(min(time.Until(newest.Add(tick)), tick))
	}
}

// outsideGit returns the part that a patch is about.
func (s snapshot) outsideGit() snapshot {
	s.infos = maps.Clone(s.infos)
	maps.DeleteFunc(s.infos, func(name string, _ fs.FileInfo) bool {
		return strings.Contains("/"+filepath.ToSlash(name)+"/", "/.git/")
	})
	return s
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
		if was := before.infos[name]; differ(was, is) || !before.exact && before.at.Sub(was.ModTime()) < coarsest {
			touched = append(touched, name)
		}
	}
	return gone, touched
}

func differ(was, is fs.FileInfo) bool {
	return was == nil || is == nil || !os.SameFile(was, is) || was.Size() != is.Size() || was.Mode() != is.Mode() ||
		!was.ModTime().Equal(is.ModTime()) || !changeTime(was).Equal(changeTime(is))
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
