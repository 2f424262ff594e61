package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"
)

// The files of a run directory.
const (
	JournalFile  = "journal.jsonl"
	ManifestFile = "manifest.json"
)

const syncDelay = 500 * time.Millisecond

// ErrExists is the error for a directory that already holds a run.
var ErrExists = errors.New("already holds a run")

// entry is a line of the journal. Type says which of its other fields are set.
type entry struct {
	Type    string     `json:"type"`
	Ordinal *int       `json:"ordinal,omitempty"`
	ID      string     `json:"id,omitempty"`
	At      *time.Time `json:"at,omitempty"`
	Plan    *Plan      `json:"plan,omitempty"`
	Result  *Result    `json:"result,omitempty"`
}

const (
	planEntry   = "plan"
	startEntry  = "start"
	resultEntry = "result"
	endEntry    = "end"
)

// Journal appends to a run's record. It is safe for concurrent use. An entry
// is with the operating system when its method returns, and on disk within a second.
type Journal struct {
	mu      sync.Mutex
	file    *os.File
	syncDue bool
	failure error // nothing is written after a torn line
}

// CreateJournal starts a run in dir, which only the user can read.
func CreateJournal(dir string, plan Plan) (*Journal, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	if _, err := os.Lstat(filepath.Join(dir, ManifestFile)); err == nil {
		return nil, fmt.Errorf("%s %w", dir, ErrExists)
	}
	file, err := os.OpenFile(filepath.Join(dir, JournalFile), os.O_WRONLY|os.O_CREATE|os.O_EXCL|os.O_APPEND, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil, fmt.Errorf("%s %w", dir, ErrExists)
	} else if err != nil {
		return nil, err
	}
	plan.Format = Format
	j := &Journal{file: file}
	if err := j.append(entry{Type: planEntry, Plan: &plan}); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return j, nil
}

// Start records that an attempt is about to begin.
func (j *Journal) Start(ordinal int, id string) error {
	return j.append(entry{Type: startEntry, Ordinal: &ordinal, ID: id, At: new(time.Now().UTC())})
}

// Record records how a trial ended.
func (j *Journal) Record(ordinal int, result *Result) error {
	return j.append(entry{Type: resultEntry, Ordinal: &ordinal, Result: result})
}

// Close records the end of the run.
func (j *Journal) Close() error {
	err := j.append(entry{Type: endEntry, At: new(time.Now().UTC())})
	return errors.Join(err, j.file.Sync(), j.file.Close())
}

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

	j.mu.Lock()
	defer j.mu.Unlock()
	if j.failure == nil {
		_, j.failure = j.file.Write(line.Bytes())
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
