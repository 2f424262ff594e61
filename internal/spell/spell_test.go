package spell

import "testing"

func TestUnknown(t *testing.T) {
	names := []string{"id", "cwd", "prompt", "timeout"}
	for word, want := range map[string]string{
		"promt":   `unknown key "promt"; did you mean "prompt"?`,
		"TIMEOUT": `unknown key "TIMEOUT"; did you mean "timeout"?`,
		"cdw":     `unknown key "cdw"; did you mean "cwd"?`,
		"colour":  `unknown key "colour"; expected one of: id, cwd, prompt, timeout`,
	} {
		if got := Unknown("key", word, names); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}
