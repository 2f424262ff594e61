// Package terminal makes users' and agents' text safe to print.
package terminal

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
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

// JSON returns the same JSON with the characters that a terminal would act on, and that JSON allows as they are, escaped.
func JSON(text []byte) []byte {
	isActive := func(r rune) bool { return r >= 0x7f && (r < 0xa0 || unicode.Is(unicode.Bidi_Control, r)) }
	if !bytes.ContainsFunc(text, isActive) {
		return text
	}
	var escaped []byte
	for _, r := range string(text) {
		if isActive(r) {
			escaped = fmt.Appendf(escaped, `\u%04x`, r)
		} else {
			escaped = utf8.AppendRune(escaped, r)
		}
	}
	return escaped
}
