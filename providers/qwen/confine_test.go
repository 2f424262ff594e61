package qwen

import "testing"

func TestAGlobStaysInItsDirectory(t *testing.T) {
	for pattern, want := range map[string]bool{
		"**/*.{go,md}": true, "/work/src/*": true, ".github/*": true, "a..b": true,
		"/etc/*": false, "../*": false, "a/../../*": false, "{..,a}/*": false, "{/etc,a}/*": false, "[.][.]/*": false, ".{.,}/*": false,
	} {
		if staysIn("/work", "", pattern) != want {
			t.Errorf("%s: want %t", pattern, want)
		}
	}
}
