package manifest

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// Manifest is manifest.json, for a reader that can hold it all in memory.
type Manifest struct {
	Overview
	Results []Result `json:"results"`
}

// Overview is a manifest without its results.
type Overview struct {
	Format  int     `json:"format"`
	Run     Run     `json:"run"`
	Summary Summary `json:"summary"`
	// Examples are the first few trials that did not pass, each for a different reason.
	Examples []Example `json:"-"`
}

// Example is a trial that did not pass.
type Example struct {
	ID       string `json:"id"`
	Job      string `json:"job"`
	Provider string `json:"provider"`
	Outcome
}

// Read loads the manifest of the run in dir.
func Read(dir string) (*Manifest, error) {
	content, err := os.ReadFile(filepath.Join(dir, ManifestFile))
	if err != nil {
		return nil, err
	}
	var m Manifest
	if err := json.Unmarshal(content, &m); err != nil {
		return nil, fmt.Errorf("%s: %w", filepath.Join(dir, ManifestFile), err)
	}
	return &m, nil
}

// Build folds the journal in dir into its manifest, which it replaces
// atomically. It holds one result in memory at a time.
func Build(dir string) (*Overview, error) {
	journal, err := os.Open(filepath.Join(dir, JournalFile))
	if err != nil {
		return nil, err
	}
	defer journal.Close()
	f := &fold{}
	if _, err := scan(journal, f.locate); err != nil {
		return nil, err
	}
	if err := f.sum(journal); err != nil {
		return nil, fmt.Errorf("%s: %w", journal.Name(), err)
	}
	overview := f.overview()
	return overview, replace(filepath.Join(dir, ManifestFile), func(w *bufio.Writer) error {
		return write(w, overview, journal, f.spans)
	})
}

// write puts each result on a line of its own, as it stands in the journal.
func write(w *bufio.Writer, overview *Overview, journal io.ReaderAt, spans []Span) error {
	head, err := json.MarshalIndent(overview, "", "  ")
	if err != nil {
		return err
	}
	_, _ = w.Write(bytes.TrimSuffix(head, []byte("\n}"))) // a bufio.Writer keeps its first error for Flush
	separator := ",\n  \"results\": [\n    "
	var result []byte
	for _, s := range spans {
		if s.Length == 0 {
			continue
		}
		if result, err = s.read(journal, result); err != nil {
			return err
		}
		_, _ = w.WriteString(separator)
		_, _ = w.Write(result)
		separator = ",\n    "
	}
	_, err = w.WriteString("\n  ]\n}\n")
	return err
}

func replace(path string, fill func(*bufio.Writer) error) error {
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+"-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	w := bufio.NewWriterSize(file, bufferSize)
	if err := errors.Join(fill(w), w.Flush(), file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
