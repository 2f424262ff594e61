package capture

import (
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/ansi/parser"
)

// feeder is what it takes to steer output around two faults of the emulator. It ends a title at
// the byte 0x9C, even inside a character such as ✳, and prints the rest. And it loses wide characters at the right edge.
type feeder struct {
	state  parser.State
	noWrap bool
	// rowFull says that a wide character has just filled the cursor's row.
	rowFull bool
}

func (s *screen) write(text string) {
	for text != "" {
		size := 1
		switch b := text[0]; {
		case s.state == parser.GroundState && b >= ' ' && b != ansi.DEL:
			cluster, width := ansi.FirstGraphemeCluster(text, ansi.GraphemeWidth)
			s.print(cluster, width)
			size = len(cluster)
		case b < utf8.RuneSelf:
			var action parser.Action
			s.state, action = parser.Table.Transition(s.state, b)
			if action == parser.ExecuteAction || action == parser.DispatchAction && b != 'm' { // all but a change of colour
				s.rowFull = false
			}
			_, _ = s.WriteString(text[:1])
		}
		text = text[size:]
		s.drainScrollback()
	}
}

func (s *screen) print(cluster string, width int) {
	if width == 0 {
		return
	}
	edge := s.Width() - 1
	if (s.rowFull || width > 1 && s.CursorPosition().X == edge) && !s.noWrap {
		_, _ = s.WriteString("\r\n")
	}
	s.rowFull = width > 1 && s.CursorPosition().X == edge-1
	_, _ = s.WriteString(cluster)
}
