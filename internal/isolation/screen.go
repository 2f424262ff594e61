package isolation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/agentbatch/agentbatch/internal/process"
	"github.com/agentbatch/agentbatch/internal/reaper"
	"github.com/agentbatch/agentbatch/internal/secret"
	"github.com/agentbatch/agentbatch/internal/terminal"
	"github.com/agentbatch/agentbatch/providers"
)

// window is what a session runs, with the launcher's files in $0. It shows the view, keeps the terminal from the command,
// outlives a signal to say how that ended, and then ends the session whatever a watcher is doing in it.
const window = `tail -n +1 -f "$0/../view" & trap : INT TERM; out=$1; shift; ` +
	`$(command -v setsid) "$@" <"$0/in" >>"$out" 2>"$0/err"; echo $? >"$0/exit"; kill $! $PPID`

// screen is a command in a GNU Screen session, whose streams reach us through named pipes.
type screen struct {
	cell  *providers.Cell
	outer providers.Command
	dir   string
}

func newScreen(command providers.Command) (*screen, error) {
	s := &screen{command.Cell, command, filepath.Join(command.Cell.Private, "screen")}
	path, err := needed(command, "screen", "GNU Screen")
	s.outer.Argv = append([]string{path, "-c", os.DevNull, "-U", "-D", "-m", "-S", nameOf(command.Cell), "/bin/sh", "-c", window, s.dir, cmp.Or(command.OutputFile, filepath.Join(s.dir, "out"))}, command.Argv...)
	return s, err
}

func (s *screen) command() providers.Command { return s.outer }

func (s *screen) launch(ctx context.Context, stdin io.Reader, stdout io.Writer) (providers.Exit, error) {
	masker := secret.NewMasker(s.cell.Secrets)
	outView, outErr := terminal.OpenView(s.cell.View(), masker)
	errView, errErr := terminal.OpenView(s.cell.View(), masker)
	defer outView.Close() //nolint:errcheck // nothing depends on a view
	defer errView.Close() //nolint:errcheck // the same
	in, out, errs := filepath.Join(s.dir, "in"), filepath.Join(s.dir, "out"), filepath.Join(s.dir, "err")
	if err := cmp.Or(outErr, errErr, os.RemoveAll(s.dir), makeDir(s.dir), makePipe(in), makePipe(out), makePipe(errs)); err != nil {
		return providers.Exit{}, err
	}
	if s.cell.PrintsText {
		stdout = io.MultiWriter(stdout, outView)
	}
	stderr, complaint := &process.Tail{}, &process.Tail{} // screen itself complains on stdout
	hangUpInput, _ := servePipe(in, os.O_WRONLY, func(pipe *os.File) { _, _ = io.Copy(pipe, stdin) })
	hangUpOutput, readOutput := servePipe(out, os.O_RDONLY, func(pipe *os.File) { _, _ = io.Copy(stdout, pipe) })
	hangUpErrors, readErrors := servePipe(errs, os.O_RDONLY, func(pipe *os.File) { _, _ = io.Copy(io.MultiWriter(stderr, errView), pipe) })
	var ofScreen io.Writer = complaint
	if s.outer.OutputFile != "" { // which the command writes to as well
		ofScreen = io.MultiWriter(stdout, complaint)
	}
	exit, err := process.Launcher{SparesLeader: true}.Launch(ctx, s.outer, strings.NewReader(""), ofScreen)
	hangUpInput()
	hangUpOutput()
	hangUpErrors()
	_, _ = <-readOutput, <-readErrors
	if err != nil {
		return exit, err
	}
	if exit.Code == nil { // it was killed, and has left its socket
		reaper.Chore{Argv: []string{s.outer.Argv[0], "-wipe", nameOf(s.cell)}, Env: s.outer.Env.Pairs()}.Run()
	}

	text, _ := os.ReadFile(filepath.Join(s.dir, "exit"))
	code, unknown := strconv.Atoi(strings.TrimSpace(string(text)))
	if unknown != nil && !exit.Stopped {
		if exit.Is(1) {
			return exit, fmt.Errorf("screen could not start a session: %s", strings.TrimSpace(complaint.String()+exit.StderrTail))
		}
		return exit, errors.New("the screen session was ended before its command had")
	}
	if exit.StderrTail, exit.Code = stderr.String(), nil; unknown == nil {
		exit.Code, exit.Status = &code, fmt.Sprint("exit status ", code)
	}
	return bySignal(exit), nil
}
