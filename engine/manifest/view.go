package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// View is a run as its journal stood when it was opened: ended, under way or cut short.
// It holds one result in memory at a time.
type View struct {
	*Overview
	Dir      string
	Progress *Progress
	// Live says that a process is writing the run.
	Live bool
	// OnWorkers says that it has been handed to workers, and that its end has not been recorded.
	OnWorkers bool
	// Fleet has the flags that reach the workers of its last invocation, if that had any.
	Fleet map[string]string

	journal *os.File
	spans   []Span
	plan    Plan
}

// Open reads the run in dir, and does not get in the way of one that is being written.
func Open(dir string) (*View, error) {
	if name := filepath.Base(dir); name == ManifestFile || name == JournalFile {
		dir = filepath.Dir(dir)
	}
	live := isLocked(dir) // first, so that a run that ends meanwhile is not taken for one cut short
	journal, err := os.Open(filepath.Join(dir, JournalFile))
	if err != nil {
		return nil, fmt.Errorf("%s is not a run: %w", dir, err)
	}
	f := &fold{}
	if _, err := scan(journal, f.locate); err != nil {
		return nil, errors.Join(err, journal.Close())
	}
	if err := f.sum(journal); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", journal.Name(), err), journal.Close())
	}
	plan, open := *f.plan, f.endedAt == nil
	plan.Arms = f.planned
	return &View{f.overview(), dir, &f.progress, live && open, f.handover.ID != "" && open, f.handover.Flags, journal, f.spans, plan}, nil
}

func isLocked(dir string) bool {
	lock := flock.New(filepath.Join(dir, lockFile), flock.SetFlag(os.O_RDONLY))
	free, err := lock.TryRLock()
	_ = lock.Close()
	return err == nil && !free
}

// Close lets go of the journal.
func (v *View) Close() { _ = v.journal.Close() }

// EachJSON visits the results in order, as they are stored. The text is valid until visit returns.
func (v *View) EachJSON(visit func(result []byte) error) (err error) {
	var text []byte
	for _, span := range v.spans {
		if span.Length == 0 {
			continue
		}
		if text, err = span.read(v.journal, text); err == nil {
			err = visit(text)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Each visits the results in order.
func (v *View) Each(visit func(*Result) error) error {
	return v.EachJSON(func(text []byte) error {
		var result Result
		if err := json.Unmarshal(text, &result); err != nil {
			return err
		}
		return visit(&result)
	})
}

// Patch returns up to limit bytes of a result's patch.
func (v *View) Patch(result *Result, limit int64) (string, error) {
	if result.Patch == "" {
		return "", nil
	}
	content, err := StoreOf(v.Dir).Open(result.Patch)
	if err != nil {
		return "", fmt.Errorf("the patch of %s: %w", result.ID, err)
	}
	defer content.Close()
	patch, err := io.ReadAll(io.LimitReader(content, limit))
	return string(patch), err
}

// Transcript yields the steps of a result's last attempt, and stops at an error.
func (v *View) Transcript(result *Result) iter.Seq2[Step, error] {
	return Transcript(StoreOf(v.Dir), result)
}

// Transcript is [View.Transcript] for any store.
func Transcript(store Store, result *Result) iter.Seq2[Step, error] {
	return func(yield func(Step, error) bool) {
		if len(result.Attempts) == 0 || result.Attempts[len(result.Attempts)-1].Transcript == "" {
			return
		}
		content, err := store.Open(result.Attempts[len(result.Attempts)-1].Transcript)
		if err == nil {
			defer content.Close()
		}
		for lines := json.NewDecoder(content); err == nil && lines.More(); {
			var step Step
			if err = lines.Decode(&step); err == nil && !yield(step, nil) {
				return
			}
		}
		if err != nil {
			yield(Step{}, fmt.Errorf("the transcript of %s: %w", result.ID, err))
		}
	}
}
