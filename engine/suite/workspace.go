package suite

import (
	"fmt"
	"iter"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/agentbatch/agentbatch/engine/check"
)

// defaultCommandTimeout bounds a setup command, and a check that runs one.
const defaultCommandTimeout = 10 * time.Minute

// Keep says when a private directory outlives its trial.
type Keep string

// The values of Keep. KeepFailed is for any trial that does not pass.
const (
	KeepNever  Keep = "never"
	KeepFailed Keep = "failed"
	KeepAlways Keep = "always"
)

// Workspace is what a private directory begins as. The zero value is an empty one.
type Workspace struct {
	// Dir is absolute. Git is an absolute path or a URL.
	Dir, Git, Ref string
	Setup         *check.Command
	Keep          Keep
}

type workspaceSetting struct {
	dir, git, ref *template
	setup         *commandSetting
	timeout       time.Duration
	keep          Keep
}

func (w *workspaceSetting) String() string {
	if w == nil {
		return ""
	}
	return fmt.Sprint(w.templates(), w.setup.String(), w.timeout, w.keep)
}

func (w *workspaceSetting) templates() []*template {
	if w == nil {
		return nil
	}
	return slices.DeleteFunc(append([]*template{w.dir, w.git, w.ref}, w.setup.templates()...), func(t *template) bool { return t == nil })
}

func (l *loader) workspace(n node) (*workspaceSetting, bool) {
	w, before := &workspaceSetting{timeout: defaultCommandTimeout}, len(l.faults)
	if n.Kind != yaml.MappingNode || n.isBareTemplate() {
		w.dir, _ = l.template(n)
		return w, len(l.faults) == before
	}
	l.fields(n, map[string]func(node){
		"dir":           func(n node) { w.dir, _ = l.template(n) },
		"git":           func(n node) { w.git, _ = l.template(n) },
		"ref":           func(n node) { w.ref, _ = l.template(n) },
		"setup":         func(n node) { w.setup = l.command(n) },
		"setup_timeout": func(n node) { w.timeout, _ = l.timeout(n) },
		"keep":          func(n node) { w.keep, _ = oneOf("value", KeepNever, KeepFailed, KeepAlways)(l, n) },
	})
	switch {
	case len(l.faults) > before:
	case w.dir != nil && w.git != nil:
		l.fault(n.at(), `a workspace has "dir" or "git", not both`)
	case w.ref != nil && w.git == nil:
		l.fault(w.ref.at, `"ref" needs "git"`)
	}
	return w, len(l.faults) == before
}

// remote matches a URL, and the short form of one for ssh.
var remote = regexp.MustCompile(`^(?:\w+://|[\w.-]+@[\w.-]+:)`)

func (w *workspaceSetting) render(suiteDir, vars string) (rendered Workspace) {
	if w == nil {
		return rendered
	}
	rendered = Workspace{Git: w.git.render(vars), Ref: w.ref.render(vars), Setup: w.setup.render(vars, w.timeout), Keep: w.keep}
	if w.dir != nil {
		rendered.Dir = resolvePath(suiteDir, w.dir.render(vars))
	}
	if w.git != nil && !remote.MatchString(rendered.Git) {
		rendered.Git = resolvePath(suiteDir, rendered.Git)
	}
	return rendered
}

func (l *loader) checkWorkspace(s *settings) {
	w := s.workspace
	if w == nil {
		return
	}
	l.checkFilled(s, w.ref, "ref")
	for what, t := range map[string]*template{"workspace": w.dir, "repository": w.git} {
		if t != nil {
			l.checkCases(s, t.at, func(vars string) string {
				if source := t.render(vars); t == w.dir || !remote.MatchString(source) {
					return l.directoryFault(what, source)
				}
				return ""
			})
		}
	}
}

// Workspaces yields the workspace of each of the arm's cases, or one if they are all alike.
func (s *Suite) Workspaces(arm *Arm) iter.Seq[Workspace] {
	w := arm.settings.workspace
	varies := slices.ContainsFunc(w.templates(), func(t *template) bool { return len(t.variables()) > 0 })
	return func(yield func(Workspace) bool) {
		for _, row := range arm.Job.cases {
			if w == nil || !yield(w.render(s.Dir, arm.settings.varsFor(row))) || !varies {
				return
			}
		}
	}
}

// hide keeps a path out of every workspace.
func (l *loader) hide(path string) {
	if path, err := filepath.Abs(path); err == nil {
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			l.suite.Hidden[resolved] = true
		}
	}
}

// commandSetting is a line for the shell, or an argv of templates.
type commandSetting struct {
	shell string
	argv  []*template
}

func (l *loader) command(n node) *commandSetting {
	if n.Kind == yaml.SequenceNode && len(n.Content) > 0 {
		argv, _ := listOf((*loader).template)(l, n)
		return &commandSetting{argv: argv}
	}
	line, ok := l.word(n)
	if ok && placeholder.MatchString(line) && !l.literal {
		l.fault(n.at().find("{{"), "a command for the shell can hold no template, since a value could be run as code; write it as a list")
	}
	return &commandSetting{shell: line}
}

// placeholder leaves alone the braces of other languages, such as {{.Name}}.
var placeholder = regexp.MustCompile(`\{\{\s*[\pL_][^{}\n]*\}\}`)

func (c *commandSetting) templates() []*template {
	if c == nil {
		return nil
	}
	return c.argv
}

func (c *commandSetting) String() string {
	if c == nil {
		return ""
	}
	return c.shell
}

func (c *commandSetting) render(vars string, timeout time.Duration) *check.Command {
	if c == nil {
		return nil
	}
	command := &check.Command{Shell: c.shell, Timeout: timeout}
	for _, word := range c.argv {
		command.Argv = append(command.Argv, word.render(vars))
	}
	return command
}
