package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// ErrNoJSON is the error for an answer that holds nothing like JSON.
var ErrNoJSON = errors.New("the answer holds no JSON")

const openingLookahead = 64

var (
	// opening matches the start of something that is meant as JSON, even if it then breaks.
	opening = regexp.MustCompile(`^(?:\[\s*)*(?:\{\s*(?:["'/]|\w+\s*:)|\[\s*(?:["']|(?:-?[\d.]+|true|false|null)\s*,))`)
	// aside matches what may be a citation, an index, a type or a check box.
	aside    = regexp.MustCompile(`^\[\s*\d*\s*\]$`)
	attached = regexp.MustCompile(`(?:[\w\])]|[-*+] )$`)
)

// Find returns the JSON in an answer: all of it, a fenced block, an object or
// array in prose, or its last line. Of several, it takes the last, and if that one is broken it
// reports the break: an earlier draft never stands in for the final answer.
func Find(answer string) (string, error) {
	if whole := strings.TrimSpace(answer); json.Valid([]byte(whole)) {
		return whole, nil
	}
	f := finder{answer: answer}
	start, offset, language, fenced := 0, 0, "", false
	for line := range strings.Lines(answer) {
		if label, ok := fenceLabel(line); ok {
			f.block(start, offset, fenced, language)
			start, language, fenced = offset+len(line), label, !fenced
		}
		offset += len(line)
	}
	f.block(start, offset, fenced, language)
	if !fenced {
		f.lastLine(start)
	}

	switch {
	case f.broken != nil:
		line := 1 + strings.Count(answer[:f.brokenAt], "\n")
		return "", fmt.Errorf("the answer's last JSON is broken at line %d: %w", line, f.broken)
	case f.last == "":
		return "", ErrNoJSON
	default:
		return f.last, nil
	}
}

func fenceLabel(line string) (label string, ok bool) {
	line = strings.TrimSpace(line)
	if !strings.HasPrefix(line, "```") && !strings.HasPrefix(line, "~~~") {
		return "", false
	}
	label = strings.TrimSpace(strings.TrimLeft(line, "`~"))
	return strings.ToLower(label), !strings.ContainsAny(label, "`{[")
}

type finder struct {
	answer   string
	last     string
	broken   error
	brokenAt int
}

func (f *finder) block(start, end int, fenced bool, language string) {
	content := strings.TrimSpace(f.answer[start:end])
	switch {
	case fenced && json.Valid([]byte(content)):
		f.last, f.broken = content, nil
	case fenced && strings.HasPrefix(language, "json"):
		f.broken, f.brokenAt = json.Unmarshal([]byte(f.answer[start:end]), new(json.RawMessage)), start
		if syntax, ok := errors.AsType[*json.SyntaxError](f.broken); ok {
			f.brokenAt += max(int(syntax.Offset)-1, 0)
		}
	case !fenced || language == "":
		f.scan(start, end)
	}
}

// lastLine finds a number, a string or a word that stands alone at the end.
func (f *finder) lastLine(start int) {
	text := strings.TrimRight(f.answer[start:], " \t\r\n")
	at := strings.LastIndexByte(text, '\n') + 1
	line := strings.Trim(text[at:], " \t`*")
	if json.Valid([]byte(line)) && line[0] != '{' && line[0] != '[' && (f.broken == nil || f.brokenAt < start+at) {
		f.last, f.broken = line, nil
	}
}

// scan reads prose once from left to right, however its brackets are arranged.
func (f *finder) scan(at, end int) {
	closes := true
	for {
		skip := strings.IndexAny(f.answer[at:end], "{[")
		if skip < 0 {
			return
		}
		at += skip
		rest := f.answer[at:end]
		length, err := leadingValue(rest)
		switch {
		case err == nil:
			f.accept(f.answer[max(at-2, 0):at], rest[:length])
		case opening.MatchString(rest[:min(length+openingLookahead, len(rest))]):
			f.broken, f.brokenAt = err, at+length
			if closes { // what stands inside a broken value is no answer either
				var extent int
				extent, closes = bracketed(rest)
				length = max(length, extent)
			}
		}
		at += max(length, 1)
	}
}

func (f *finder) accept(before, value string) {
	// Standing free, [1] is an answer unless it follows JSON of another sort.
	if aside.MatchString(value) && (attached.MatchString(before) || f.broken != nil || strings.ContainsAny(f.last, `{"`) && value != "[]") {
		return
	}
	f.last, f.broken = value, nil
}

// leadingValue returns the length of the JSON value that text starts with, or how far it is valid.
func leadingValue(text string) (int, error) {
	var value json.RawMessage
	err := json.NewDecoder(strings.NewReader(text)).Decode(&value)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return int(syntax.Offset) - 1, err
	}
	if err != nil {
		return len(text), errors.New("it is cut short")
	}
	return len(value), nil
}

// bracketed returns the length of text up to the bracket that closes its first.
func bracketed(text string) (length int, closed bool) {
	depth, quoted := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case quoted && c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			if depth--; depth == 0 {
				return i + 1, true
			}
		}
	}
	return 0, false
}
