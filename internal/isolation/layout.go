package isolation

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/agentbatch/agentbatch/internal/tempdir"
	"github.com/agentbatch/agentbatch/internal/workspace"
	"github.com/agentbatch/agentbatch/providers"
)

// mount is one part of what a confined command sees.
type mount struct {
	source, target string
	writable       bool
	kind           mountKind
}

type mountKind int

const (
	// shown is a file or a directory of this machine.
	shown mountKind = iota
	// standIn is a directory of the attempt's own, and blank a file that cannot be read.
	standIn
	blank
	// link is a symbolic link to source. Only a stand-in can have one.
	link
)

var certificateVariables = []string{"NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE"}

// layout is all that a confined command sees. Of two mounts at one target, the later counts.
type layout struct {
	cell   *providers.Cell
	mounts []mount
	fault  error
}

// show mounts a path of this machine.
func (l *layout) show(m providers.Mount) {
	source, err := filepath.EvalSymlinks(m.Path)
	if err != nil {
		source, l.fault = m.Path, cmp.Or(l.fault, fmt.Errorf("isolation %q cannot mount it: %w", l.cell.Type, err))
	}
	// A link that an earlier command may have made must not bring in what it points to.
	if source != m.Path && slices.ContainsFunc(l.cell.Mounts, func(outer providers.Mount) bool { return outer.Writable && isInside(outer.Path, m.Path) }) {
		l.fault = cmp.Or(l.fault, fmt.Errorf("isolation %q does not mount %s, which is a link in a place that the agent can write to", l.cell.Type, m.Path))
	}
	l.add(mount{source: source, target: cmp.Or(m.At, m.Path), writable: m.Writable})
}

func (l *layout) showIfThere(paths ...string) {
	for _, path := range paths {
		if _, err := os.Stat(path); err == nil {
			l.show(providers.Mount{Path: path})
		}
	}
}

// replace puts a directory of the attempt's at target. One of the same name lasts from command to command.
func (l *layout) replace(target, name string, writable bool) {
	l.add(mount{source: filepath.Join(l.cell.Private, "cell", name), target: target, writable: writable, kind: standIn})
}

func (l *layout) add(m mount) {
	l.mounts = append(slices.DeleteFunc(l.mounts, func(earlier mount) bool { return earlier.target == m.target }), m)
}

// around returns the innermost mount that a path is inside.
func (l *layout) around(path string) (outer mount, found bool) {
	for _, m := range l.mounts {
		if m.kind != link && isInside(m.target, path) && len(m.target) > len(outer.target) {
			outer, found = m, true
		}
	}
	return outer, found
}

func (l *layout) shows(path string) bool {
	outer, found := l.around(path)
	return found && outer.kind == shown || slices.ContainsFunc(l.mounts, func(m mount) bool { return m.target == path && m.kind == shown })
}

// hide covers each of the paths wherever a mount would show it. One that is mounted by its own name stays.
func (l *layout) hide(paths []string) {
	paths = slices.Clone(paths)
	slices.Sort(paths) // so that a directory comes before what is in it
	visible := slices.DeleteFunc(slices.Clone(l.mounts), func(m mount) bool { return m.kind != shown })
	for _, path := range paths {
		for _, m := range visible {
			if !isInside(m.source, path) {
				continue
			}
			target := filepath.Join(m.target, path[len(m.source):])
			info, err := os.Lstat(path)
			if outer, _ := l.around(target); err != nil || outer != m || slices.ContainsFunc(l.mounts, func(m mount) bool { return m.target == target }) {
				continue
			}
			if info.IsDir() {
				l.replace(target, "cover-"+strconv.Itoa(len(l.mounts)), false)
			} else if info.Mode().IsRegular() {
				l.add(mount{source: filepath.Join(l.cell.Private, "cell", "blank"), target: target, kind: blank})
			}
		}
	}
}

// finish adds what the command itself needs, hides the rest, and puts each mount after those around it.
func (l *layout) finish(command providers.Command) {
	l.cell.Mounts = append(l.cell.Mounts, providers.Mount{Path: command.Dir, Writable: true})
	for _, name := range certificateVariables {
		if path := command.Env.Get(name); filepath.IsAbs(path) && !l.shows(path) {
			l.showIfThere(filepath.Clean(path))
		}
	}
	for _, m := range l.cell.Mounts {
		l.show(m)
	}
	home, _ := filepath.EvalSymlinks(providers.Env{Inherited: command.Env.Inherited}.Home())
	if command.Dir == home && !slices.Contains(l.cell.Mounts[:len(l.cell.Mounts)-1], providers.Mount{Path: home, Writable: true}) {
		l.fault = fmt.Errorf(`the agent's directory is your home, which isolation %q would then not hide; choose another, or name it in "write"`, l.cell.Type)
	}
	l.hide(append([]string{home, filepath.Dir(l.cell.Private)}, l.cell.Hidden...))
	slices.SortStableFunc(l.mounts, func(a, b mount) int { return len(a.target) - len(b.target) })
}

// binds returns the mounts that the sandbox or the engine has to make.
func (l *layout) binds() []mount {
	return slices.DeleteFunc(slices.Clone(l.mounts), func(m mount) bool { return m.kind == link })
}

// prepare makes the stand-ins, with a place in them for each mount. An engine
// would make those as root, and either would follow a link that the agent has left.
func (l *layout) prepare() error {
	if l.fault != nil {
		return l.fault
	}
	root, err := os.OpenRoot(l.cell.Private)
	if err != nil {
		return err
	}
	defer root.Close()
	own := func(path string) string { return path[len(l.cell.Private)+1:] }
	for _, m := range l.mounts {
		if m.kind == standIn || m.kind == blank {
			err = errors.Join(err, makePlace(root, own(m.source), m))
		}
		if outer, _ := l.around(m.target); outer.kind == standIn {
			err = errors.Join(err, makePlace(root, filepath.Join(own(outer.source), m.target[len(outer.target):]), m))
		}
	}
	return err
}

// makePlace makes something that a mount fits on.
func makePlace(root *os.Root, name string, m mount) error {
	if info, _ := os.Stat(m.source); m.kind == standIn || m.kind == shown && info != nil && info.IsDir() {
		return tempdir.MakeWay(root, name)
	}
	if err := errors.Join(tempdir.MakeWay(root, filepath.Dir(name)), root.RemoveAll(name)); err != nil {
		return err
	}
	if m.kind == link {
		return root.Symlink(m.source, name)
	}
	if m.kind == blank { // which is not to be taken for an empty file
		return root.WriteFile(name, nil, 0)
	}
	return root.WriteFile(name, nil, 0o600)
}

// isInside is false for dir itself. Both paths are clean.
func isInside(dir, path string) bool {
	return len(path) > len(dir) && strings.HasPrefix(path, dir) && (dir == "/" || path[len(dir)] == '/')
}

// PassHomeOn gives the commands of one private directory a copy of the home that those of another have left.
func PassHomeOn(from, to string) error {
	return workspace.Copy(filepath.Join(from, "cell", "home"), filepath.Join(to, "cell", "home"))
}

func makeDir(path string) error { return os.MkdirAll(path, 0o700) }

// hasOwnHome reports whether the command has been given a home among its own files.
func hasOwnHome(command providers.Command) bool {
	return isInside(command.Cell.Private, command.Env.Home())
}
