package capture

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/charmbracelet/x/vt"

	"github.com/agentbatch/agentbatch/internal/spell"
)

// Key presses a key: a character, or a name such as "enter", "up" or "f1".
// It may have "alt+" before it; a letter may have "ctrl+", and "tab" may have "shift+".
type Key string

const (
	enter Key = "enter"
	// withCtrl are the characters that have a control code.
	withCtrl = `abcdefghijklmnopqrstuvwxyz[\]^_`
)

var namedKeys = map[string]rune{
	"enter": vt.KeyEnter, "tab": vt.KeyTab, "escape": vt.KeyEscape, "esc": vt.KeyEscape, "space": vt.KeySpace,
	"backspace": vt.KeyBackspace, "delete": vt.KeyDelete, "insert": vt.KeyInsert,
	"up": vt.KeyUp, "down": vt.KeyDown, "left": vt.KeyLeft, "right": vt.KeyRight,
	"home": vt.KeyHome, "end": vt.KeyEnd, "pageup": vt.KeyPgUp, "pagedown": vt.KeyPgDown,
	"f1": vt.KeyF1, "f2": vt.KeyF2, "f3": vt.KeyF3, "f4": vt.KeyF4, "f5": vt.KeyF5, "f6": vt.KeyF6,
	"f7": vt.KeyF7, "f8": vt.KeyF8, "f9": vt.KeyF9, "f10": vt.KeyF10, "f11": vt.KeyF11, "f12": vt.KeyF12,
}

func (k Key) event() (press vt.KeyPressEvent, err error) {
	name, alt := strings.CutPrefix(strings.ToLower(string(k)), "alt+")
	if alt {
		press.Mod = vt.ModAlt
	}
	letter, ctrl := strings.CutPrefix(name, "ctrl+")
	switch code, named := namedKeys[name]; {
	case named:
		press.Code = code
	case name == "shift+tab":
		press.Code, press.Mod = vt.KeyTab, press.Mod|vt.ModShift
	case ctrl && len(letter) == 1 && strings.Contains(withCtrl, letter):
		press.Code, press.Mod = rune(letter[0]), press.Mod|vt.ModCtrl
	case utf8.RuneCountInString(name) == 1:
		press.Code, _ = utf8.DecodeLastRuneInString(string(k)) // in its own case
	case strings.Contains(name, "+"):
		err = fmt.Errorf("cannot press %q; the combinations are ctrl+LETTER, alt+KEY and shift+tab", string(k))
	default:
		err = errors.New(spell.Unknown("key", string(k), slices.Sorted(maps.Keys(namedKeys))))
	}
	return press, err
}

func (k Key) check() error {
	_, err := k.event()
	return err
}

func (k Key) describe() string { return "key " + string(k) }

func (k Key) take(s *session) error {
	press, _ := k.event() // it has been checked
	return s.input(func() { s.screen.SendKey(press) })
}
