package isolation

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/agentbatch/agentbatch/internal/process"
	"github.com/agentbatch/agentbatch/providers"
)

var (
	// system is listed, and not all that is not secret, because even a read-only /run has sockets that lead out.
	system = strings.Fields("/usr /bin /sbin /lib /lib32 /lib64 /libx32 /etc /opt /sys /nix/store /snap /home/linuxbrew/.linuxbrew")
	// placeVariables may name directories that are not there.
	placeVariables = strings.Fields("XDG_CONFIG_HOME XDG_DATA_HOME XDG_CACHE_HOME XDG_STATE_HOME XDG_RUNTIME_DIR")
)

// sandbox is a command under bubblewrap.
type sandbox struct {
	layout
	outer providers.Command
}

func newSandbox(command providers.Command) (*sandbox, error) {
	s := &sandbox{layout{cell: command.Cell}, command}
	s.replace("/", "root", false)
	s.showIfThere(system...)
	if resolver := resolved("/etc/resolv.conf"); !s.shows(resolver) {
		s.showIfThere(resolver)
	}
	s.replace("/tmp", "tmp", true)
	s.replace("/var/tmp", "var-tmp", true)
	home := filepath.Clean(command.Env.Home())
	if !filepath.IsAbs(home) || home == "/" {
		home = ownHome
	}
	if !hasOwnHome(command) {
		s.replace(home, "home", true)
	}
	if command.Cell.Program != "" {
		s.showProgram(command.Argv[0], command.Cell.Program, home)
		if interpreter := interpreterOf(command.Argv[0], command.Env); interpreter != "" {
			s.showProgram(interpreter, resolved(interpreter), home)
		}
	}
	s.cell.Hidden = slices.Concat(s.cell.Hidden, rootsOwn())
	s.finish(command)

	bwrap, err := needed(command, "bwrap", "bubblewrap, on Linux")
	s.outer.Argv = append(append([]string{bwrap}, s.arguments()...), append([]string{"--chdir", command.Dir, "--"}, command.Argv...)...)
	s.outer.Env = command.Env.Without(placeVariables...).With(command.Env.Set).With(map[string]string{"HOME": home})
	return s, err
}

// rootsOwn lists the settings that only root may read, as the sandbox still could when root has started it.
var rootsOwn = sync.OnceValue(func() (paths []string) {
	const othersRead = 0o004
	_ = filepath.WalkDir("/etc", func(path string, _ fs.DirEntry, _ error) error {
		if info, err := os.Lstat(path); os.Geteuid() != 0 || err != nil {
			return fs.SkipDir
		} else if info.Mode()&othersRead == 0 {
			paths = append(paths, path)
		}
		return nil
	})
	return paths
})

// Hides reports whether a command that is confined cannot see a path of this machine which it would otherwise use.
func Hides(command providers.Command, path string) bool {
	if !command.Cell.Is(providers.Sandbox) { // an image has its own programs
		return false
	}
	s, _ := newSandbox(withOwnCell(command))
	return !s.shows(path) || !s.shows(resolved(path))
}

// showProgram makes a program start under its name. One that is installed as PREFIX/bin/NAME may need PREFIX/lib.
func (s *sandbox) showProgram(name, installed, home string) {
	for _, path := range []string{name, installed} {
		prefix := filepath.Dir(filepath.Dir(path))
		if _, err := os.Stat(prefix + "/lib"); err == nil && filepath.Base(filepath.Dir(path)) == "bin" && prefix != home && !s.shows(path) && path == resolvedUnlessVenv(path, prefix) {
			s.showIfThere(prefix+"/bin", prefix+"/lib", prefix+"/pyvenv.cfg")
		}
	}
	if !s.shows(installed) {
		s.show(providers.Mount{Path: installed})
	}
	if target := resolved(name); target != name && !s.shows(name) {
		s.add(mount{source: target, target: name, kind: link})
	}
}

// resolvedUnlessVenv keeps a link only where Python goes by it.
func resolvedUnlessVenv(path, prefix string) string {
	if _, err := os.Stat(prefix + "/pyvenv.cfg"); err == nil {
		return path
	}
	return resolved(path)
}

func (s *sandbox) arguments() []string {
	args := []string{"--die-with-parent", "--unshare-all", "--unshare-user", "--cap-drop", "ALL"}
	if s.cell.Network == "" {
		args = append(args, "--share-net")
	}
	if os.Geteuid() == 0 { // as root, the CLIs could not start their own sandboxes inside
		args = append(args, "--uid", "65534", "--gid", "65534")
	}
	for i, m := range s.binds() {
		flag := "--ro-bind"
		if m.writable {
			flag = "--bind"
		}
		if args = append(args, flag, m.source, m.target); i == 0 {
			args = append(args, "--proc", "/proc", "--dev", "/dev")
		}
	}
	return args
}

func (s *sandbox) command() providers.Command { return s.outer }

func (s *sandbox) launch(ctx context.Context, stdin io.Reader, stdout io.Writer) (providers.Exit, error) {
	root := filepath.Join(s.cell.Private, "cell", "root")
	if err := cmp.Or(s.prepare(), makeDir(root+"/proc"), makeDir(root+"/dev")); err != nil {
		return providers.Exit{}, err
	}
	exit, err := process.Launcher{SparesLeader: true}.Launch(ctx, s.outer, stdin, stdout)
	if complaint := strings.TrimSpace(exit.StderrTail); exit.Is(1) && strings.HasPrefix(complaint, "bwrap: ") && !strings.Contains(complaint, "\n") {
		return exit, fmt.Errorf("the sandbox could not start it: %s", complaint)
	}
	return bySignal(exit), err
}
