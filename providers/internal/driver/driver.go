// Package driver holds what the adapters share: finding a CLI, starting a plan,
// reading its output and taking turns.
package driver

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/agentbatch/agentbatch/providers"
)

// launch lays down a plan's files and runs its command.
func launch(ctx context.Context, launcher providers.Launcher, plan providers.Plan, stdin io.Reader, stdout io.Writer) (providers.Exit, error) {
	if cell := plan.Command.Cell; cell != nil && cell.Confines() {
		return launchConfined(ctx, launcher, plan, stdin, stdout)
	}
	for _, file := range plan.Files {
		if err := lay(file); err != nil {
			return providers.Exit{}, err
		}
	}
	exit, err := launcher.Launch(ctx, plan.Command, stdin, stdout)
	for _, file := range plan.Files {
		if file.LinkTo != "" {
			err = errors.Join(err, saveIfReplaced(file))
		}
	}
	return exit, err
}

// layingShared keeps one attempt from reading a shared file that another is still writing.
var layingShared sync.Mutex

// lay may find its file there already, from an earlier turn.
func lay(file providers.File) error {
	if file.Shared {
		layingShared.Lock()
		defer layingShared.Unlock()
	}
	if file.Content == "" || file.Shared {
		if info, err := os.Lstat(file.Path); err == nil && (file.Content == "" || info.Size() == int64(len(file.Content))) {
			return nil
		}
	}
	if err := os.MkdirAll(filepath.Dir(file.Path), 0o700); err != nil {
		return err
	}
	switch {
	case file.Content != "":
		return os.WriteFile(file.Path, []byte(file.Content), 0o600)
	case file.CopyOf != "":
		return os.CopyFS(file.Path, os.DirFS(file.CopyOf))
	case file.LinkTo == "":
		return os.Mkdir(file.Path, 0o700)
	}
	if dir, isDir := strings.CutSuffix(file.LinkTo, string(filepath.Separator)); isDir {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
	}
	return os.Symlink(file.LinkTo, file.Path)
}

// Output is the plain text that a command printed.
type Output struct {
	Text string
	// Overflowed says that the command was stopped for printing more than the limit.
	Overflowed bool
	Exit       providers.Exit
}

// Capture runs a plan and keeps up to limit bytes of what it prints. The error
// is ctx's if that stopped the command.
func Capture(ctx context.Context, launcher providers.Launcher, plan providers.Plan, limit int) (Output, error) {
	running, stop := context.WithCancel(ctx)
	defer stop()
	if plan.Command.Cell != nil {
		plan.Command.Cell.PrintsText = true
	}
	stdout := &boundedText{limit: limit, overflow: stop}
	exit, err := launch(running, launcher, plan, strings.NewReader(plan.Stdin), stdout)
	if err == nil && exit.Stopped && !stdout.overflowed {
		err = ctx.Err()
	}
	return Output{Text: stdout.text.String(), Overflowed: stdout.overflowed, Exit: exit}, err
}

type boundedText struct {
	text       strings.Builder
	limit      int
	overflowed bool
	overflow   func()
}

func (b *boundedText) Write(p []byte) (int, error) {
	if b.overflowed = b.overflowed || b.text.Len()+len(p) > b.limit; b.overflowed {
		b.overflow()
		return len(p), nil
	}
	return b.text.Write(p)
}
