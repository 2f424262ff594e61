// Package oneshot drives the CLIs that take a prompt, print and exit.
package oneshot

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/agentbatch/agentbatch/providers"
)

// Launch lays down a plan's files and runs its command.
func Launch(ctx context.Context, launcher providers.Launcher, plan providers.Plan, stdout io.Writer) (providers.Exit, error) {
	for _, file := range plan.Files {
		if err := lay(file); err != nil {
			return providers.Exit{}, err
		}
	}
	return launcher.Launch(ctx, plan.Command, strings.NewReader(plan.Stdin), stdout)
}

// layingShared keeps one attempt from reading a shared file that another is still writing.
var layingShared sync.Mutex

func lay(file providers.File) error {
	if file.Shared {
		layingShared.Lock()
		defer layingShared.Unlock()
		if info, err := os.Stat(file.Path); err == nil && info.Size() == int64(len(file.Content)) {
			return nil
		}
	}
	if file.Content == "" && file.LinkTo == "" {
		return os.MkdirAll(file.Path, 0o700)
	}
	if err := os.MkdirAll(filepath.Dir(file.Path), 0o700); err != nil {
		return err
	}
	if file.LinkTo != "" {
		return os.Symlink(file.LinkTo, file.Path)
	}
	return os.WriteFile(file.Path, []byte(file.Content), 0o600)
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
	stdout := &boundedText{limit: limit, overflow: stop}
	exit, err := Launch(running, launcher, plan, stdout)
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

// ExitError describes a process that ended badly and gave no reason but its stderr.
func ExitError(kind providers.ErrorKind, exit providers.Exit) *providers.Error {
	if complaint := Complaint(exit.StderrTail); complaint != "" {
		return providers.Errorf(kind, "%s: %s", exit.Status, complaint)
	}
	return providers.Errorf(kind, "%s", exit.Status)
}

// Unfinished describes a stream that has no final event.
func Unfinished(exit providers.Exit) *providers.Error {
	if exit.Is(0) {
		return providers.Errorf(providers.KindProtocol, "the output ended before the final event")
	}
	return ExitError(providers.KindExit, exit)
}

// Complaint picks the line of stderr most likely to say what went wrong: the
// last that starts with "error", else the last.
func Complaint(stderr string) string {
	var last, lastError string
	for line := range strings.Lines(StripEscapes(stderr)) {
		if line = strings.TrimSpace(line); line != "" {
			last = line
		}
		if strings.HasPrefix(strings.ToLower(line), "error") {
			lastError = line
		}
	}
	if lastError != "" {
		last = lastError
	}
	return clip(last)
}

// Phrase ties words in a CLI's error message to what they mean.
type Phrase struct {
	Words string
	Kind  providers.ErrorKind
}

// Classify returns the kind of the first phrase that an error message holds, in any case.
func Classify(message string, phrases []Phrase, otherwise providers.ErrorKind) providers.ErrorKind {
	message = strings.ToLower(message)
	for _, phrase := range phrases {
		if strings.Contains(message, phrase.Words) {
			return phrase.Kind
		}
	}
	return otherwise
}
