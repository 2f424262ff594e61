package isolation

import (
	"bufio"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/agentbatch/agentbatch/providers"
)

// interpreterOf returns the program that a script's first line names, or "" for anything else.
func interpreterOf(script string, env providers.Env) string {
	file, err := os.Open(script)
	if err != nil {
		return ""
	}
	defer file.Close()
	line, _ := bufio.NewReader(io.LimitReader(file, 256)).ReadString('\n')
	line, isScript := strings.CutPrefix(line, "#!")
	for word := range strings.FieldsSeq(line) {
		if isScript && filepath.Base(word) != "env" && !strings.HasPrefix(word, "-") {
			path, _ := env.LookPath(word)
			return path
		}
	}
	return ""
}

// resolved returns a path with no link in it, or as it is if it leads nowhere.
func resolved(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return path
}
