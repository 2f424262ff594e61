package manifest

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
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

// Read loads the manifest of a run.
func Read(run string) (*Manifest, error) {
	var results []Result
	overview, err := Each(run, func(result *Result) { results = append(results, *result) })
	if err != nil {
		return nil, err
	}
	return &Manifest{*overview, results}, nil
}

// Each reads the manifest of a run, one result at a time. run is its directory, or the file itself.
func Each(run string, visit func(*Result)) (*Overview, error) {
	if info, err := os.Stat(run); err == nil && info.IsDir() {
		if _, err := os.Stat(filepath.Join(run, ManifestFile)); err != nil && HoldsRun(run) {
			return nil, fmt.Errorf("%s has no manifest yet: it is still running, or needs --resume", run)
		}
		run = filepath.Join(run, ManifestFile)
	}
	file, err := os.Open(run)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	overview, err := decodeManifest(json.NewDecoder(bufio.NewReaderSize(file, bufferSize)), visit)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s: %w", run, err)
	case overview.Format == 0:
		return nil, fmt.Errorf("%s is not the manifest of a run", run)
	case overview.Format > Format:
		return nil, fmt.Errorf("%s: %w", run, errTooNew)
	}
	return overview, nil
}

func decodeManifest(decoder *json.Decoder, visit func(*Result)) (*Overview, error) {
	var overview Overview
	_, err := decoder.Token()
	for err == nil && decoder.More() {
		var key json.Token
		switch key, err = decoder.Token(); key {
		case "format":
			err = decoder.Decode(&overview.Format)
		case "run":
			err = decoder.Decode(&overview.Run)
		case "summary":
			err = decoder.Decode(&overview.Summary)
		case "results":
			for _, err = decoder.Token(); err == nil && decoder.More(); {
				var result Result
				if err = decoder.Decode(&result); err == nil {
					visit(&result)
				}
			}
			if err == nil {
				_, err = decoder.Token()
			}
		default:
			err = cmp.Or(err, decoder.Decode(new(json.RawMessage)))
		}
	}
	return &overview, err
}

// Build folds the journal in dir into its manifest, which it replaces
// atomically. It holds one result in memory at a time.
func Build(dir string) (*Overview, error) {
	view, err := Open(dir)
	if err != nil {
		return nil, err
	}
	defer view.Close()
	return view.Overview, replace(filepath.Join(dir, ManifestFile), view.write)
}

// write puts each result on a line of its own, as it stands in the journal.
func (v *View) write(w *bufio.Writer) error {
	head, err := json.MarshalIndent(v.Overview, "", "  ")
	if err != nil {
		return err
	}
	_, _ = w.Write(bytes.TrimSuffix(head, []byte("\n}"))) // a bufio.Writer keeps its first error for Flush
	_, _ = w.WriteString(",\n  \"results\": [")
	separator := "\n    "
	err = v.EachJSON(func(result []byte) error {
		_, _ = w.WriteString(separator)
		separator = ",\n    "
		_, err := w.Write(result)
		return err
	})
	_, _ = w.WriteString("\n  ]\n}\n")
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
