package capture

import (
	"bufio"
	"cmp"
	"encoding/xml"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"
)

// The geometry, in pixels. Monospaced fonts are 0.6 em wide.
const (
	fontSize   = 15
	cellWidth  = 9
	cellHeight = 18
	baseline   = 14
	margin     = 12

	fonts = `'DejaVu Sans Mono',Menlo,Consolas,'Liberation Mono',monospace`
	// longestStill is the most milliseconds that an animation dwells on a frame.
	longestStill = 2000
)

// WriteSVG draws one frame, or a looping animation of several. A viewer that does not animate shows the last.
func WriteSVG(w io.Writer, frames ...Frame) error {
	var size Size
	for _, frame := range frames {
		size = Size{max(size.Columns, frame.Columns), max(size.Rows, frame.Rows)}
	}
	width, height := size.Columns*cellWidth+2*margin, size.Rows*cellHeight+2*margin
	out := bufio.NewWriter(w)
	fmt.Fprintf(out, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" font-family="%s" font-size="%d" fill="%s" xml:space="preserve">`+"\n",
		width, height, fonts, fontSize, hex(foreground))
	fmt.Fprintf(out, "<style>text{white-space:pre}rect:not(.line){shape-rendering:crispEdges}%s</style>\n", animation(frames, height))
	fmt.Fprintf(out, `<rect width="%d" height="%d" fill="%s"/>`+"\n", width, height, hex(background))

	// The frames stand one below another, on a strip that moves behind the picture's edges.
	fmt.Fprintf(out, `<svg width="%d" height="%d"><g id="strip" transform="translate(0 %d)">`+"\n", width, height, -height*(len(frames)-1))
	drawn := map[string]int{}
	for i, frame := range frames {
		for y, row := range drawRows(frame) {
			if row == "" {
				continue
			}
			id, known := drawn[row]
			if !known {
				id = len(drawn)
				drawn[row] = id
				fmt.Fprintf(out, `<defs><g id="r%d">%s</g></defs>`+"\n", id, row)
			}
			fmt.Fprintf(out, `<use href="#r%d" x="%d" y="%d"/>`, id, margin, i*height+margin+y*cellHeight)
		}
		if at := frame.Cursor; at != nil {
			fmt.Fprintf(out, `<rect x="%d" y="%d" width="%d" height="%d" opacity=".5"/>`, margin+at.Column*cellWidth, i*height+margin+at.Row*cellHeight, cellWidth, cellHeight)
		}
		fmt.Fprintln(out)
	}
	fmt.Fprintln(out, "</g></svg></svg>")
	return out.Flush()
}

func animation(frames []Frame, height int) string {
	if len(frames) < 2 {
		return ""
	}
	starts := make([]int64, len(frames))
	for i := 1; i < len(frames); i++ {
		starts[i] = starts[i-1] + min(max(frames[i].AtMS-frames[i-1].AtMS, 1), longestStill)
	}
	total := starts[len(starts)-1] + longestStill
	var keys strings.Builder
	for i, start := range starts {
		fmt.Fprintf(&keys, "%.5f%%{transform:translateY(%dpx)}", 100*float64(start)/float64(total), -i*height)
	}
	return fmt.Sprintf("#strip{animation:play %dms step-end infinite}@keyframes play{%s}@media(prefers-reduced-motion){#strip{animation:none}}", total, &keys)
}

func drawRows(frame Frame) []string {
	// Backgrounds go first, or one would cover the end of a glyph that overhangs its cell.
	backs, fronts := make([]strings.Builder, frame.Rows), make([]strings.Builder, frame.Rows)
	for _, span := range frame.Spans {
		if span.Background != "" {
			fmt.Fprintf(&backs[span.Row], `<rect x="%d" width="%d" height="%d" fill="%s"/>`, span.Column*cellWidth, span.Width*cellWidth, cellHeight, escape(span.Background))
		}
		drawSpan(&fronts[span.Row], span)
	}
	rows := make([]string, frame.Rows)
	for y := range rows {
		rows[y] = backs[y].String() + fronts[y].String()
	}
	return rows
}

