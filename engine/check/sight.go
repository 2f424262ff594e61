package check

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/agentbatch/agentbatch/internal/isolation"
	"github.com/agentbatch/agentbatch/providers"
)

var (
	// suiteFile matches a path that a command finds through its variable.
	suiteFile        = regexp.MustCompile(`\$\{?AGENTBATCH_SUITE_DIR\}?"?/([\w./-]+)`)
	scriptExtensions = strings.Fields(".sh .bash .py .js .mjs .cjs .ts .rb .pl .php .go")
	// programName matches a word of a shell line that stands where a program does.
	programName = regexp.MustCompile(`(?:^|[;&|(!\n]|\b(?:if|then|do|exec|env|time)\s)\s*(?:\w+=\S*\s+)*([\w.+-]+)(?:\s|$|[;&|)])`)
	unreadable  = regexp.MustCompile(`(?i)no such file|not found|permission denied|can(?:not|'t) (?:open|cd|find)`)
)

// IsScript goes by a file's name.
func IsScript(path string) bool { return slices.Contains(scriptExtensions, filepath.Ext(path)) }

// SuiteFiles returns the paths that the command names as $AGENTBATCH_SUITE_DIR/PATH.
func (c Command) SuiteFiles(suiteDir string) (paths []string) {
	for _, match := range suiteFile.FindAllStringSubmatch(c.text(), -1) {
		paths = append(paths, filepath.Join(suiteDir, match[1]))
	}
	return paths
}

// beside returns a script with those of its kind in its directory, which it may import.
func beside(script string) []string {
	const most = 200
	paths := []string{script}
	entries, _ := os.ReadDir(filepath.Dir(script))
	for _, entry := range entries {
		if path := filepath.Join(filepath.Dir(script), entry.Name()); entry.Type().IsRegular() && filepath.Ext(path) == filepath.Ext(script) && path != script && len(paths) < most {
			paths = append(paths, path)
		}
	}
	return paths
}

// mounts are what a command is shown of the suite's directory when it is confined.
func (c Command) mounts(place Place) (mounts []providers.Mount) {
	for _, script := range slices.DeleteFunc(c.SuiteFiles(place.suiteDir()), func(path string) bool { return !IsScript(path) }) {
		for _, path := range beside(script) {
			if !strings.HasPrefix(path, place.Dir+string(filepath.Separator)) || path == script {
				mounts = append(mounts, providers.Mount{Path: path})
			}
		}
	}
	return mounts
}

// UsesSuiteDir reports whether the command names it.
func (c Command) UsesSuiteDir() bool { return strings.Contains(c.text(), "AGENTBATCH_SUITE_DIR") }

func (c Command) text() string { return c.Shell + " " + strings.Join(c.Argv, " ") }

func (p Place) suiteDir() string { return p.Env.Get("AGENTBATCH_SUITE_DIR") }

// outOfSight says what a command has lacked of what it would have on the user's own machine, unconfined.
func (c Command) outOfSight(place Place, command providers.Command, output string) error {
	if place.Cell == nil && !place.Elsewhere {
		return nil
	}
	remedy := `add it with "copy", or with "read" in the isolation`
	if place.Cell == nil {
		remedy = `add it with "copy", or with --ship`
	}
	for line := range strings.Lines(output) {
		if strings.Contains(strings.ReplaceAll(line, place.Dir, ""), place.suiteDir()) && unreadable.MatchString(line) {
			return fmt.Errorf("%s cannot see the suite's directory; %s: %s", c, remedy, strings.TrimSpace(line))
		}
	}
	if place.Cell == nil {
		return nil
	}
	if strings.Contains(output, "not a git repository") && isInRepository(place.Dir) {
		return fmt.Errorf(`%s cannot see the repository that its directory is part of; add it with "read" in the isolation`, c)
	}
	programs := c.Argv[:min(len(c.Argv), 1)]
	for _, match := range programName.FindAllStringSubmatch(c.Shell, -1) {
		programs = append(slices.Clip(programs), match[1])
	}
	for _, name := range programs {
		if path, err := place.Env.LookPath(name); err == nil && filepath.Base(name) == name && isolation.Hides(command, path) {
			return fmt.Errorf(`%s did not have your own %s, since the sandbox hides %s; add what it needs with "read" in the isolation, or take it off PATH in "env"`, c, name, path)
		}
	}
	return nil
}

// isInRepository is for one whose files are outside the directory: above it, or where a worktree points.
func isInRepository(dir string) bool {
	if info, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
		return info.Mode().IsRegular()
	}
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Lstat(filepath.Join(filepath.Dir(dir), ".git")); err == nil {
			return true
		}
	}
	return false
}
