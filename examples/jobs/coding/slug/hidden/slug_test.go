package slug

import "testing"

func TestReport(t *testing.T) {
	for title, want := range map[string]string{"Hello,  World!": "hello-world", " Go 2 ": "go-2", "?": ""} {
		if got := Of(title); got != want {
			t.Errorf("%q becomes %q, want %q", title, got, want)
		}
	}
}