func drawSpan(out io.Writer, span Span) {
	paint := ` fill="` + escape(cmp.Or(span.Foreground, hex(foreground))) + `"` + when(span.Faint, ` opacity=".6"`)
	first, _ := utf8.DecodeRuneInString(span.Text)
	if boxes, isShape := shapes[first]; isShape {
		drawShape(out, span, boxes, paint)
		return
	}
	lines := strings.TrimSpace(when(span.Underline, "underline") + when(span.Struck, " line-through"))
	if lines == "" && strings.TrimSpace(span.Text) == "" {
		return
	}
	fmt.Fprintf(out, `<text x="%d" y="%d" textLength="%d"%s%s%s%s>%s</text>`, span.Column*cellWidth, baseline, span.Width*cellWidth, paint,
		when(span.Bold, ` font-weight="bold"`), when(span.Italic, ` font-style="italic"`), when(lines != "", ` text-decoration="`+lines+`"`), escape(commonGlyphs.Replace(span.Text)))
}

// commonGlyphs stand in for Claude's marks, which few fonts have.
var commonGlyphs = strings.NewReplacer("⏵", "▸", "⏺", "●")

// box is a part of a cell, in pixels.
type box struct{ x, y, width, height float64 }

var (
	upperLeft, upperRight = box{0, 0, 4.5, 9}, box{4.5, 0, 4.5, 9}
	lowerLeft, lowerRight = box{0, 9, 4.5, 9}, box{4.5, 9, 4.5, 9}
	upper, lower          = box{0, 0, 9, 9}, box{0, 9, 9, 9}

	// The arms of a rule, from the middle of the cell.
	north, south, west, east                     = box{4, 0, 1, 9}, box{4, 8, 1, 10}, box{0, 8, 5, 1}, box{4, 8, 5, 1}
	heavyNorth, heavySouth, heavyWest, heavyEast = box{3, 0, 3, 10}, box{3, 7, 3, 11}, box{0, 7, 6, 3}, box{3, 7, 6, 3}
	across, upright                              = box{0, 8, 9, 1}, box{4, 0, 1, 18}
)

// shapes are the block characters that must meet their neighbours, which no font's do at every size.
var shapes = map[rune][]box{
	'█': {{0, 0, 9, 18}}, '▀': {upper}, '▄': {lower}, '▌': {upperLeft, lowerLeft}, '▐': {upperRight, lowerRight},
	'▘': {upperLeft}, '▝': {upperRight}, '▖': {lowerLeft}, '▗': {lowerRight}, '▚': {upperLeft, lowerRight}, '▞': {upperRight, lowerLeft},
	'▛': {upper, lowerLeft}, '▜': {upper, lowerRight}, '▙': {upperLeft, lower}, '▟': {upperRight, lower},
	'─': {across}, '│': {upright}, '┌': {south, east}, '┐': {south, west}, '└': {north, east}, '┘': {north, west},
	'├': {upright, east}, '┤': {upright, west}, '┬': {across, south}, '┴': {across, north}, '┼': {across, upright},
	'╭': {{4, 10, 1, 8}, {5, 9, 1, 1}, {6, 8, 3, 1}}, '╮': {{4, 10, 1, 8}, {3, 9, 1, 1}, {0, 8, 3, 1}},
	'╰': {{4, 0, 1, 7}, {5, 7, 1, 1}, {6, 8, 3, 1}}, '╯': {{4, 0, 1, 7}, {3, 7, 1, 1}, {0, 8, 3, 1}},
	'━': {{0, 7, 9, 3}}, '┃': {{3, 0, 3, 18}}, '╹': {{3, 0, 3, 9}},
	'┏': {heavySouth, heavyEast}, '┓': {heavySouth, heavyWest}, '┗': {heavyNorth, heavyEast}, '┛': {heavyNorth, heavyWest},
	'⎿': {{4, 0, 1, 14}, {4, 13, 5, 1}}, // few fonts have it
}

func drawShape(out io.Writer, span Span, boxes []box, paint string) {
	for _, b := range boxes {
		count, class := span.Width, when(min(b.width, b.height) == 1, ` class="line"`) // snapped to pixels, it could vanish when scaled down
		if b.width == cellWidth {
			b.width, count = b.width*float64(count), 1
		}
		for i := range count {
			fmt.Fprintf(out, `<rect x="%g" y="%g" width="%g" height="%g"%s%s/>`, float64((span.Column+i)*cellWidth)+b.x, b.y, b.width, b.height, paint, class)
		}
	}
}

func when(applies bool, text string) string {
	if applies {
		return text
	}
	return ""
}

func escape(text string) string {
	var escaped strings.Builder
	_ = xml.EscapeText(&escaped, []byte(text)) // a builder takes all
	return escaped.String()
}
