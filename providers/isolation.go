package providers

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// IsolationType is a way to set an agent apart.
type IsolationType string

const (
	// Sandbox confines it with bubblewrap, to this machine's programs and its own files.
	Sandbox IsolationType = "sandbox"
	// Container confines it to a container of Docker or Podman.
	Container IsolationType = "docker"
	// Screen confines nothing. It runs in a GNU Screen session, to be watched.
	Screen IsolationType = "screen"
)

// NoNetwork is the [Isolation.Network] that reaches nothing.
const NoNetwork = "none"

// Isolation is what a launcher wraps commands in. Nil is none.
type Isolation struct {
	Type IsolationType `json:"type"`
	// Mounts are more paths for a confined command.
	Mounts []Mount `json:"mounts,omitempty"`
	// Network is empty for this machine's own, [NoNetwork], or one of a container engine's.
	Network string `json:"network,omitempty"`

	Image string `json:"image,omitempty"`
	// Engine is docker, podman or the path of one. By default it is the first of them that is installed.
	Engine string `json:"engine,omitempty"`
	// ImageHasCLI runs the image's own CLI, where this machine's would be mounted in.
	ImageHasCLI bool    `json:"image_has_cli,omitempty"`
	CPUs        float64 `json:"cpus,omitempty"`
	// Memory is in bytes.
	Memory int64 `json:"memory,omitempty"`

	// Name is the session's, or the start of the container's. By default it comes from the request's ID.
	Name string `json:"name,omitempty"`
	// Hidden are paths that stay out of sight, also inside a directory that is mounted.
	Hidden []string `json:"-"`
	// Secrets are masked in what a screen session shows.
	Secrets []string `json:"-"`
}

// Mount makes a file or a directory of this machine visible to a confined command.
type Mount struct {
	Path string `json:"path"`
	// At is where the command finds it. The default is Path.
	At       string `json:"at,omitempty"`
	Writable bool   `json:"writable,omitempty"`
}

// Is reports whether the isolation is of a type.
func (i *Isolation) Is(kind IsolationType) bool { return i != nil && i.Type == kind }

// Confines reports whether it hides this machine's files.
func (i *Isolation) Confines() bool { return i.Is(Sandbox) || i.Is(Container) }

// Cell is the isolation of one command.
type Cell struct {
	Isolation
	// Private is the attempt's own directory, for the launcher's files. It is not mounted itself.
	Private string
	// Program is the file or the package of this machine that the command starts. With none, it is looked for inside.
	Program string
	// PrintsText says that its stdout is fit to be watched.
	PrintsText bool
}

// Cell returns the isolation of a command that needs some paths besides its directory.
func (i *Isolation) Cell(private string, needs ...Mount) *Cell {
	if i == nil {
		return nil
	}
	cell := &Cell{Isolation: *i, Private: private}
	cell.Mounts = slices.Concat(i.Mounts, needs)
	return cell
}

// Scratch is the part of Private that an agent's command is given.
func (c *Cell) Scratch() string { return filepath.Join(c.Private, "agent") }

// View is the file that a screen session shows.
func (c *Cell) View() string { return filepath.Join(c.Private, "view") }

// Show lets an isolated command use a path. It does nothing for any other.
func (p *Plan) Show(mount Mount) {
	if cell := p.Command.Cell; cell != nil {
		cell.Mounts = append(cell.Mounts, mount)
	}
}

// Isolating describes how a provider runs under isolation.
type Isolating struct {
	// Policies are those that it keeps only when it is confined.
	Policies []Policy
	// NotInContainer are the policies that rest on a sandbox of its own, which cannot start in one.
	NotInContainer []Policy
}

// policiesUnder lists the policies that the provider can enforce with the help of an isolation.
func (c Capabilities) policiesUnder(isolation *Isolation) []Policy {
	return slices.DeleteFunc(Policies(), func(policy Policy) bool {
		if c.Isolating == nil || !isolation.Confines() {
			return !slices.Contains(c.Policies, policy)
		}
		return !slices.Contains(slices.Concat(c.Policies, c.Isolating.Policies), policy) ||
			isolation.Is(Container) && slices.Contains(c.Isolating.NotInContainer, policy)
	})
}

// whyNotUnder says why the provider cannot enforce a policy. It is empty if it can.
func (c Capabilities) whyNotUnder(policy Policy, isolation *Isolation) string {
	able, unless := c.policiesUnder(isolation), ""
	switch {
	case slices.Contains(able, policy):
		return ""
	case slices.Contains(c.Policies, policy):
		unless = " in a container, where its own sandbox cannot start"
	case c.Isolating != nil && slices.Contains(c.Isolating.Policies, policy):
		unless = ` without isolation "sandbox" or "docker"`
	}
	return fmt.Sprintf("%s cannot run under policy %q%s; it supports: %s", c.Name, policy, unless, Capabilities{Policies: able}.PolicyNames())
}

// whyNotIsolated says what a request's isolation would take from it. It is empty if nothing.
func (c Capabilities) whyNotIsolated(r Request) string {
	switch isolation := r.Isolation; {
	case isolation == nil, c.InProcess:
	case c.Isolating == nil:
		return "its adapter has no way to"
	case r.SharedProcess:
		return `process "shared" would serve other trials too`
	case !isolation.Confines():
	case r.KeepsAnySession():
		return "a session that is kept lies among all your others, which it hides"
	case isolation.Network == NoNetwork && c.IsCLI():
		return "with no network, it could not reach its model"
	case isolation.Network != "" && len(r.MCPServers) > 0:
		return "it reaches the MCP servers only over this machine's own network"
	}
	return ""
}

// isolate gives a request the client's isolation if it has none, and a scratch directory below the launcher's.
func (c *Client) isolate(request *Request) error {
	if request.Isolation == nil {
		request.Isolation = c.setup.Isolation
	}
	if request.Isolation == nil {
		return nil
	}
	isolation := *request.Isolation
	if isolation.Confines() && !c.setup.Isolation.Is(isolation.Type) {
		return fmt.Errorf("isolation %q has to be in the client's set-up too, since the CLI is probed in it", isolation.Type)
	}
	if isolation.Name == "" {
		isolation.Name = strings.TrimSuffix("agentbatch-"+request.ID, "-")
	}
	isolation.Secrets = slices.Concat(isolation.Secrets, c.Installation.Secrets)
	request.Isolation, request.Scratch, request.Shared = &isolation, isolation.Cell(request.Scratch).Scratch(), ""
	return nil
}

// Cell returns the isolation of a command that serves the request.
func (r Request) Cell() *Cell {
	if r.Isolation == nil {
		return nil
	}
	return r.Isolation.Cell(filepath.Dir(r.Scratch), Mount{Path: r.Scratch, Writable: true})
}
