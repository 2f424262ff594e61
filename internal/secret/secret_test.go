package secret

import (
	"slices"
	"testing"
)

func TestMasker(t *testing.T) {
	m := NewMasker(append(InEnvironment([]string{"X_API_KEY=sk/abcdefg", "DB_PASSWORD=postgres"}), "short", `pass"word`, "sk/abcdefg-longer", "12345678"))
	if got, want := m.Text(`short postgres sk/abcdefg-longer pass"word pass\"word`), "short postgres *** *** ***"; got != want {
		t.Errorf("text is %s, want %s", got, want)
	}
	if got := NewMasker([]string{"first line\nsecond line"}).Text("error: second line"); got != "error: ***" {
		t.Errorf("one line of a secret is %s", got)
	}
	for given, want := range map[string]string{
		`{"n":1.10,"a":["x sk\/abcdefg"]}`: `{"n":1.10,"a":["x ***"]}`,
		`{"sk/abcdefg":12345678}`:          `{"***":"***"}`,
	} {
		if got := m.JSON(given); got != want {
			t.Errorf("JSON is %s, want %s", got, want)
		}
	}
}

func TestASecretInPiecesIsMaskedWhereverItIsCut(t *testing.T) {
	const text = "a secret-one secret-one-more sec"
	m := NewMasker([]string{"secret-one", "secret-one-more", "e-more secure"})
	for size := 1; size < len(text); size++ {
		var got, masked, held string
		for piece := range slices.Chunk([]byte(text), size) {
			masked, held = m.Piece(held + string(piece))
			got += masked
		}
		if got += m.Text(held); got != "a *** *** sec" {
			t.Errorf("in pieces of %d, it is %q", size, got)
		}
	}
}
