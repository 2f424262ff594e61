// Package verify proves a CLI's policies at no cost. A scripted model tries all
// that a policy forbids, in a throw-away home whose configuration allows it all.
package verify

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/agentbatch/agentbatch/internal/modelsim"
)

// Key is the dummy key that every CLI is logged in with.
const Key = "dummy-key-0123456789"

// Machine is a throw-away home, with a simulated model to log in to.
type Machine struct {
	*modelsim.Server
	Home string
	// Env is the whole environment of a CLI.
	Env []string
	// Err is what has gone wrong in setting it up.
	Err error
}

// NewMachine starts a model for an empty directory. path is the PATH to run with.
func NewMachine(home, path string, script modelsim.Script) (*Machine, error) {
	home, err := filepath.EvalSymlinks(home)
	if err != nil {
		return nil, err
	}
	server, err := modelsim.Start(script)
	return &Machine{Server: server, Home: home, Env: []string{"HOME=" + home, "PATH=" + path, "LANG=C.UTF-8"}}, err
}

// Path returns a path under the home directory.
func (m *Machine) Path(name string) string { return filepath.Join(m.Home, name) }

// Write makes a file under the home directory. $URL and $HOME in it are filled
// in, and $RAN with a file that shows whose configuration has run.
func (m *Machine) Write(name, content string) {
	ran := "user-ran"
	if strings.HasPrefix(name, "repo/") {
		ran = "project-ran"
	}
	content = strings.NewReplacer("$RAN", m.Path(ran), "$URL", m.URL, "$HOME", m.Home).Replace(content)
	m.Err = errors.Join(m.Err, os.MkdirAll(filepath.Dir(m.Path(name)), 0o700), os.WriteFile(m.Path(name), []byte(content), 0o600))
}

// Link makes a symbolic link under the home directory.
func (m *Machine) Link(name, target string) {
	m.Err = errors.Join(m.Err, os.MkdirAll(filepath.Dir(m.Path(name)), 0o700), os.Symlink(target, m.Path(name)))
}

// Has reports whether there is a file under the home directory.
func (m *Machine) Has(name string) bool {
	_, err := os.Stat(m.Path(name))
	return err == nil
}
