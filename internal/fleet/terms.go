package fleet

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/agentbatch/agentbatch/engine/check"
	"github.com/agentbatch/agentbatch/engine/suite"
	"github.com/agentbatch/agentbatch/internal/terminal"
	"github.com/agentbatch/agentbatch/providers"
)

// Kind is a sort of thing that a worker's operator has to allow, with the flag --allow-KIND.
type Kind string

// The kinds.
const (
	Policy  Kind = "policy"
	Command Kind = "command"
	Secret  Kind = "secret"
	Env     Kind = "env"
	Server  Kind = "mcp"
	Image   Kind = "image"
	Path    Kind = "path"
)

// harmless are the policies that give an agent nothing of the worker's.
var harmless = []providers.Policy{providers.PolicyNone, providers.PolicyMCPOnly, providers.PolicyReadOnly, providers.PolicyPlan, providers.PolicyEdit}

// Terms are patterns for what a worker allows. In one, * stands for anything, and a leading "sandbox:" or "docker:" asks for that isolation.
type Terms map[Kind][]string

type need struct {
	kind  Kind
	value string
	// confinement is the isolation that it is used under, if one confines it.
	confinement providers.IsolationType
}

func (t Terms) allow(n need) bool {
	return slices.ContainsFunc(t[n.kind], func(pattern string) bool {
		if prefix, rest, found := strings.Cut(pattern, ":"); found && (n.kind == Policy || n.kind == Command) && (&providers.Isolation{Type: providers.IsolationType(prefix)}).Confines() {
			if pattern = rest; prefix != string(n.confinement) {
				return false
			}
		}
		matches, _ := regexp.MatchString(`^(?s)`+strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*")+"$", n.value)
		return matches
	})
}

// Unfit says what a request has that means nothing on a worker.
func Unfit(request providers.Request) error {
	switch {
	case request.Dir != "":
		return errors.New(`"cwd" is a directory of one machine; use "workspace"`)
	case request.KeepsAnySession():
		return errors.New("a session that is kept would stay on one worker")
	case request.Policy == providers.PolicyAsk:
		return errors.New(`nobody is at a worker to answer under policy "ask"`)
	}
	return nil
}

// Refusal says why the terms do not cover a trial that a mirror has received, on a provider with these abilities.
func (t Terms) Refusal(trial suite.Trial, can providers.Capabilities, mirror *Mirror) error {
	if err := Unfit(trial.Request); err != nil {
		return err
	}
	var flags []string
	for _, n := range needsOf(trial, can, mirror) {
		if t.allow(n) {
			continue
		}
		if flag := fmt.Sprintf("--allow-%s %s", n.kind, shellescape.Quote(terminal.Shorten(n.value, 200))); !slices.Contains(flags, flag) {
			flags = append(flags, flag)
		}
	}
	if len(flags) > 0 {
		return errors.New("it would have to be started with " + strings.Join(flags, " "))
	}
	return nil
}

// needs gathers what a trial asks of a worker.
type needs struct {
	mirror *Mirror
	all    []need
}

func (n *needs) add(kind Kind, value string, confinement providers.IsolationType) {
	n.all = append(n.all, need{kind, value, confinement})
}

func needsOf(trial suite.Trial, can providers.Capabilities, mirror *Mirror) []need {
	n, request := &needs{mirror: mirror}, trial.Request
	var confinement providers.IsolationType
	if request.Isolation.Confines() {
		confinement = request.Isolation.Type
		n.isolation(request.Isolation)
	}
	// The user's own program does what it likes under any policy, so it is the command that counts.
	if policy := can.PolicyOr(request.Policy); can.IsCLI() && !slices.Contains(harmless, policy) {
		n.add(Policy, string(policy), confinement)
	}
	for _, command := range commandsOf(trial) {
		if raw, _ := request.Options.(providers.RawOptions); can.NeedsCommand && slices.Equal(command.Argv, trial.Agent.Command) {
			command.Argv = slices.Concat(command.Argv, raw.Args)
		}
		n.command(command, confinement)
	}
	if trial.Agent.Executable != "" { // which is also probed outside
		n.command(check.Command{Argv: []string{trial.Agent.Executable}}, "")
	}
	if request.InheritUser {
		n.add(Path, "~", "")
	}
	n.variables(trial.Agent.Env)
	for _, name := range slices.Sorted(maps.Keys(request.MCPServers)) {
		n.server(request.MCPServers[name])
	}
	return n.all
}

func (n *needs) isolation(isolation *providers.Isolation) {
	if isolation.Is(providers.Container) {
		n.add(Image, isolation.Image, "")
	}
	if !slices.Contains([]string{"", "docker", "podman"}, isolation.Engine) {
		n.command(check.Command{Argv: []string{isolation.Engine}}, "")
	}
	for _, mount := range isolation.Mounts {
		if _, mirrored := n.mirror.asWritten(mount.Path); !mirrored || mount.Writable {
			n.add(Path, filepath.Clean(mount.Path), "")
		} else if mount.At != "" { // it could stand in for a program
			n.add(Path, mount.At, "")
		}
	}
}

func (n *needs) command(command check.Command, confinement providers.IsolationType) {
	line, words := strings.TrimSpace(command.Shell), slices.Clone(command.Argv)
	for i, word := range words {
		words[i], _ = n.mirror.asWritten(word)
	}
	if len(words) > 0 {
		line = shellescape.QuoteCommand(words)
	}
	n.add(Command, line, confinement)
}

// variables need leave because one such as NODE_OPTIONS runs code, and one that names an endpoint is sent the login.
func (n *needs) variables(env map[string]string) {
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if n.secrets(env[name]); env[name] != "${"+name+"}" {
			n.add(Env, name, "")
		}
	}
}

func (n *needs) secrets(values ...string) {
	for _, value := range values {
		for _, name := range suite.References(value) {
			n.add(Secret, name, "")
		}
	}
}

func (n *needs) server(server providers.MCPServer) {
	if len(server.Command) > 0 {
		n.command(check.Command{Argv: server.Command}, "")
	} else {
		n.add(Server, server.URL, "")
	}
	n.variables(server.Env)
	n.secrets(slices.Concat([]string{server.URL}, server.Command, slices.Sorted(maps.Values(server.Headers)))...)
}

// SecretsOf names the variables that a trial reads as ${NAME}.
func SecretsOf(trial suite.Trial) (names []string) {
	for _, n := range needsOf(trial, providers.Capabilities{}, &Mirror{}) {
		if n.kind == Secret {
			names = append(names, n.value)
		}
	}
	return names
}

// SecretsIn names those of an environment that the terms let a job read.
func (t Terms) SecretsIn(environ []string) (names []string) {
	for _, pair := range environ {
		if name, _, _ := strings.Cut(pair, "="); t.allow(need{kind: Secret, value: name}) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}
