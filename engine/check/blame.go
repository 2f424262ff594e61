package check

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/agentbatch/agentbatch/internal/process"
	"github.com/agentbatch/agentbatch/providers"
)

// Place is where a command runs.
type Place struct {
	Dir string
	Env providers.Env
	// Hidden are the files in Dir that are the user's, and not the agent's.
	Hidden []Hidden
	// Cell, unless nil, confines the command.
	Cell *providers.Cell
	// Elsewhere says that this is a worker, which has only a part of the suite's directory.
	Elsewhere bool
}

// isUsers reports whether a path is one that the agent had no part in: hidden, or outside its directory.
func (p Place) isUsers(path string) bool {
	if filepath.IsAbs(path) {
		path, _ = filepath.Rel(p.Dir, path)
	}
	return !filepath.IsLocal(path) || slices.ContainsFunc(p.Hidden, func(hidden Hidden) bool {
		within, _ := filepath.Rel(hidden.To, path)
		_, err := os.Stat(filepath.Join(hidden.From, within))
		return filepath.IsLocal(within) && err == nil
	})
}

// cannotStart matches a shell, or a script, that says which file it could not run.
var cannotStart = regexp.MustCompile(`(?m)^(\S+): (?:(?:line )?\d+: )?(?:exec: )?(?:(?:cannot|can't|Can't) open(?: file)? '?([^\s:']+).*|` +
	`(\S+): (?:(?:command )?not found|Permission denied|No such file or directory|cannot execute.*))$`)

// complaintOfShell returns what shows that the command itself is at fault, or the machine, and not the workspace.
func (c Command) complaintOfShell(ctx context.Context, place Place, exit providers.Exit) string {
	const misuse, notExecutable, notFound = 2, 126, 127
	if !exit.Is(misuse) && !exit.Is(notExecutable) && !exit.Is(notFound) {
		return ""
	}
	line := c.Shell + " " + strings.Join(c.Argv, " ")
	for _, match := range cannotStart.FindAllStringSubmatch(exit.StderrTail, -1) {
		reporter, file := match[1], match[2]+match[3]
		opened, isPath := match[2] != "" || exit.Is(misuse), strings.Contains(file, "/")
		switch {
		case (isPath || opened) && !place.isUsers(file): // the agent may have been meant to write it
		case strings.Contains(line, filepath.Base(file)) && !strings.Contains(filepath.Base(reporter), "."),
			!opened && strings.Contains(line, filepath.Base(reporter)) && strings.ContainsAny(reporter, "./") && place.isUsers(reporter):
			return match[0]
		}
	}
	if shell, err := place.Env.LookPath("sh"); err == nil && c.Shell != "" && exit.Is(misuse) {
		parse := providers.Command{Argv: []string{shell, "-n", "-c", c.Shell}, Dir: place.Dir, Env: place.Env}
		if parsed, err := (process.Launcher{}).Launch(ctx, parse, strings.NewReader(""), io.Discard); err == nil && !parsed.Is(0) {
			return strings.TrimSpace(parsed.StderrTail)
		}
	}
	return ""
}
