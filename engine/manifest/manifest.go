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
	"slices"
	"time"

	"github.com/tidwall/gjson"
)

const (
	bufferSize = 256 << 10
	// examplesKept is how many trials of each status other than passed an overview names.
	examplesKept = 5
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
	// Examples are the first few trials that failed or had an error, each for a different reason.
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
	if err := f.read(journal); err != nil {
		return nil, fmt.Errorf("%s: %w", journal.Name(), err)
	}
	overview := f.overview()
	return overview, replace(filepath.Join(dir, ManifestFile), func(w *bufio.Writer) error {
		return write(w, overview, journal, f.spans)
	})
}

// span is where a result stands in the journal.
type span struct {
	offset int64
	length int
}

type armKey struct{ job, provider string }

type fold struct {
	plan     *Plan
	endedAt  *time.Time
	spans    []span // by ordinal
	summary  Summary
	groups   map[armKey]*Group // with no job for a provider's own
	graded   map[armKey]bool
	examples map[Status][]Example
}

func (f *fold) read(journal io.Reader) error {
	lines := bufio.NewScanner(journal)
	lines.Buffer(make([]byte, bufferSize), 1<<31-1)
	var offset int64
	for number := 1; lines.Scan(); number++ {
		if err := f.add(lines.Bytes(), offset); err != nil {
			return fmt.Errorf("line %d: %w", number, err)
		}
		offset += int64(len(lines.Bytes())) + 1
	}
	if err := lines.Err(); err != nil {
		return err
	}
	if missing := slices.Index(f.spans, span{}); missing >= 0 || f.plan == nil {
		return fmt.Errorf("no result for trial %d", missing+1)
	}
	return nil
}

func (f *fold) add(line []byte, offset int64) error {
	switch kind := gjson.GetBytes(line, "type").Str; kind {
	case startEntry:
		return nil
	case resultEntry:
		return f.addResult(line, offset)
	}
	var e entry
	if err := json.Unmarshal(line, &e); err != nil {
		return err
	}
	if e.Plan != nil {
		f.begin(e.Plan)
	}
	f.endedAt = e.At
	return nil
}

func (f *fold) begin(plan *Plan) {
	*f = fold{plan: plan, groups: map[armKey]*Group{}, graded: map[armKey]bool{}, examples: map[Status][]Example{}}
	var jobs []*Group
	trials := 0
	for _, arm := range plan.Arms {
		if key := (armKey{provider: arm.Provider}); f.groups[key] == nil {
			f.groups[key] = &Group{Provider: arm.Provider}
			f.summary.Groups = append(f.summary.Groups, f.groups[key])
		}
		key := armKey{arm.Job, arm.Provider}
		f.groups[key], f.graded[key] = &Group{Job: arm.Job, Provider: arm.Provider, Policy: arm.Policy, Gate: &arm.Gate}, arm.Graded
		jobs = append(jobs, f.groups[key])
		trials += arm.Trials
	}
	f.summary.Groups = append(f.summary.Groups, jobs...)
	f.spans = make([]span, trials)
}

func (f *fold) addResult(line []byte, offset int64) error {
	var e struct {
		Ordinal int     `json:"ordinal"`
		Result  Example `json:"result"`
	}
	if err := json.Unmarshal(line, &e); err != nil {
		return err
	}
	result := e.Result
	key := armKey{result.Job, result.Provider}
	if e.Ordinal < 0 || e.Ordinal >= len(f.spans) || f.groups[key] == nil || f.spans[e.Ordinal] != (span{}) {
		return fmt.Errorf("trial %s does not fit the plan", result.ID)
	}
	// The result is the entry's last member.
	start := bytes.Index(line, []byte(`"result":{`)) + len(`"result":`)
	f.spans[e.Ordinal] = span{offset + int64(start), len(line) - start - len("}")}

	f.summary.Add(result.Status)
	f.groups[key].add(result.Outcome, f.graded[key])
	f.groups[armKey{provider: result.Provider}].add(result.Outcome, f.graded[key])
	if kept := f.examples[result.Status]; result.Reason != nil && len(kept) < examplesKept &&
		!slices.ContainsFunc(kept, func(other Example) bool { return *other.Reason == *result.Reason }) {
		f.examples[result.Status] = append(kept, result)
	}
	return nil
}

func (f *fold) overview() *Overview {
	overview := &Overview{Format: Format, Run: f.plan.Run, Summary: f.summary, Examples: slices.Concat(f.examples[Errored], f.examples[Failed])}
	overview.Run.EndedAt, overview.Run.Complete = f.endedAt, true
	for _, group := range f.summary.Groups {
		group.close()
		overview.Run.Complete = overview.Run.Complete && group.Complete()
	}
	return overview
}

// write puts each result on a line of its own, as it stands in the journal.
func write(w *bufio.Writer, overview *Overview, journal io.ReaderAt, spans []span) error {
	head, err := json.MarshalIndent(overview, "", "  ")
	if err != nil {
		return err
	}
	_, _ = w.Write(bytes.TrimSuffix(head, []byte("\n}"))) // a bufio.Writer keeps its first error for Flush
	separator := ",\n  \"results\": [\n    "
	var result []byte
	for _, s := range spans {
		result = slices.Grow(result[:0], s.length)[:s.length]
		if _, err := journal.ReadAt(result, s.offset); err != nil {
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
