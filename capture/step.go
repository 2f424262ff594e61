package capture

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/agentbatch/agentbatch/internal/spell"
	"github.com/agentbatch/agentbatch/internal/terminal"
)

// Step is one of [Prompt], [Wait], [Type], [Key], [Size] and [Pause].
type Step interface {
	check() error
	take(*session) error
	describe() string
}

// Prompt is pasted and sent. Its answer is awaited if another prompt comes next, or nothing does.
type Prompt string

// Wait waits until the screen shows its text, or has since the last input. White space does not count.
type Wait string

// Type types its text.
type Type string

// Size is the size of the terminal. As a step, it resizes.
type Size struct {
	Columns int `json:"columns"`
	Rows    int `json:"rows"`
}

// Pause lets time pass.
type Pause time.Duration

// ParseStep reads a step as a user writes it. Its kind is prompt, wait, type, key, resize or pause.
func ParseStep(kind, value string) (step Step, err error) {
	switch kind {
	case "prompt":
		step = Prompt(value)
	case "wait":
		step = Wait(value)
	case "type":
		step = Type(value)
	case "key":
		step = Key(value)
	case "resize":
		return ParseSize(value)
	case "pause":
		pause, err := ParseDuration(value)
		return Pause(pause), err
	default:
		return nil, errors.New(spell.Unknown("step", kind, []string{"prompt", "wait", "type", "key", "resize", "pause"}))
	}
	return step, step.check()
}

// ParseSize reads COLUMNSxROWS.
func ParseSize(text string) (Size, error) {
	left, right, _ := strings.Cut(text, "x")
	columns, badColumns := strconv.Atoi(left)
	rows, badRows := strconv.Atoi(right)
	if badColumns != nil || badRows != nil {
		return Size{}, fmt.Errorf("expected a size such as 100x30, found %q", text)
	}
	size := Size{columns, rows}
	return size, size.check()
}

// ParseDuration reads a duration that is longer than 0. A bare number is seconds.
func ParseDuration(text string) (time.Duration, error) {
	for _, unit := range []string{"", "s"} {
		if duration, err := time.ParseDuration(strings.ReplaceAll(text, " ", "") + unit); err == nil && duration > 0 {
			return duration, nil
		}
	}
	return 0, fmt.Errorf("expected a duration such as 500ms or 2s, found %q", text)
}

func require(holds bool, complaint string) error {
	if holds {
		return nil
	}
	return errors.New(complaint)
}

// An escape or a control key in a prompt could end the paste, and have the rest taken for keys.
func (p Prompt) check() error {
	isKey := func(r rune) bool { return unicode.IsControl(r) && !unicode.IsSpace(r) }
	return cmp.Or(require(squeeze(string(p)) != "", "the prompt is empty"),
		require(!strings.ContainsFunc(string(p), isKey), "the prompt holds a control character, which a terminal takes for a key"))
}

func (w Wait) check() error  { return require(squeeze(string(w)) != "", "there is no text to wait for") }
func (t Type) check() error  { return require(t != "", "there is no text to type") }
func (p Pause) check() error { return require(p > 0, "a pause must be longer than 0") }
func (z Size) check() error {
	return require(min(z.Columns, z.Rows) >= 2 && z.Columns <= 500 && z.Rows <= 200, "a size is from 2x2 to 500x200, and not "+z.String())
}

func quoted[T ~string](text T) string { return strconv.Quote(terminal.Shorten(string(text), 60)) }

func (p Prompt) describe() string { return "prompt " + quoted(p) }
func (w Wait) describe() string   { return "wait " + quoted(w) }
func (t Type) describe() string   { return "type " + quoted(t) }
func (p Pause) describe() string  { return "pause " + time.Duration(p).String() }
func (z Size) describe() string   { return "resize " + z.String() }

func (z Size) String() string { return fmt.Sprintf("%dx%d", z.Columns, z.Rows) }

func (p Prompt) take(s *session) error {
	if err := s.input(func() { s.screen.Paste(string(p)) }); err != nil {
		return err
	}
	if s.tui.Ready != nil { // an agent takes Enter for a new line until it has dealt with the paste, which a busy one may be slow to
		since := time.Now()
		if err := s.await(func() bool { return s.screen.hasShown(string(p)) || time.Since(since) > 2*patience }); err != nil {
			return err
		}
	}
	s.answered, s.turnFailed = false, false
	return s.script.PromptKey.take(s)
}

func (w Wait) take(s *session) error {
	if err := s.until(func() bool { return s.screen.hasShown(string(w)) }); err != nil {
		return err
	}
	if s.tui.Ready != nil { // an agent may ignore the keys that come just after a dialog opens
		if err := Pause(lag).take(s); err != nil {
			return err
		}
	}
	return unlessExited(s.settle(s.script.Settle))
}

func (t Type) take(s *session) error { return s.input(func() { s.screen.SendText(string(t)) }) }

func (p Pause) take(s *session) error {
	end := time.Now().Add(time.Duration(p))
	return unlessExited(s.until(func() bool { return time.Now().After(end) }))
}

func (z Size) take(s *session) error {
	var err error
	return errors.Join(s.input(func() {
		s.screen.resize(z)
		s.cast.add(s.elapsed(), castResize, z.String())
		err = s.pty.Resize(z.Columns, z.Rows)
	}), err)
}
