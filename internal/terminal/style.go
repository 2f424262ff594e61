package terminal

// Style colours text, or leaves it plain. The zero value is plain.
type Style struct {
	Coloured bool
	// Width is in columns, or 0 for no limit.
	Width int
}

// Colour is a terminal's code for one.
type Colour string

// The colours in use. All are as long, so that a table stays aligned.
const (
	Plain  Colour = "39"
	Red    Colour = "31"
	Green  Colour = "32"
	Yellow Colour = "33"
	Grey   Colour = "90"
)

// Paint returns text in a colour.
func (s Style) Paint(colour Colour, text string) string {
	if !s.Coloured {
		return text
	}
	return "\x1b[" + string(colour) + "m" + text + "\x1b[0m"
}
