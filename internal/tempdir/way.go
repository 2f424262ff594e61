package tempdir

import (
	"errors"
	"os"
	"path/filepath"
)

// MakeWay makes a path a real directory that can be written to. Whatever stands
// in the way is removed and never followed, since an agent may have left it there.
func MakeWay(root *os.Root, dir string) error {
	if dir != "." {
		if err := MakeWay(root, filepath.Dir(dir)); err != nil {
			return err
		}
	}
	info, err := root.Lstat(dir)
	switch {
	case err != nil || !info.IsDir():
		return errors.Join(root.RemoveAll(dir), root.Mkdir(dir, 0o755))
	case info.Mode().Perm()&0o700 != 0o700:
		return root.Chmod(dir, info.Mode().Perm()|0o700)
	default:
		return nil
	}
}

// Below returns the name of a path in dir, if it is there. That of dir itself is ".".
func Below(dir, path string) (name string, found bool) {
	name, err := filepath.Rel(dir, path)
	return name, err == nil && filepath.IsLocal(name)
}
