package driver

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/agentbatch/agentbatch/internal/tempdir"
	"github.com/agentbatch/agentbatch/providers"
)

const (
	loginPoll = 100 * time.Millisecond
	maxLogin  = 1 << 20
)

// saveIfReplaced keeps a login that a CLI saved by renaming a new file over our link. Its refresh token is the only one left.
func saveIfReplaced(link providers.File) error {
	if info, _ := os.Lstat(link.Path); info == nil || !info.Mode().IsRegular() {
		return nil
	}
	content, err := os.ReadFile(link.Path)
	if err != nil {
		return err
	}
	return errors.Join(saveLogin(link.LinkTo, content), os.Remove(link.Path))
}

func saveLogin(path string, content []byte) error {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	fresh, err := os.CreateTemp(filepath.Dir(path), ".agentbatch-")
	if err != nil {
		return err
	}
	defer os.Remove(fresh.Name())
	_, err = fresh.Write(content)
	if err := errors.Join(err, fresh.Close()); err != nil {
		return err
	}
	return os.Rename(fresh.Name(), path)
}

// loginCopy stands for a link where the CLI is confined, since it could not replace a mounted file to save a new token.
type loginCopy struct {
	root        *os.Root
	name, users string
	// agreed is what both last held.
	agreed []byte
}

// copyLogin keeps a copy in step with the user's file, both ways, until done is called.
func copyLogin(root *os.Root, link providers.File) (done func() error, err error) {
	name, _ := tempdir.Below(root.Name(), link.Path)
	c := &loginCopy{root: root, name: name, users: link.LinkTo}
	if err := c.reconcile(); err != nil {
		return nil, err
	}
	ending, ended := make(chan struct{}), make(chan error)
	go func() {
		for ticks := time.Tick(loginPoll); ; {
			select {
			case <-ticks:
				_ = c.reconcile() // the last one counts
			case <-ending:
				ended <- c.reconcile()
				return
			}
		}
	}()
	return func() error { close(ending); return <-ended }, nil
}

// reconcile lets the user's file win if both have changed, since another trial has then used the token first.
func (c *loginCopy) reconcile() error {
	users, err := os.ReadFile(c.users)
	if err != nil {
		return err
	}
	if c.agreed == nil || !bytes.Equal(users, c.agreed) {
		fresh := c.name + ".new"
		if err := errors.Join(c.root.RemoveAll(fresh), c.root.WriteFile(fresh, users, 0o600), c.root.Rename(fresh, c.name)); err != nil {
			return err
		}
		c.agreed = users
		return nil
	}
	copied := c.read()
	if len(copied) == 0 || bytes.Equal(copied, users) || json.Valid(users) && !json.Valid(copied) { // it may be half written
		return nil
	}
	if err = saveLogin(c.users, copied); err == nil {
		c.agreed = copied
	}
	return err
}

// read returns nothing if the agent has put something else in the file's place.
func (c *loginCopy) read() []byte {
	file, err := c.root.OpenFile(c.name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() || info.Size() > maxLogin {
		return nil
	}
	content, _ := io.ReadAll(io.LimitReader(file, maxLogin))
	return content
}
