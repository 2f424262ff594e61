package manifest

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/agentbatch/agentbatch/providers"
)

// History is what a run's earlier invocations have left, by content.
type History struct {
	// Plan is the latest, or nil if the run never began.
	Plan *Plan
	// Ended says that its invocation came to its end.
	Ended bool
	// Pauses are the latest, by account.
	Pauses map[string]Pause
	// Handover has an ID if workers may still be at that invocation. Since counts the entries after it.
	Handover Handover
	Since    int

	file     *os.File
	byDigest map[key]Stored
	byID     map[key]Stored
}

// key stands for a text, in less room.
type key [12]byte

func keyOf(text string) key {
	sum := sha256.Sum256([]byte(text))
	return key(sum[:len(key{})])
}

// Stored is a result in the journal.
type Stored struct {
	Span
	grade key
	// Measured says that it passed or failed, and Answered that it has an answer to grade.
	Measured, Answered bool
	// Stranded says that only a new attempt can give it a verdict under its checks.
	Stranded bool
	// Digest is that of the trial that it answered.
	Digest string
}

// GradedAs reports whether the result has the given grade digest.
func (s Stored) GradedAs(digest string) bool { return s.grade == keyOf(digest) }

// History reads the journal. It must be called before [Journal.Begin] on one that is to be continued.
func (j *Journal) History() (*History, error) {
	h := &History{file: j.file, Pauses: map[string]Pause{}, byDigest: map[key]Stored{}, byID: map[key]Stored{}}
	var err error
	j.size, err = scan(j.file, h.add)
	if _, missing := os.Lstat(filepath.Join(j.Dir, ManifestFile)); err == nil && j.size == 0 && missing == nil {
		err = fmt.Errorf("%s has a manifest and no journal, so it cannot be resumed", j.Dir)
	}
	return h, err
}

func (h *History) add(l line) error {
	switch h.Since++; {
	case l.is(startEntry), l.is(keepEntry):
		return nil
	case l.is(resultEntry):
		span, head := l.result()
		fields := gjson.GetManyBytes(l.text[len(head):], "id", "status", "reason.kind", "text", "masked", "reason.message")
		status := Status(fields[1].Str)
		answered := fields[3].Type == gjson.String && (status == Passed || isAboutTheAnswer(providers.ErrorKind(fields[2].Str)))
		answered = answered && (status != Errored || !fields[4].Bool()) // what is stored of it can never be graded
		stranded := status == Errored && strings.Contains(fields[5].Str, NotRestored)
		stored := Stored{span, keyOf(gjson.GetBytes(head, "grade_digest").Str), status == Passed || status == Failed, answered, stranded, gjson.GetBytes(head, "digest").Str}
		h.byDigest[keyOf(stored.Digest)], h.byID[keyOf(fields[0].Str)] = stored, stored
		return nil
	}
	e, err := l.decode()
	h.Plan, h.Ended = cmp.Or(e.Plan, h.Plan), e.Type == endEntry
	switch {
	case e.Pause != nil:
		h.Pauses[e.Pause.Account] = *e.Pause
	case e.Handover != nil:
		h.Handover, h.Since = *e.Handover, 0
	default:
		h.Handover = Handover{}
	}
	return err
}

// ByDigest returns the latest result of a trial with this very content.
func (h *History) ByDigest(digest string) (Stored, bool) {
	if len(h.byDigest) == 0 {
		return Stored{}, false
	}
	stored, found := h.byDigest[keyOf(digest)]
	return stored, found
}

// ByID returns the latest result of a trial, whatever its content was.
func (h *History) ByID(id string) (Stored, bool) {
	stored, found := h.byID[keyOf(id)]
	return stored, found
}

// Read loads a stored result.
func (h *History) Read(stored Stored) (*Result, error) {
	text, err := stored.read(h.file, nil)
	if err != nil {
		return nil, err
	}
	var result Result
	return &result, json.Unmarshal(text, &result)
}

// FirstPlan returns the plan that the run in dir began with.
func FirstPlan(dir string) (*Plan, error) {
	journal, err := os.Open(filepath.Join(dir, JournalFile))
	if err != nil {
		return nil, err
	}
	defer journal.Close()
	var first entry
	if err := json.NewDecoder(journal).Decode(&first); err != nil || first.Plan == nil {
		return nil, fmt.Errorf("%s:1: this line is damaged", journal.Name())
	}
	return first.Plan, nil
}
