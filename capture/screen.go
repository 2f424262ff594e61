package capture

import (
	"io"
	"slices"
	"strings"

	uv "github.com/charmbracelet/ultraviolet"
	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/vt"
)

const (
	termName = "xterm-256color"
	// maxUnread bounds the chunks of input that wait for a program which asks questions and reads no answers.
	maxUnread = 4096
)

// screen is a terminal emulator that remembers the lines that leave it.
type screen struct {
	*vt.Emulator
	// keyboard yields the keys, and the emulator's answers to the program's queries.
	keyboard *io.PipeReader
	history  history
	// searched is how many lines of the history are of no more interest to hasShown.
	searched int
	// page is the alternate screen as it was last seen.
	page []string
	// drawing says that the program is in the middle of a synchronised update.
	drawing bool
	feeder
}

func newScreen(size Size, reprints bool) *screen {
	s := &screen{Emulator: vt.NewEmulator(size.Columns, size.Rows)}
	s.SetDefaultForegroundColor(foreground)
	s.SetDefaultBackgroundColor(background)
	s.SetCallbacks(vt.Callbacks{
		EnableMode:  func(mode ansi.Mode) { s.noteMode(mode, true) },
		DisableMode: func(mode ansi.Mode) { s.noteMode(mode, false) },
	})

	// These run before the emulator's own handlers, and in their place if they return true.
	s.RegisterCsiHandler('J', func(params ansi.Params) bool {
		const eraseScrollback = 3
		what, _, _ := params.Param(0, 0)
		if what == eraseScrollback && reprints {
			s.ClearScrollback()
			s.history.lines = nil
		}
		return what == eraseScrollback
	})
	s.RegisterCsiHandler(ansi.Command('?', 0, 'l'), func(params ansi.Params) bool {
		if s.IsAltScreen() && slices.ContainsFunc(params, func(mode ansi.Param) bool { return mode == 1047 || mode == 1049 }) {
			s.turnPage()
			s.history.add(trimBlank(s.page)...)
			s.page = nil
		}
		return false
	})
	// Left alone, it would take a margin past the edge, and repeat a character for as long as it is told.
	s.RegisterCsiHandler('s', func(params ansi.Params) bool { return clamp(params, 1, s.Width()) })
	s.RegisterCsiHandler('b', func(params ansi.Params) bool { return clamp(params, 0, s.Width()*s.Height()) })

	// The emulator blocks until its answer is read, so a queue stands between it and the program.
	unread := make(chan string, maxUnread)
	keyboard, keys := io.Pipe()
	s.keyboard = keyboard
	go func() {
		defer close(unread)
		relay(s.Emulator, func(chunk string) {
			select {
			case unread <- chunk:
			default:
			}
		})
	}()
	go func() {
		for chunk := range unread {
			_, _ = io.WriteString(keys, chunk)
		}
	}()
	return s
}

func (s *screen) noteMode(mode ansi.Mode, on bool) {
	switch mode {
	case ansi.ModeSynchronizedOutput:
		s.drawing = on
	case ansi.ModeAutoWrap:
		s.noWrap = !on
	}
}

// clamp lowers a parameter for the handler that comes next.
func clamp(params ansi.Params, i, limit int) (handled bool) {
	if value, _, _ := params.Param(i, 0); value > limit {
		params[i] = ansi.Param(limit)
	}
	return false
}

func (s *screen) close() {
	_ = s.Close()
	_ = s.keyboard.Close()
}

// drainScrollback keeps lines as text, which is a hundredth of their size as cells.
func (s *screen) drainScrollback() {
	for _, line := range s.Scrollback().Lines() {
		s.history.add(textOf(line))
	}
	s.ClearScrollback()
}

// resize scrolls the cursor's row into the new size, where the emulator would cut it off.
func (s *screen) resize(size Size) {
	if excess := s.CursorPosition().Y + 1 - size.Rows; excess > 0 && !s.IsAltScreen() {
		s.history.add(s.lines()[:excess]...)
		for y := range size.Rows {
			for x, cell := range s.row(y + excess) {
				if cell.Width > 0 {
					s.SetCell(x, y, &cell)
				}
			}
		}
	}
	s.Resize(size.Columns, size.Rows)
}

func (s *screen) row(y int) uv.Line {
	row := make(uv.Line, s.Width())
	for x := range row {
		row[x] = *s.CellAt(x, y)
	}
	return row
}

func (s *screen) lines() []string {
	lines := make([]string, s.Height())
	for y := range lines {
		lines[y] = textOf(s.row(y))
	}
	return lines
}

func textOf(line uv.Line) string {
	var text strings.Builder
	for _, cell := range line {
		text.WriteString(contentOf(cell))
	}
	return strings.TrimRight(text.String(), " ")
}

// turnPage keeps what has left the alternate screen, which has no scrollback.
func (s *screen) turnPage() {
	if s.IsAltScreen() {
		page := s.lines()
		s.history.add(departed(s.page, page)...)
		s.page = page
	}
}

func (s *screen) transcript() string {
	lines := trimBlank(slices.Concat(s.history.lines, s.lines()))
	return strings.Join(append(lines, ""), "\n")
}

// hasShown reports whether text is on the screen, or has left it since forgetShown.
func (s *screen) hasShown(text string) bool {
	shown := contains(slices.Concat(s.history.since(s.searched), s.lines()), text)
	if !shown { // the text may begin in the last few lines
		s.searched = max(s.searched, s.history.added-len(text))
	}
	return shown
}

func (s *screen) forgetShown() { s.searched = s.history.added }

// contains finds text however it was wrapped.
func contains(lines []string, text string) bool {
	return strings.Contains(squeeze(strings.Join(lines, "")), squeeze(text))
}

func squeeze(text string) string { return strings.Join(strings.Fields(text), "") }
