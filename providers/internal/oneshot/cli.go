package oneshot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"time"

	"github.com/agentbatch/agentbatch/providers"
)

const (
	probeTimeout   = 30 * time.Second
	maxProbeOutput = 1 << 20
)

var versionNumber = regexp.MustCompile(`\d+\.\d+(?:\.\d+)?[\w.+-]*`)

// CLI is an agent's executable with the environment it runs in.
type CLI struct {
	Path     string
	Env      providers.Env
	Launcher providers.Launcher
	missing  error
}

// Find looks for a CLI on the child's PATH, then where installers usually put
// it: homeDirs are this CLI's own places. One that is missing is reported by
// Identify, so that it can still be planned for.
func Find(name string, setup providers.Setup, homeDirs ...string) CLI {
	cli := CLI{Path: cmp.Or(setup.Executable, name), Env: setup.Env, Launcher: setup.Launcher}
	var usual []string
	if home := Home(setup.Env); home != "" && setup.Executable == "" {
		for _, dir := range append(homeDirs, ".local/bin", ".npm-global/bin", ".bun/bin") {
			usual = append(usual, filepath.Join(home, dir))
		}
		usual = append(usual, "/opt/homebrew/bin", "/usr/local/bin")
	}
	path, err := LookPath(cli.Path, setup.Env, usual...)
	switch {
	case err == nil:
		cli.Path = path
	case setup.Executable == "":
		cli.missing = fmt.Errorf(`%w; install it, or set "executable" in its provider entry`, err)
	default:
		cli.missing = err
	}
	return cli
}

// LookPath finds a program as the child's own PATH would, and then in moreDirs.
func LookPath(program string, env providers.Env, moreDirs ...string) (string, error) {
	if filepath.Base(program) != program {
		path, err := exec.LookPath(program)
		if err != nil {
			return "", fmt.Errorf("cannot run %s: %w", program, rootCause(err))
		}
		return filepath.Abs(path)
	}
	for _, dir := range append(filepath.SplitList(cmp.Or(env.Get("PATH"), env.Get("Path"))), moreDirs...) {
		if !filepath.IsAbs(dir) {
			continue
		}
		if path, err := exec.LookPath(filepath.Join(dir, program)); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s is not on PATH", program)
}

func rootCause(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}

// Home returns the child's home directory.
func Home(env providers.Env) string { return cmp.Or(env.Get("HOME"), env.Get("USERPROFILE")) }

// Ask runs a quick command that costs nothing, away from any project.
func (c CLI) Ask(ctx context.Context, args ...string) (Output, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	command := providers.Command{Argv: append([]string{c.Path}, args...), Dir: os.TempDir(), Env: c.Env}
	output, err := Capture(ctx, c.Launcher, providers.Plan{Command: command}, maxProbeOutput)
	if err != nil {
		return output, fmt.Errorf("%s %s: %w", c.Path, args[0], err)
	}
	return output, nil
}

// Identify checks that the CLI starts, and reads its version.
func (c CLI) Identify(ctx context.Context) (providers.Installation, error) {
	if c.missing != nil {
		return providers.Installation{}, c.missing
	}
	output, err := c.Ask(ctx, "--version")
	if err != nil {
		return providers.Installation{}, err
	}
	if !output.Exit.Is(0) {
		return providers.Installation{}, fmt.Errorf("%s --version: %w", c.Path, ExitError(providers.KindSetup, output.Exit))
	}
	return providers.Installation{Executable: c.Path, Version: versionNumber.FindString(output.Text)}, nil
}

// Plan starts a plan in the request's directory, with a temporary directory of its own.
func (c CLI) Plan(request providers.Request, args ...string) providers.Plan {
	temp := filepath.Join(request.Scratch, "tmp")
	return providers.Plan{
		Command: providers.Command{
			Argv: append([]string{c.Path}, args...),
			Dir:  request.Dir,
			Env:  c.Env.With(map[string]string{"PWD": request.Dir, "TMPDIR": temp}),
		},
		Files: []providers.File{{Path: temp}},
	}
}
