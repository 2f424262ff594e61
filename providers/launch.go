package providers

import (
	"context"
	"io"
	"path/filepath"
)

// Plan is all that an attempt starts, as data.
type Plan struct {
	Command Command
	Stdin   string
	// Warnings go into the result.
	Warnings []string
	// Files are laid down first, inside the request's scratch or shared directory.
	Files []File
}

// Arg appends arguments to the command.
func (p *Plan) Arg(args ...string) { p.Command.Argv = append(p.Command.Argv, args...) }

// Setenv sets a variable for the command.
func (p *Plan) Setenv(name, value string) {
	p.Command.Env = p.Command.Env.With(map[string]string{name: value})
}

// Write adds a file to the plan, and returns its path.
func (p *Plan) Write(dir, name, content string) string {
	path := filepath.Join(dir, name)
	p.Files = append(p.Files, File{Path: path, Content: content})
	return path
}

// File is a file, a symbolic link, a copy of a directory or, with none of these, an empty directory.
type File struct {
	Path    string
	Content string
	// LinkTo is one of the user's own. If the CLI replaces the link, as in saving a login, that is saved there.
	LinkTo string
	CopyOf string
	// Shared says that the path is named after the content, so that it is written only once.
	Shared bool
}

// Command is a program to start. No shell reads it.
type Command struct {
	Argv []string
	Dir  string
	Env  Env
	// OutputFile, if set, is made to be its stdout, followed as it grows, and removed. Several
	// CLIs exit before a pipe has taken all that they wrote.
	OutputFile string
	// Interrupt asks it to stop with SIGINT instead of SIGTERM.
	Interrupt bool
	// Cell, unless nil, is what the launcher has to wrap it in.
	Cell *Cell
}

// Exit is how a process ended.
type Exit struct {
	// Code is nil if a signal ended the process.
	Code *int
	// Status says the same in words, such as "signal: killed".
	Status     string
	StderrTail string
	// Stopped says that the launcher ended it, so that Code means nothing.
	Stopped bool
}

// Is reports whether the process exited by itself with the given code.
func (e Exit) Is(code int) bool { return !e.Stopped && e.Code != nil && *e.Code == code }

// Launcher is the only thing that starts and ends processes.
type Launcher interface {
	// Launch runs a command until it exits or ctx is done, and then ends what
	// it left running. The error is for a command that could not start.
	Launch(ctx context.Context, command Command, stdin io.Reader, stdout io.Writer) (Exit, error)
}
