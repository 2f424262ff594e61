package tempdir

import (
	"os"
	"path/filepath"
	"testing"
)

func TestADirectoryComesBackEmptyAndOnlyInItsLaneAtTheSamePath(t *testing.T) {
	var root Root
	t.Cleanup(func() { _ = root.Close() })
	for name, c := range map[string]struct {
		take     func(string) (*Loan, error)
		samePath bool
	}{"lane": {root.Borrow, true}, "": {root.Borrow, false}, "work": {root.Blank, false}} {
		var last string
		for _, left := range []string{"", "file", "", ""} {
			loan, err := c.take(name)
			entries, unread := os.ReadDir(loan.Dir)
			if err != nil || unread != nil || len(entries) > 0 || last != "" && (loan.Dir == last) != c.samePath {
				t.Fatalf("%q: %s after %s has %v: %v, %v", name, loan.Dir, last, entries, err, unread)
			}
			if last = loan.Dir; left != "" {
				_ = os.WriteFile(filepath.Join(loan.Dir, left), nil, 0o600)
			}
			loan.Return()
		}
	}
}
