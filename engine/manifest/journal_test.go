package manifest

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"
)

func sound(tb testing.TB) []byte {
	tb.Helper()
	j, err := OpenJournal(tb.TempDir())
	if err != nil {
		tb.Fatal(err)
	}
	result := &Result{ID: "a", Job: "job", Provider: "echo", Outcome: Outcome{Status: Passed}}
	err = errors.Join(j.Begin(Plan{Ordinals: 1, Arms: []Arm{{Job: "job", Provider: "echo", Trials: 1}}}, nil),
		j.Start(0, "a", time.Now()), j.Record(0, Digests{Answer: "digest"}, result), j.Pause(Pause{}), j.End(time.Now()), j.Close())
	content, unread := os.ReadFile(filepath.Join(j.Dir, JournalFile))
	if err := errors.Join(err, unread); err != nil {
		tb.Fatal(err)
	}
	return content
}

func historyOf(tb testing.TB, dir string, content []byte) (*History, error) {
	tb.Helper()
	if err := os.WriteFile(filepath.Join(dir, JournalFile), content, 0o600); err != nil {
		tb.Fatal(err)
	}
	j, err := OpenJournal(dir)
	if err != nil {
		tb.Fatal(err)
	}
	defer j.Close() //nolint:errcheck // nothing was written
	return j.History()
}

func TestAJournalCutAnywhereOpensAndOneChangedAnywhereDoesNot(t *testing.T) {
	whole, dir := sound(t), t.TempDir()
	recordedAt := bytes.Index(whole, []byte(`{"type":"pause"`))
	for i := range len(whole) - 1 {
		history, err := historyOf(t, dir, whole[:i])
		if _, found := history.ByDigest("digest"); err != nil || found != (i >= recordedAt) {
			t.Fatalf("cut at %d: found is %t, %v", i, found, err)
		}
		changed := bytes.Clone(whole)
		changed[i] ^= 1
		_, err = historyOf(t, dir, changed)
		if damage, ok := errors.AsType[*DamageError](err); !ok || damage.Line != bytes.Count(whole[:i], []byte("\n"))+1 {
			t.Fatalf("changed at %d: %v", i, err)
		}
	}
}

// FuzzJournal seals each line anew, so that what is in the lines is reached.
func FuzzJournal(f *testing.F) {
	f.Add(regexp.MustCompile(`,"crc":"\w+"}`).ReplaceAll(sound(f), nil))
	f.Fuzz(func(t *testing.T, bodies []byte) {
		var content []byte
		for body := range bytes.SplitSeq(bytes.TrimSpace(bodies), []byte("\n")) {
			content = append(seal(append(content, body...), body), '\n')
		}
		dir := t.TempDir()
		_, _ = historyOf(t, dir, content)
		if overview, err := Build(dir); err == nil {
			if s := overview.Summary; s.Total < s.Passed+s.Failed+s.Errored+s.Skipped {
				t.Errorf("the counts are %+v", s.Counts)
			}
		}
	})
}
