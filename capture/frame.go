package capture

import (
	"cmp"
	"fmt"
	"image/color"
	"reflect"
	"slices"
	"strings"
	"unicode"

	uv "github.com/charmbracelet/ultraviolet"
	"github.com/charmbracelet/x/ansi"
)

// Frame is the screen at one moment.
type Frame struct {
	// AtMS counts from the program's start.
	AtMS int64 `json:"at_ms"`
	Size
	// Cursor is nil while it is hidden.
	Cursor *Position `json:"cursor"`
	// Lines has the text of each row, and Spans the same text with its looks.
	Lines []string `json:"lines"`
	Spans []Span   `json:"spans"`
}

// Position is a cell. The top left one is 0, 0.
type Position struct {
	Column int `json:"column"`
	Row    int `json:"row"`
}

// Span is text of one style in one row. It is ASCII, or one other character, perhaps repeated.
type Span struct {
	Position
	// Width is in cells.
	Width int    `json:"width"`
	Text  string `json:"text"`
	Style
}

// Style is how text looks. A colour is #rrggbb, or empty for the default.
type Style struct {
	Foreground string `json:"fg,omitempty"`
	Background string `json:"bg,omitempty"`
	Bold       bool   `json:"bold,omitempty"`
	Faint      bool   `json:"faint,omitempty"`
	Italic     bool   `json:"italic,omitempty"`
	Underline  bool   `json:"underline,omitempty"`
	Struck     bool   `json:"struck,omitempty"`
}

// Text returns the frame's lines, without the empty ones around them.
func (f Frame) Text() string { return strings.Join(trimBlank(f.Lines), "\n") }

func (s *screen) frame() Frame {
	s.turnPage()
	frame := Frame{Size: Size{s.Width(), s.Height()}, Lines: s.lines(), Spans: []Span{}}
	if at := s.CursorPosition(); !s.CursorHidden() {
		frame.Cursor = &Position{at.X, at.Y}
	}
	for y := range s.Height() {
		frame.Spans = append(frame.Spans, spansOf(s.row(y), y)...)
	}
	return frame
}

func spansOf(row uv.Line, y int) (spans []Span) {
	previous := ""
	for x, cell := range row {
		if cell.Width == 0 { // the second half of a wide character
			continue
		}
		text, style := contentOf(cell), styleOf(cell.Style)
		if last := len(spans) - 1; last >= 0 && spans[last].Style == style && (text == previous && cell.Width == 1 || len(text) == 1 && len(previous) == 1) {
			spans[last].Text += text
			spans[last].Width += cell.Width
		} else {
			spans = append(spans, Span{Position{x, y}, cell.Width, text, style})
		}
		previous = text
	}
	for i, span := range spans {
		if span.Background == "" && !span.Underline { // its spaces do not show
			left := strings.TrimLeft(span.Text, " ")
			text := strings.TrimRight(left, " ")
			spans[i] = Span{Position{span.Column + len(span.Text) - len(left), y}, span.Width - len(span.Text) + len(text), text, span.Style}
		}
	}
	return slices.DeleteFunc(spans, func(span Span) bool { return span.Text == "" })
}

// contentOf returns what a cell shows, with nothing in it that a terminal would act on.
func contentOf(cell uv.Cell) string {
	const longestCluster = 64
	switch {
	case cell.Style.Attrs&uv.AttrConceal != 0:
		return strings.Repeat(" ", cell.Width)
	case len(cell.Content) > longestCluster:
		return string(unicode.ReplacementChar)
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || r > unicode.MaxASCII && unicode.Is(unicode.Bidi_Control, r) {
			return -1
		}
		return r
	}, cell.Content)
}

var (
	foreground = color.RGBA{0xd8, 0xda, 0xde, 0xff}
	background = color.RGBA{0x16, 0x18, 0x1d, 0xff}
	// palette replaces the sixteen basic colours, whose classic values are too dark to read on the background.
	palette = [16]string{
		"#2b2e36", "#e5646e", "#8cc570", "#e2bd6b", "#5fa5ee", "#c580dd", "#55bac6", "#c5c8ce",
		"#737985", "#ff858d", "#a9e08f", "#f7d78c", "#88c0ff", "#dda0f2", "#7dd8e2", "#ffffff",
	}
)

func styleOf(pen uv.Style) Style {
	has := func(attribute uint8) bool { return pen.Attrs&attribute != 0 }
	style := Style{
		Foreground: hex(pen.Fg), Background: hex(pen.Bg), Underline: pen.Underline != uv.UnderlineNone,
		Bold: has(uv.AttrBold), Faint: has(uv.AttrFaint), Italic: has(uv.AttrItalic), Struck: has(uv.AttrStrikethrough),
	}
	if has(uv.AttrReverse) {
		style.Foreground, style.Background = cmp.Or(style.Background, hex(background)), cmp.Or(style.Foreground, hex(foreground))
	}
	return style
}

func hex(c color.Color) string {
	switch c := c.(type) {
	case nil:
		return ""
	case ansi.BasicColor:
		return hex(ansi.IndexedColor(c))
	case ansi.IndexedColor:
		if int(c) < len(palette) {
			return palette[c]
		}
	}
	r, g, b, _ := c.RGBA()
	return fmt.Sprintf("#%02x%02x%02x", r>>8, g>>8, b>>8)
}

const (
	maxFrames = 1000
	// maxFilmParts bounds the lines and spans of all frames.
	maxFilmParts = 200_000
)

// film is the frames so far. When it is full, it drops those that were shown most briefly.
type film struct {
	frames  []Frame
	parts   int
	thinned bool
}

func (f Frame) parts() int { return len(f.Lines) + len(f.Spans) }

func (f *film) add(frame Frame) {
	if last := len(f.frames) - 1; last >= 0 && f.frames[last].looksLike(frame) {
		return
	}
	f.frames, f.parts = append(f.frames, frame), f.parts+frame.parts()
	for len(f.frames) > 2 && (len(f.frames) > maxFrames || f.parts > maxFilmParts) {
		gap := func(i int) int64 { return f.frames[i+1].AtMS - f.frames[i-1].AtMS }
		briefest := 1
		for i := 2; i < len(f.frames)-1; i++ {
			if gap(i) < gap(briefest) {
				briefest = i
			}
		}
		f.parts -= f.frames[briefest].parts()
		f.frames, f.thinned = slices.Delete(f.frames, briefest, briefest+1), true
	}
}

func (f Frame) looksLike(other Frame) bool {
	return f.Size == other.Size && slices.Equal(f.Spans, other.Spans) && reflect.DeepEqual(f.Cursor, other.Cursor)
}
