package driver

import (
	"cmp"
	"errors"
	"io/fs"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/agentbatch/agentbatch/internal/rawjson"
	"github.com/agentbatch/agentbatch/providers"
)

// LinkFile plans a link in dir to one of the user's files, if it exists. A
// login is linked, or under isolation kept in step, because a refreshed token replaces the one before it.
func LinkFile(plan *providers.Plan, dir, target string) {
	if Exists(target) {
		plan.Files = append(plan.Files, providers.File{Path: filepath.Join(dir, filepath.Base(target)), LinkTo: target})
	}
}

// LinkData gives a CLI an XDG data directory in scratch, with a link to one file of the user's.
func LinkData(plan *providers.Plan, scratch string, env providers.Env, program, file string) {
	users := cmp.Or(env.Get("XDG_DATA_HOME"), filepath.Join(env.Home(), ".local", "share"))
	plan.Setenv("XDG_DATA_HOME", filepath.Join(scratch, "data"))
	LinkFile(plan, filepath.Join(scratch, "data", program), filepath.Join(users, program, file))
}

// LinkDir plans a link in dir to one of the user's directories, which is made if need be.
func LinkDir(plan *providers.Plan, dir, target string) {
	plan.Files = append(plan.Files, providers.File{Path: filepath.Join(dir, filepath.Base(target)), LinkTo: target + string(filepath.Separator)})
}

// Exists reports whether there is something at path.
func Exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// CopySkills plans a copy of the request's skills in dir, so that no agent can change the originals.
func CopySkills(plan *providers.Plan, dir string, request providers.Request) {
	for _, skill := range request.Skills {
		plan.Files = append(plan.Files, providers.File{Path: filepath.Join(dir, filepath.Base(skill)), CopyOf: skill})
	}
}

// Under joins each of the relative paths to dir.
func Under(dir string, paths ...string) []string {
	joined := make([]string, len(paths))
	for i, path := range paths {
		joined[i] = filepath.Join(dir, path)
	}
	return joined
}

// ServerNames lists the request's MCP servers in order.
func ServerNames(request providers.Request) []string {
	return slices.Sorted(maps.Keys(request.MCPServers))
}

// ToolPatience is how long a CLI is told to wait for an MCP tool. The gateway keeps the real limit.
const ToolPatience = 24 * time.Hour

// Servers returns the request's MCP servers as a JSON object by name. In entry,
// URL stands for each one's address, and TIMEOUT for [ToolPatience] in milliseconds.
func Servers(request providers.Request, entry string) string {
	var servers rawjson.Object
	entry = strings.ReplaceAll(entry, "TIMEOUT", strconv.FormatInt(ToolPatience.Milliseconds(), 10))
	for _, name := range ServerNames(request) {
		servers.Set(name, strings.Replace(entry, "URL", rawjson.Quote(request.MCPServers[name].URL), 1))
	}
	return servers.String()
}

// UseKey decides between a CLI's saved login and an API key in one of the variables.
func UseKey(setup providers.Setup, hasLogin bool, variables ...string) (bool, error) {
	hasKey := slices.ContainsFunc(variables, func(name string) bool { return setup.Env.Get(name) != "" })
	chosen := slices.ContainsFunc(variables, func(name string) bool { return setup.Env.Set[name] != "" })
	switch {
	case setup.Auth == providers.AuthLogin && !hasLogin:
		return false, errors.New(`auth is "login", and the CLI has no saved login`)
	case setup.Auth == providers.AuthKey && !hasKey:
		return false, errors.New(`auth is "key", and ` + variables[0] + " is not set")
	case setup.Auth == providers.AuthLogin:
		return false, nil
	default:
		return hasKey && (setup.Auth == providers.AuthKey || chosen || !hasLogin), nil
	}
}

var nameInFrontMatter = regexp.MustCompile(`(?m)^name:\s*["']?([^"'\r\n]*?)["']?\s*$`)

// SkillName returns the name that a skill gives itself, or else its directory's.
func SkillName(dir string) string {
	text, _ := os.ReadFile(filepath.Join(dir, "SKILL.md"))
	if match := nameInFrontMatter.FindSubmatch(text); match != nil {
		return string(match[1])
	}
	return filepath.Base(dir)
}

// SkillFilesBelow returns each SKILL.md that a CLI would find under dir, through links too.
func SkillFilesBelow(dir string) []string {
	const deepest = 6
	var files []string
	for depth := range deepest {
		found, _ := fs.Glob(os.DirFS(dir), strings.Repeat("*/", depth+1)+"SKILL.md")
		files = append(files, Under(dir, found...)...)
	}
	return files
}

// Ancestors yields dir and each directory above it.
func Ancestors(dir string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for yield(dir) && dir != filepath.Dir(dir) {
			dir = filepath.Dir(dir)
		}
	}
}

// Upward returns the paths that exist under dir or any directory above it.
func Upward(dir string, paths ...string) []string {
	var found []string
	for dir := range Ancestors(dir) {
		found = append(found, slices.DeleteFunc(Under(dir, paths...), func(path string) bool { return !Exists(path) })...)
	}
	return found
}
