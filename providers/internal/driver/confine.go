package driver

import (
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

	"github.com/agentbatch/agentbatch/internal/tempdir"
	"github.com/agentbatch/agentbatch/providers"
)

// credentialsFile names a login that is no CLI's own.
const credentialsFile = "GOOGLE_APPLICATION_CREDENTIALS"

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

// AlsoNeeds adds the variables that a user's configuration names.
func (c *Confined) AlsoNeeds(named []string) {
	patterns := []string{c.Variables.String()}
	for _, name := range named {
		patterns = append(patterns, "^"+regexp.QuoteMeta(name)+"$")
	}
	c.Variables = regexp.MustCompile(strings.Join(patterns, "|"))
}

func (c *Confined) needs(variable string) bool {
	return c.Variables != nil && c.Variables.MatchString(variable)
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
func (c CLI) Present(ctx context.Context) (providers.Installation, error) {
	installation, program := providers.Installation{Executable: c.Path}, c.Path
	if c.missing != nil || !c.Isolation.Is(providers.Container) {
		return installation, c.missing
	}
	c.Path = "/bin/sh"
	if output, noShell := c.Ask(ctx, "-c", `command -v "$0"`, program); noShell == nil && output.Exit.Code != nil && output.Text == "" && !strings.Contains(output.Exit.StderrTail, c.Path) {
		return installation, fmt.Errorf("the image %s has no %s", c.Isolation.Image, program)
	}
	return installation, nil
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
	if path := c.Env.Get(credentialsFile); filepath.IsAbs(path) && Exists(path) && c.Confined.needs(credentialsFile) {
		plan.Show(providers.Mount{Path: filepath.Clean(path)})
	}
	git := filepath.Join(request.Dir, ".git") // a file in it can run a command, outside
	if info, err := os.Lstat(git); err == nil && info.Mode()&fs.ModeSymlink == 0 && request.Policy == providers.PolicyWorkspaceWrite {
		plan.Show(providers.Mount{Path: git})
	}
	if c.Confined.Login != nil {
		c.Confined.Login(plan, request.Scratch)
	}
}

// launchConfined follows no link that an earlier turn's agent may have left where the plan's files go.
func launchConfined(ctx context.Context, launcher providers.Launcher, plan providers.Plan, stdin io.Reader, stdout io.Writer) (exit providers.Exit, err error) {
	scratch := plan.Command.Cell.Scratch()
	_ = os.MkdirAll(scratch, 0o700) // opening it tells what is wrong
	root, err := os.OpenRoot(scratch)
	if err != nil {
		return exit, err
	}
	defer root.Close()
	for _, file := range plan.Files {
		if err := clearWay(root, file, plan.Command.Dir); err != nil {
			return exit, err
		}
		done := func() error { return nil }
		if file.LinkTo == "" {
			err = lay(file)
		} else {
			done, err = copyLogin(root, file)
		}
		if err != nil {
			return exit, err
		}
		defer func() { err = errors.Join(err, done()) }()
	}
	return launcher.Launch(ctx, plan.Command, stdin, stdout)
}

func clearWay(scratch *os.Root, file providers.File, agentsDir string) error {
	name, _ := tempdir.Below(scratch.Name(), file.Path)
	if _, wasInside := tempdir.Below(agentsDir, file.CopyOf); wasInside && !Exists(file.Path) {
		source, _ := filepath.EvalSymlinks(file.CopyOf)
		if _, isInside := tempdir.Below(agentsDir, source); !isInside {
			return errors.New(file.CopyOf + " now leads out of the agent's directory")
		}
	}
	if err := tempdir.MakeWay(scratch, filepath.Dir(name)); err != nil || file.Content+file.LinkTo == "" {
		return err
	}
	return scratch.RemoveAll(name)
}
