// Package terminal makes users' and agents' text safe to print.
package terminal

import (
	"strconv"
	"strings"
	"unicode"
)

// Line returns text on one line, with whatever a terminal would act on written as an escape.
func Line(text string) string { return escape(text, "") }

// Text is [Line] for text that keeps its lines and tabs.
func Text(text string) string { return escape(text, "\n\t") }

func escape(text, kept string) string {
	var line strings.Builder
	for _, r := range strings.ToValidUTF8(text, "\uFFFD") {
		if unicode.IsControl(r) && !strings.ContainsRune(kept, r) || unicode.Is(unicode.Bidi_Control, r) {
			line.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			line.WriteRune(r)
		}
	}
	return line.String()
}

// Shorten cuts text to at most limit characters and a mark.
func Shorten(text string, limit int) string {
	for offset := range text {
		if limit--; limit < 0 {
			return text[:offset] + "…"
		}
	}
	return text
}

// Count returns a number with its noun, as in "1 trial" and "2 trials".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}
