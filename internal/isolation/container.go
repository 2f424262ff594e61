package isolation

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/agentbatch/agentbatch/internal/process"
	"github.com/agentbatch/agentbatch/internal/reaper"
	"github.com/agentbatch/agentbatch/internal/tempdir"
	"github.com/agentbatch/agentbatch/providers"
)

// These are out of the way of whatever an image has.
const (
	ownDir  = "/.agentbatch"
	ownHome = ownDir + "/home"
)

var proxyVariables = strings.Fields("HTTP_PROXY HTTPS_PROXY ALL_PROXY FTP_PROXY NO_PROXY http_proxy https_proxy all_proxy ftp_proxy no_proxy")

// container is a command in a container of its own.
type container struct {
	layout
	outer providers.Command
	name  string
	// variables is the content of the file that keeps the environment out of argv.
	variables string
}

func newContainer(ctx context.Context, command providers.Command) (*container, error) {
	c := &container{layout: layout{cell: command.Cell}, outer: command, name: nameOf(command.Cell) + "-" + strings.ToLower(rand.Text()[:8])}
	c.replace(ownDir, "own", false)
	if !hasOwnHome(command) {
		c.giveHome(command.Env.Home())
		command.Env = command.Env.With(map[string]string{"HOME": ownHome})
	}
	argv := c.bringProgram(command)
	if command.OutputFile != "" { // the engine would give it a pipe
		argv = append([]string{"/bin/sh", "-c", `exec "$@" >>"$0"`, command.OutputFile}, argv...)
	}
	c.finish(command)

	engine, err := findEngine(ctx, command.Cell.Engine, command.Env)
	c.outer.Env = engine.env.Without(proxyVariables...) // or Podman would pass on even those that the job removes
	for _, name := range slices.Concat(proxyVariables, certificateVariables, []string{"TZ"}) {
		if value, set := command.Env.Lookup(name); set {
			command.Env = command.Env.With(map[string]string{name: value})
		}
	}
	c.outer.Argv = slices.Concat([]string{engine.path, "run"}, c.arguments(engine), c.passEnv(command.Env.Set), []string{"--workdir=" + command.Dir, "--", c.cell.Image}, argv)
	return c, err
}

// giveHome also puts what the user mounts from their own home in the same place there.
func (c *container) giveHome(users string) {
	c.replace(ownHome, "home", true)
	for _, m := range c.cell.Mounts {
		if name, inHome := tempdir.Below(users, m.Path); inHome && m.At == "" && strings.HasPrefix(name, ".") && name != "." {
			m.At = filepath.Join(ownHome, name)
			c.show(m)
		}
	}
}

// bringProgram mounts this machine's program, with Node.js or Bun if it is their script, and returns the argv that starts it.
func (c *container) bringProgram(command providers.Command) []string {
	if c.cell.Program == "" {
		return command.Argv
	}
	bring := func(name, installed string) string {
		c.show(providers.Mount{Path: installed, At: ownDir + "/host" + installed})
		inside := ownDir + "/bin/" + filepath.Base(name)
		c.add(mount{source: ownDir + "/host" + resolved(name), target: inside, kind: link})
		return inside
	}
	argv := append([]string{bring(command.Argv[0], c.cell.Program)}, command.Argv[1:]...)
	if interpreter := interpreterOf(command.Argv[0], command.Env); slices.Contains([]string{"node", "bun"}, filepath.Base(interpreter)) {
		argv = append([]string{bring(interpreter, resolved(interpreter))}, argv...)
	}
	return argv
}

func (c *container) arguments(engine engine) []string {
	args := []string{
		"--rm", "--interactive", "--name=" + c.name, "--pull=never", "--log-driver=none", "--stop-timeout=0", "--entrypoint=",
		"--user=" + engine.user, "--cap-drop=ALL", "--security-opt=no-new-privileges", "--security-opt=label=disable", "--network=" + cmp.Or(c.cell.Network, "host"),
	}
	if c.cell.CPUs > 0 {
		args = append(args, "--cpus="+strconv.FormatFloat(c.cell.CPUs, 'f', -1, 64))
	}
	if c.cell.Memory > 0 {
		args = append(args, fmt.Sprint("--memory=", c.cell.Memory), fmt.Sprint("--memory-swap=", c.cell.Memory))
	}
	for _, m := range c.binds() {
		fields := []string{"type=bind", "source=" + m.source, "target=" + m.target}
		if !m.writable {
			fields = append(fields, "readonly")
		}
		var value strings.Builder
		_ = csv.NewWriter(&value).WriteAll([][]string{fields}) // to memory
		args = append(args, "--mount="+strings.TrimSuffix(value.String(), "\n"))
	}
	return args
}

// passEnv uses a file, since the engine would itself heed HOME and the like. A value that no line can hold goes through the engine's environment.
func (c *container) passEnv(set map[string]string) []string {
	const longestLine = 32 << 10
	args := []string{"--env-file=" + c.envFile()}
	for _, name := range slices.Sorted(maps.Keys(set)) {
		if value := set[name]; strings.ContainsAny(value, "\r\n") || len(value) > longestLine || !utf8.ValidString(value) {
			args, c.outer.Env = append(args, "--env="+name), c.outer.Env.With(map[string]string{name: value})
		} else {
			c.variables += name + "=" + value + "\n"
		}
	}
	return args
}

func (c *container) envFile() string { return filepath.Join(c.cell.Private, "cell", "env") }

func (c *container) command() providers.Command { return c.outer }

var (
	// ofEngine matches how Docker and Podman begin to say that they have failed.
	ofEngine = regexp.MustCompile(`(?m)^(?:docker|Error|error|unknown flag)\b`)
	// ofRuntime matches what Docker and Podman say of a program that they could not start.
	ofRuntime        = regexp.MustCompile(`(?m)^(?:docker|Error): .*OCI (?:runtime|permission).*`)
	errNoSuchProgram = errors.New("the image cannot run it")
)

func (c *container) launch(ctx context.Context, stdin io.Reader, stdout io.Writer) (providers.Exit, error) {
	if err := cmp.Or(c.prepare(), os.WriteFile(c.envFile(), []byte(c.variables), 0o600)); err != nil {
		return providers.Exit{}, err
	}
	removal := reaper.Chore{Argv: []string{c.outer.Argv[0], "rm", "--force", c.name}, Env: c.outer.Env.Inherited}
	removal.Toggle()
	defer removal.Toggle()
	exit, err := process.Launcher{SparesHelpers: true}.Launch(ctx, c.outer, stdin, stdout)

	const engineFailed, notExecutable, notFound = 125, 126, 127
	switch complaint := ofRuntime.FindString(exit.StderrTail); {
	case err != nil, exit.Stopped:
	case exit.Is(engineFailed) && ofEngine.MatchString(exit.StderrTail), exit.Code == nil, complaint != "" && exit.Is(notExecutable):
		err = fmt.Errorf("%s could not run %s: %s %s", filepath.Base(c.outer.Argv[0]), c.cell.Image, exit.Status, strings.TrimSpace(exit.StderrTail))
	case complaint != "" && exit.Is(notFound):
		err = fmt.Errorf("%s: %w: %s", c.cell.Image, errNoSuchProgram, complaint)
	}
	if err != nil || exit.Stopped { // the container need not have ended with the engine's client
		removal.Run()
	}
	return bySignal(exit), err
}
