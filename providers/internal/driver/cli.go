package driver

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/agentbatch/agentbatch/internal/reaper"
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
	// Isolation is what it is probed in.
	Isolation *providers.Isolation
	Confined  Confined
	missing   error
	// aside is its temporary directory, if it has one of its own.
	aside string
}

// Find looks for a provider's CLI. One that is missing is reported by Identify, so that it can still be planned for.
func Find(provider providers.Provider, setup providers.Setup) CLI {
	can := provider.Capabilities()
	cli := CLI{Path: cmp.Or(setup.Executable, can.Name), Env: setup.Env, Launcher: setup.Launcher, Isolation: setup.Isolation, Confined: Confined{Variables: can.Variables}}
	path, err := can.Locate(setup)
	switch {
	case setup.Isolation.Is(providers.Container) && setup.Isolation.ImageHasCLI:
	case err == nil:
		cli.Path, cli.Confined.Program = path, packageOf(path)
	case setup.Executable == "":
		cli.missing = fmt.Errorf(`%w; install it, or set "executable" in its provider entry`, err)
	default:
		cli.missing = err
	}
	return cli
}

// Ask runs a quick command that costs nothing, away from any project.
func (c CLI) Ask(ctx context.Context, args ...string) (Output, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	plan := providers.Plan{Command: providers.Command{Argv: append([]string{c.Path}, args...), Dir: os.TempDir(), Env: c.Env}}
	if c.Isolation.Confines() {
		private, err := reaper.TempDir()
		if err != nil {
			return Output{}, err
		}
		defer reaper.Remove(private) //nolint:errcheck // the answer stands
		request := providers.Request{Isolation: c.Isolation, Scratch: c.Isolation.Cell(private).Scratch()}
		request.Dir = cmp.Or(c.aside, TempOf(request))
		plan = c.Plan(request, args...)
	}
	output, err := Capture(ctx, c.Launcher, plan, maxProbeOutput)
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
	if failure := ExitError(providers.KindSetup, output.Exit); !output.Exit.Is(0) && c.Isolation.Confines() {
		return providers.Installation{}, fmt.Errorf(`%s does not start under isolation %q, which may lack a file that it needs; see "read": %w`, c.Path, c.Isolation.Type, failure)
	} else if !output.Exit.Is(0) {
		return providers.Installation{}, fmt.Errorf("%s --version: %w", c.Path, failure)
	}
	return providers.Installation{Executable: c.Path, Version: versionNumber.FindString(output.Text)}, nil
}

// TempOf returns the temporary directory of the request's CLI.
func TempOf(request providers.Request) string { return filepath.Join(request.Scratch, "tmp") }

// Plan starts a plan in the request's directory, with a temporary directory of its own.
func (c CLI) Plan(request providers.Request, args ...string) providers.Plan {
	temp := TempOf(request)
	plan := providers.Plan{
		Command: providers.Command{
			Argv:       append([]string{c.Path}, args...),
			Dir:        request.Dir,
			OutputFile: filepath.Join(request.Scratch, "stdout"),
			Env:        c.Env.With(map[string]string{"PWD": request.Dir, "TMPDIR": temp}),
		},
		Files: []providers.File{{Path: temp}},
	}
	if len(request.MCPServers) > 0 && c.hasProxy() { // the gateway is on loopback
		direct := strings.TrimPrefix(cmp.Or(c.Env.Get("NO_PROXY"), c.Env.Get("no_proxy"))+",127.0.0.1", ",")
		plan.Setenv("NO_PROXY", direct)
		plan.Setenv("no_proxy", direct)
	}
	c.Isolate(&plan, request)
	return plan
}

func (c CLI) hasProxy() bool {
	return slices.ContainsFunc([]string{"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"}, func(name string) bool {
		return c.Env.Get(name)+c.Env.Get(strings.ToLower(name)) != ""
	})
}

// Aside returns the CLI with a temporary directory of its own, inside a throw-away dir that remove deletes.
func (c CLI) Aside() (aside CLI, dir string, remove func(), err error) {
	if dir, err = reaper.TempDir(); err != nil {
		return c, "", nil, err
	}
	temp := filepath.Join(dir, "tmp")
	c.Env, c.aside = c.Env.With(map[string]string{"TMPDIR": temp}), dir
	return c, dir, func() { _ = reaper.Remove(dir) }, os.Mkdir(temp, 0o700)
}
