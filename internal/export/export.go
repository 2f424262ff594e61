// Package export writes a stored run in the formats of other programs.
package export

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"github.com/agentbatch/agentbatch/internal/terminal"
)

// printable shows each control character but tab and newline as its picture, since XML and spreadsheets have no place for one.
func printable(text string) string {
	const pictures = '\u2400'
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\n', r == '\t':
			return r
		case r < ' ':
			return pictures + r
		case unicode.IsControl(r), r == '\ufffe', r == '\uffff':
			return unicode.ReplacementChar
		}
		return r
	}, strings.ReplaceAll(text, "\r\n", "\n"))
}

// jsonLine returns a value as a line of JSON.
func jsonLine[Value any](value Value) ([]byte, error) {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return terminal.JSON(line.Bytes()), err
}

// fileNames makes names from ids. They are safe on any system, and differ by more than letter case.
type fileNames map[string]int

var unsafeInName = regexp.MustCompile(`[^\pL\pN_-]+`)

func (taken fileNames) next(parts ...string) string {
	const longestPart = 60 // in bytes
	for i, part := range parts {
		part = unsafeInName.ReplaceAllString(part, "_")
		parts[i] = strings.ToValidUTF8(part[:min(len(part), longestPart)], "")
	}
	name := strings.Join(parts, ".")
	key := strings.ToLower(name)
	if taken[key]++; taken[key] > 1 {
		return fmt.Sprintf("%s~%d", name, taken[key])
	}
	return name
}
