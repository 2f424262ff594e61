package qwen

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/providers/internal/driver"
)

// keepTo answers the questions about the tools that Qwen itself does not keep to a directory: its
// allow rules for writing follow links, and a glob's pattern can name any place.
func keepTo(dir string) providers.Approver {
	return func(_ context.Context, asked providers.Permission) providers.Decision {
		input, allowed := gjson.ParseBytes(asked.Input), false
		switch asked.Tool {
		case "edit", "write_file":
			path := input.Get("file_path").Str
			// A file in .git can run a command.
			allowed = isPlainlyIn(dir, path) && !slices.Contains(strings.Split(strings.ToLower(filepath.ToSlash(path)), "/"), ".git")
		case "run_shell_command": // it has this only where an isolation confines it
			allowed = true
		case "glob":
			allowed = staysIn(dir, input.Get("path").Str, input.Get("pattern").Str)
		}
		if allowed {
			return providers.Once
		}
		return providers.Reject
	}
}

// leavesDirectory matches a pattern, or a part in braces, that is absolute or can spell "..".
var leavesDirectory = regexp.MustCompile(`(?:^|[{,])[/~]|\\|\.[\]{},]*\[?\.[\]{},]*(?:/|$)|\{[^}]*\.[,}]`)

func staysIn(dir, base, pattern string) bool {
	if !filepath.IsAbs(base) {
		base = filepath.Join(dir, base)
	}
	pattern = strings.TrimPrefix(pattern, filepath.ToSlash(dir)+"/")
	fixed := pattern[:strings.IndexAny(pattern+"*", "*?[{(")]
	return !leavesDirectory.MatchString(pattern) && isPlainlyIn(dir, filepath.Join(base, fixed))
}

// isPlainlyIn reports whether a path is in dir, with no link on the way.
func isPlainlyIn(dir, path string) bool {
	// Qwen reads a backslash in a path as an escape, and trims it.
	if path != filepath.Clean(strings.TrimSpace(path)) || strings.Contains(filepath.ToSlash(path), `\`) {
		return false
	}
	for step := range driver.Ancestors(path) {
		if step == dir {
			return true
		}
		if info, err := os.Lstat(step); err == nil && info.Mode()&fs.ModeSymlink != 0 {
			return false
		}
	}
	return false
}
