package capture

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/agentbatch/agentbatch/internal/terminal"
	"github.com/agentbatch/agentbatch/providers"
)

// Recording is what happened on the terminal, with secrets masked.
type Recording struct {
	// Transcript is the lines that left the screen, and then the last screen.
	Transcript string
	// Events are the prompts, messages, tool calls and errors in the CLI's own record of the session.
	Events []providers.Event
	// Frames are the settled screens. There is always one.
	Frames []Frame
	Exit   providers.Exit
	// Warnings say what a limit has left out, what the CLI forced, and what went wrong without stopping the script.
	Warnings []string

	cast    []castEvent
	size    Size
	started time.Time
}

// Last returns the screen as the recording ended.
func (r *Recording) Last() Frame { return r.Frames[len(r.Frames)-1] }

func (r *Recording) warnIf(applies bool, format string, args ...any) {
	if applies {
		r.Warnings = append(r.Warnings, fmt.Sprintf(format, args...))
	}
}

var files = []struct {
	name  string
	write func(*Recording, io.Writer) error
}{
	{"transcript.txt", func(r *Recording, w io.Writer) error {
		_, err := io.WriteString(w, r.Transcript)
		return err
	}},
	{"events.json", func(r *Recording, w io.Writer) error { return writeList(w, r.Events) }},
	{"frames.json", func(r *Recording, w io.Writer) error { return writeList(w, r.Frames) }},
	{"session.cast", (*Recording).WriteCast},
	{"snapshot.svg", func(r *Recording, w io.Writer) error { return WriteSVG(w, r.Last()) }},
	{"recording.svg", func(r *Recording, w io.Writer) error { return WriteSVG(w, r.Frames...) }},
}

// CheckDir reports a directory that [Recording.Save] would refuse because it holds a capture.
func CheckDir(dir string) error {
	for _, file := range files {
		if _, err := os.Lstat(filepath.Join(dir, file.name)); err == nil {
			return fmt.Errorf("%s already holds a capture (%s); name another directory, or remove it", dir, file.name)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// Save writes transcript.txt, events.json, frames.json, session.cast, snapshot.svg and
// recording.svg into dir, for the user alone to read. It overwrites nothing.
func (r *Recording) Save(dir string) error {
	if err := cmp.Or(CheckDir(dir), os.MkdirAll(dir, 0o700)); err != nil {
		return err
	}
	for _, file := range files {
		out, err := os.OpenFile(filepath.Join(dir, file.name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		buffered := bufio.NewWriter(out)
		if err := cmp.Or(file.write(r, buffered), buffered.Flush(), out.Close()); err != nil {
			return err
		}
	}
	return nil
}

// writeList writes a JSON array with an item on each line.
func writeList[T any](w io.Writer, items []T) error {
	fmt.Fprint(w, "[")
	separator := ""
	for _, item := range items {
		text, err := json.Marshal(item)
		if err != nil {
			return err
		}
		fmt.Fprintf(w, "%s\n%s", separator, terminal.JSON(text))
		separator = ","
	}
	_, err := fmt.Fprint(w, "\n]\n")
	return err
}
