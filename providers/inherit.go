package providers

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// importLine is how an instruction file takes in another, as in "@AGENTS.md".
var importLine = regexp.MustCompile(`(?m)^@\S+[ \t\r]*$`)

// inherit supplies instructions and skills itself, because each CLI's own
// switch for them would also load hooks, plugins and allow rules. It leaves
// request.Skills as one directory for each skill.
func (c *Client) inherit(request *Request) error {
	var instructions string
	var inherited []string
	if user := c.Installation.User; request.InheritUser {
		for _, file := range user.Instructions {
			instructions = paragraphs(instructions, readInstructions(os.DirFS(filepath.Dir(file)), filepath.Base(file), map[string]bool{}))
		}
		inherited = FindSkills(user.Skills...)
	}
	if project := c.Capabilities.Project; request.InheritProject && request.Dir != "" {
		// Through a root, a link in an untrusted repository cannot bring in the user's files.
		root, err := os.OpenRoot(request.Dir)
		if errors.Is(err, fs.ErrNotExist) { // only being planned
			return gatherSkills(request, nil)
		} else if err != nil {
			return err
		}
		defer root.Close()
		read := map[string]bool{}
		for _, pattern := range project.Instructions {
			names, _ := fs.Glob(root.FS(), pattern)
			for _, name := range names {
				instructions = paragraphs(instructions, readInstructions(root.FS(), name, read))
			}
		}
		for _, dir := range project.Skills {
			found, _ := fs.Glob(root.FS(), dir+"/*/"+skillFile)
			for _, file := range found {
				inherited = append(inherited, filepath.Join(request.Dir, path.Dir(file)))
			}
		}
	}
	request.SystemPrompt = paragraphs(instructions, request.SystemPrompt)

	if !c.Capabilities.Skills || !request.Policy.ReadsFiles() {
		inherited = nil
	}
	return gatherSkills(request, inherited)
}

func readInstructions(files fs.FS, name string, read map[string]bool) string {
	content, err := fs.ReadFile(files, name)
	if err != nil || read[name] || read[string(content)] { // one file is often linked under two names
		return ""
	}
	read[name], read[string(content)] = true, true
	return importLine.ReplaceAllStringFunc(string(content), func(line string) string {
		imported := path.Join(path.Dir(name), strings.TrimSpace(line[1:]))
		if _, err := fs.Stat(files, imported); err != nil {
			return line
		}
		return readInstructions(files, imported, read)
	})
}

// gatherSkills lets the request's own skills beat inherited ones of the same name.
func gatherSkills(request *Request, all []string) error {
	for _, dir := range request.Skills {
		found := SkillsAt(dir)
		if len(found) == 0 {
			return fmt.Errorf("there is no %s in %s, or in a directory inside it", skillFile, dir)
		}
		all = append(all, found...)
	}
	request.Skills = nil
	for _, skill := range slices.Backward(all) {
		if !slices.ContainsFunc(request.Skills, func(taken string) bool { return filepath.Base(taken) == filepath.Base(skill) }) {
			request.Skills = append(request.Skills, skill)
		}
	}
	return nil
}

const skillFile = "SKILL.md"

// SkillsAt returns dir if it is a skill, and else the skills inside it.
func SkillsAt(dir string) []string {
	if _, err := os.Stat(filepath.Join(dir, skillFile)); err == nil {
		return []string{dir}
	}
	return FindSkills(dir)
}

// FindSkills returns the skills directly inside the given directories.
func FindSkills(dirs ...string) []string {
	var skills []string
	for _, dir := range dirs {
		found, _ := fs.Glob(os.DirFS(dir), "*/"+skillFile)
		for _, file := range found {
			skills = append(skills, filepath.Join(dir, path.Dir(file)))
		}
	}
	return skills
}
