package capture

import (
	"encoding/json"
	"strings"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi/parser"

	"github.com/agentbatch/agentbatch/internal/secret"
)

// piece is as short a part of a secret as is masked.
type piece [secret.Shortest]byte

// masker hides secrets on a terminal, where they are wrapped, cut short and broken up by escape
// sequences. So it looks for every piece of one, and puts a * for each byte to keep the layout.
type masker map[piece]bool

func newMasker(secrets []string) masker {
	m := masker{}
	for _, text := range secrets {
		for _, form := range []string{strings.TrimSpace(text), squeeze(text)} {
			for ; len(form) >= len(piece{}); form = form[1:] {
				m[piece([]byte(form))] = true
			}
		}
	}
	return m
}

// window is the last bytes of a text, and where each of them is.
type window struct {
	bytes piece
	at    [len(piece{})]int
}

func (m masker) slide(w *window, b byte, at int, text []byte) {
	copy(w.bytes[:], w.bytes[1:])
	copy(w.at[:], w.at[1:])
	w.bytes[len(w.bytes)-1], w.at[len(w.at)-1] = b, at
	if m[w.bytes] {
		for _, i := range w.at {
			text[i] = '*'
		}
	}
}

// across masks parts that read as one text.
func (m masker) across(parts ...*string) {
	if len(m) == 0 {
		return
	}
	var text []byte
	for _, part := range parts {
		text = append(text, *part...)
	}
	// One window takes every byte. The other passes over escape sequences, white space and borders.
	var raw, printed window
	state := parser.GroundState
	for i, b := range text {
		if m.slide(&raw, b, i, text); b >= utf8.RuneSelf {
			continue
		}
		var action parser.Action
		if state, action = parser.Table.Transition(state, b); action == parser.PrintAction && b != ' ' {
			m.slide(&printed, b, i, text)
		}
	}
	for _, part := range parts {
		*part, text = strings.ToValidUTF8(string(text[:len(*part)]), "*"), text[len(*part):]
	}
}

func (m masker) text(text string) string {
	m.across(&text)
	return text
}

func (r *Recording) mask(secrets []string) {
	m := newMasker(secrets)
	m.across(&r.Transcript)
	m.across(textsOf(r.Warnings, func(warning *string) *string { return warning })...)
	for _, frame := range r.Frames {
		m.across(textsOf(frame.Lines, func(line *string) *string { return line })...)
		m.across(textsOf(frame.Spans, func(span *Span) *string { return &span.Text })...)
	}
	m.across(textsOf(r.cast, func(event *castEvent) *string {
		if event.code != castOutput {
			return new(string)
		}
		return &event.data
	})...)

	whole := secret.NewMasker(secrets)
	for i, event := range r.Events {
		if r.Events[i].Text = whole.Text(event.Text); event.Input != nil {
			r.Events[i].Input = json.RawMessage(whole.JSON(string(event.Input)))
		}
	}
}

func textsOf[T any](items []T, text func(*T) *string) []*string {
	texts := make([]*string, len(items))
	for i := range items {
		texts[i] = text(&items[i])
	}
	return texts
}
