package workspace

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/agentbatch/agentbatch/internal/process"
	"github.com/agentbatch/agentbatch/providers"
)

// git runs git with none of the configuration of the user, or of a repository that an agent has had.
type git struct {
	dir string
	env providers.Env
}

// usersGit keeps the user's configuration, which holds the credentials for a remote.
func (r *Root) usersGit(dir string) git {
	env := providers.Env{Inherited: r.Environ}.Without("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR")
	return git{dir, env.With(map[string]string{"GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"})}
}

func (r *Root) git(dir string) git {
	g := r.usersGit(dir)
	g.env = g.env.Without("GIT_CONFIG_COUNT", "GIT_CONFIG_PARAMETERS", "GIT_DIFF_OPTS", "GIT_TEMPLATE_DIR")
	home, _ := r.temp.Path("") // if it could not be made, there is nothing to run git on
	return g.with(map[string]string{"GIT_CONFIG_GLOBAL": os.DevNull, "GIT_CONFIG_NOSYSTEM": "1", "HOME": home, "XDG_CONFIG_HOME": home})
}

func (g git) with(variables map[string]string) git { return git{g.dir, g.env.With(variables)} }

func (g git) stream(ctx context.Context, stdin io.Reader, stdout io.Writer, args ...string) (providers.Exit, error) {
	path, err := g.env.LookPath("git")
	if err != nil {
		return providers.Exit{}, err
	}
	exit, err := process.Launcher{}.Launch(ctx, providers.Command{Argv: append([]string{path}, args...), Dir: g.dir, Env: g.env}, stdin, stdout)
	if err == nil && !exit.Is(0) {
		err = fmt.Errorf("git %s: %s", args[0], cmp.Or(strings.TrimSpace(exit.StderrTail), exit.Status))
	}
	return exit, err
}

func (g git) run(ctx context.Context, args ...string) (string, error) {
	var output strings.Builder
	_, err := g.stream(ctx, strings.NewReader(""), &output, args...)
	return strings.TrimSpace(output.String()), err
}

func (g git) each(ctx context.Context, commands ...[]string) error {
	for _, args := range commands {
		if _, err := g.run(ctx, args...); err != nil {
			return err
		}
	}
	return nil
}

// record brings the index up to date with the named files, and returns its tree.
func (g git) record(ctx context.Context, names []string) (tree string, err error) {
	if _, err := g.stream(ctx, nulTerminated(names), io.Discard, "update-index", "--add", "--remove", "--replace", "-z", "--stdin"); err != nil {
		return "", err
	}
	return g.run(ctx, "write-tree")
}

func nulTerminated(names []string) io.Reader {
	var list bytes.Buffer
	for _, name := range names {
		list.WriteString(filepath.ToSlash(name) + "\x00")
	}
	return &list
}

func splitAtNul(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == 0 })
}
