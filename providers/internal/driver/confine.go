package driver

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/agentbatch/agentbatch/internal/tempdir"
	"github.com/agentbatch/agentbatch/providers"
)

var (
	// everyonesVariable matches those that any program in a container needs of the caller's.
	everyonesVariable = regexp.MustCompile(`^(?:(?i:(?:https?|all|no)_proxy)|TZ|NODE_EXTRA_CA_CERTS|SSL_CERT_FILE)$`)
	fileVariables     = []string{"NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE", "GOOGLE_APPLICATION_CREDENTIALS"}
)

// Confined is what a CLI needs of this machine when it cannot see the rest.
type Confined struct {
	// Program is its file or package. It is empty if the image has its own.
	Program string
	Mounts  []providers.Mount
	// Variables matches those of the caller's that lead to its model. No others enter a container.
	Variables *regexp.Regexp
	// Login, if set, gives it its login in a scratch directory, in place of the user's home.
	Login func(plan *providers.Plan, scratch string)
}

// Variables matches a pattern, and those that a user's configuration names.
func Variables(pattern string, named []string) *regexp.Regexp {
	patterns := []string{pattern}
	for _, name := range named {
		patterns = append(patterns, "^"+regexp.QuoteMeta(name)+"$")
	}
	return regexp.MustCompile(strings.Join(patterns, "|"))
}

func (c Confined) needs(variable string) bool {
	return everyonesVariable.MatchString(variable) || c.Variables != nil && c.Variables.MatchString(variable)
}

// packageOf returns the outermost node_modules that an executable is in, since its dependencies may be anywhere there, or else the file itself.
func packageOf(executable string) string {
	path, _ := filepath.EvalSymlinks(executable)
	if before, _, found := strings.Cut(path, "/node_modules/"); found {
		return before + "/node_modules"
	}
	return path
}

// Own returns the user's own program as a CLI, and its arguments.
func Own(setup providers.Setup) (CLI, []string, error) {
	if len(setup.Command) == 0 {
		return CLI{}, nil, errors.New("there is no command to run")
	}
	cli, args := CLI{Path: setup.Command[0], Env: setup.Env, Launcher: setup.Launcher, Isolation: setup.Isolation}, setup.Command[1:]
	for _, word := range args {
		if info, err := os.Stat(word); err == nil && filepath.IsAbs(word) && info.Mode().IsRegular() {
			cli.Confined.Mounts = append(cli.Confined.Mounts, providers.Mount{Path: word})
		}
	}
	path, missing := setup.Env.LookPath(cli.Path)
	onPath := filepath.Base(cli.Path) == cli.Path || slices.Contains(filepath.SplitList(setup.Env.Get("PATH")), filepath.Dir(cli.Path))
	switch {
	case setup.Isolation.Is(providers.Container) && (missing != nil || onPath || setup.Isolation.ImageHasCLI): // the image's own
	case missing != nil:
		cli.missing = missing
	case setup.Isolation.Is(providers.Container): // at its own path, beside whatever else is mounted from there
		cli.Confined.Mounts = append(cli.Confined.Mounts, providers.Mount{Path: path})
	default:
		cli.Path, cli.Confined.Program = path, packageOf(path)
	}
	return cli, args, nil //nolint:nilerr // the probe reports it, so that it can still be planned for
}

// Present is the probe of a program that cannot be asked about itself.
func (c CLI) Present() (providers.Installation, error) {
	return providers.Installation{Executable: c.Path}, c.missing
}

// Isolate puts a plan's command in the request's isolation, if it has any.
func (c CLI) Isolate(plan *providers.Plan, request providers.Request) {
	if plan.Command.Cell = request.Cell(); !request.Isolation.Confines() {
		return
	}
	cell := plan.Command.Cell
	cell.Program, cell.Mounts = c.Confined.Program, append(cell.Mounts, c.Confined.Mounts...)
	if request.Isolation.Is(providers.Container) {
		for _, pair := range plan.Command.Env.Pairs() {
			if name, value, _ := strings.Cut(pair, "="); c.Confined.needs(name) {
				plan.Setenv(name, value)
			}
		}
	}
	for _, name := range fileVariables {
		if path := c.Env.Get(name); filepath.IsAbs(path) && Exists(path) && c.Confined.needs(name) {
			plan.Show(providers.Mount{Path: filepath.Clean(path)})
		}
	}
	git := filepath.Join(request.Dir, ".git") // a file in it can run a command, outside
	if info, err := os.Lstat(git); err == nil && info.Mode()&fs.ModeSymlink == 0 && request.Policy == providers.PolicyWorkspaceWrite {
		plan.Show(providers.Mount{Path: git})
	}
	if c.Confined.Login != nil {
		c.Confined.Login(plan, request.Scratch)
	}
}

// clearWay removes the links that a confined agent may have left where a plan's files are. We would follow them outside.
func clearWay(plan providers.Plan) error {
	cell := plan.Command.Cell
	if cell == nil || !cell.Confines() {
		return nil
	}
	_ = os.MkdirAll(cell.Private, 0o700) // opening it tells what is wrong
	root, err := os.OpenRoot(cell.Private)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, file := range plan.Files {
		name, _ := tempdir.Below(cell.Private, file.Path)
		if err = errors.Join(err, tempdir.MakeWay(root, filepath.Dir(name))); file.Content != "" {
			err = errors.Join(err, root.RemoveAll(name))
		}
		if _, inWorkspace := tempdir.Below(plan.Command.Dir, file.CopyOf); inWorkspace && !Exists(file.Path) {
			source, _ := filepath.EvalSymlinks(file.CopyOf)
			if _, still := tempdir.Below(plan.Command.Dir, source); !still {
				err = errors.Join(err, errors.New(file.CopyOf+" now leads out of the agent's directory"))
			}
		}
	}
	return err
}
