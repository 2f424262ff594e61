package manifest

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

// The files of a run directory.
const (
	JournalFile  = "journal.jsonl"
	ManifestFile = "manifest.json"
	// KeptDir holds the directories that outlive their trials.
	KeptDir = "workspaces"
)

const syncDelay = 500 * time.Millisecond

const lockFile = "lock"

// The errors for a directory that cannot take a run.
var (
	ErrExists = errors.New("already holds a run")
	ErrInUse  = errors.New("is being written by another process")
)

// entry is a line of the journal, before its checksum. Type says which of its other fields are set.
type entry struct {
	Type     string     `json:"type"`
	Ordinal  *int       `json:"ordinal,omitempty"`
	ID       string     `json:"id,omitempty"`
	At       *time.Time `json:"at,omitempty"`
	Plan     *Plan      `json:"plan,omitempty"`
	Pause    *Pause     `json:"pause,omitempty"`
	Kept     []Kept     `json:"kept,omitempty"`
	Handover *Handover  `json:"handover,omitempty"`
	Digests
	Result *Result `json:"result,omitempty"`
}

const (
	planEntry     = "plan"
	keepEntry     = "keep"
	startEntry    = "start"
	resultEntry   = "result"
	pauseEntry    = "pause"
	endEntry      = "end"
	handoverEntry = "handover"
)

// Digests say what a result was made from. See suite.Trial.
type Digests struct {
	Answer string `json:"digest,omitempty"`
	Grade  string `json:"grade_digest,omitempty"`
}

// Pause is an account that has met a limit.
type Pause struct {
	Account string    `json:"account"`
	Since   time.Time `json:"since"`
	Until   time.Time `json:"until"`
	Reason  Reason    `json:"reason"`
}

// Handover says that workers carry out the rest of an invocation. One with no ID takes that back.
type Handover struct {
	// ID names the work to whoever schedules it.
	ID string `json:"id"`
	// Flags say where that is, and the store that the workers share. Trials is what they were given in it.
	Flags  map[string]string `json:"flags"`
	Trials Digest            `json:"trials"`
}

// Kept gives an earlier invocation's result a place in the latest plan.
type Kept struct {
	Ordinal int `json:"ordinal"`
	Span
}

// Journal appends to a run's record. It is safe for concurrent use. An entry
// is with the operating system when its method returns, and on disk within a second.
type Journal struct {
	Dir string

	lock *flock.Flock
	mu   sync.Mutex
	// size is where the next entry goes.
	size    int64
	file    *os.File
	syncDue bool
	failure error // nothing is written after a torn line
}

// OpenJournal makes dir, which only the user can read, and locks it until the journal is closed.
func OpenJournal(dir string) (*Journal, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	if entries, _ := os.ReadDir(dir); len(entries) == 0 { // one that holds other things is the user's to share
		_ = os.Chmod(dir, 0o700)
	}
	lock := flock.New(filepath.Join(dir, lockFile))
	// A reader holds the lock for a moment, to see whether the run is live.
	patience, cancel := context.WithTimeoutCause(context.Background(), 250*time.Millisecond, ErrInUse)
	defer cancel()
	if locked, err := lock.TryLockContext(patience, 5*time.Millisecond); !locked {
		return nil, fmt.Errorf("%s %w", dir, cmp.Or(context.Cause(patience), err))
	}
	_ = os.Remove(filepath.Join(dir, stopFile)) // it was meant for an earlier invocation
	file, err := os.OpenFile(filepath.Join(dir, JournalFile), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return &Journal{Dir: dir, file: file, lock: lock}, nil
}

// HoldsRun reports whether a run has been begun in dir.
func HoldsRun(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, ManifestFile))
	journal, _ := os.Stat(filepath.Join(dir, JournalFile))
	return err == nil || journal != nil && journal.Size() > 0
}

// Mend cuts off a torn last line.
func (j *Journal) Mend() error { return j.file.Truncate(j.size) }

// Begin starts an invocation, with the earlier results that stand in it.
func (j *Journal) Begin(plan Plan, kept []Kept) error {
	if err := j.Mend(); err != nil {
		return err
	}
	_ = os.Remove(filepath.Join(j.Dir, ManifestFile)) // it would speak for a run that has moved on
	plan.Format = Format
	err := j.append(entry{Type: planEntry, Plan: &plan})
	const keptPerLine = 10_000
	for some := range slices.Chunk(kept, keptPerLine) {
		err = j.append(entry{Type: keepEntry, Kept: some})
	}
	if dir, unopened := os.Open(j.Dir); unopened == nil { // a new file is durable only once its directory is
		_, _ = dir.Sync(), dir.Close()
	}
	return err
}

// HandOver is on disk when it returns, since workers would otherwise spend with no record of it.
func (j *Journal) HandOver(handover Handover) error {
	return errors.Join(j.append(entry{Type: handoverEntry, Handover: &handover}), j.file.Sync())
}

// Start records that an attempt begins.
func (j *Journal) Start(ordinal int, id string, at time.Time) error {
	return j.append(entry{Type: startEntry, Ordinal: &ordinal, ID: id, At: new(at.UTC())})
}

// Record records how a trial stands. A later result for the same ordinal replaces it.
func (j *Journal) Record(ordinal int, digests Digests, result *Result) error {
	return j.append(entry{Type: resultEntry, Ordinal: &ordinal, Digests: digests, Result: result})
}

// Pause records that an account is paused.
func (j *Journal) Pause(pause Pause) error { return j.append(entry{Type: pauseEntry, Pause: &pause}) }

// End records the end of an invocation.
func (j *Journal) End(at time.Time) error {
	return errors.Join(j.append(entry{Type: endEntry, At: new(at.UTC())}), j.file.Sync())
}

// Close lets go of the run.
func (j *Journal) Close() error { return errors.Join(j.file.Close(), j.lock.Close()) }

var lineBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func (j *Journal) append(e entry) error {
	line := lineBuffers.Get().(*bytes.Buffer)
	defer lineBuffers.Put(line)
	line.Reset()
	encoder := json.NewEncoder(line)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(e); err != nil {
		return fmt.Errorf("encode a journal entry: %w", err)
	}
	line.Truncate(line.Len() - len("}\n"))
	return j.write(line)
}

// write seals an entry that lacks its closing brace.
func (j *Journal) write(line *bytes.Buffer) error {
	line.Write(append(seal(line.AvailableBuffer(), line.Bytes()), '\n'))

	j.mu.Lock()
	defer j.mu.Unlock()
	if j.failure == nil {
		_, j.failure = j.file.WriteAt(line.Bytes(), j.size)
		j.size += int64(line.Len())
	}
	if !j.syncDue {
		j.syncDue = true
		time.AfterFunc(syncDelay, j.sync)
	}
	return j.failure
}

func (j *Journal) sync() {
	j.mu.Lock()
	j.syncDue = false
	j.mu.Unlock()
	if err := j.file.Sync(); err != nil && !errors.Is(err, os.ErrClosed) {
		j.mu.Lock()
		j.failure = errors.Join(j.failure, err)
		j.mu.Unlock()
	}
}
