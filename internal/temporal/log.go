package temporal

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"slices"

	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/internal/fleet"
)

const (
	// maxPayload leaves a schedule room to grow within Temporal's 2 MB.
	maxPayload = 1 << 20
	// maxPart is the most entries in the answer to a query.
	maxPart = 1000
)

// packed is a value that travels compressed.
type packed[T any] struct{ value T }

func (p packed[T]) MarshalJSON() ([]byte, error) {
	var content bytes.Buffer
	compressed := gzip.NewWriter(&content)
	if err := errors.Join(json.NewEncoder(compressed).Encode(p.value), compressed.Close()); err != nil {
		return nil, err
	}
	return json.Marshal(content.Bytes())
}

func (p *packed[T]) UnmarshalJSON(text []byte) error {
	var content []byte
	if err := json.Unmarshal(text, &content); err != nil {
		return err
	}
	compressed, err := gzip.NewReader(bytes.NewReader(content))
	if err != nil {
		return err
	}
	return json.NewDecoder(compressed).Decode(&p.value)
}

// logPart is a stretch of a run's log: pages in the store, and then the entries since. A workflow holds all of it.
type logPart struct {
	Pages []logPage
	// First is the number of the first in Tail.
	First int
	Tail  []fleet.Entry
}

type logPage struct {
	First, Count int
	Digest       manifest.Digest
}

func (l logPart) end() int { return l.First + len(l.Tail) }

// from returns a part that has the entry with this number, and some that follow.
func (l logPart) from(next int) logPart {
	l.Pages = slices.DeleteFunc(slices.Clone(l.Pages), func(page logPage) bool { return page.First+page.Count <= next })
	seen := min(max(next-l.First, 0), len(l.Tail))
	l.First, l.Tail = l.First+seen, l.Tail[seen:min(seen+maxPart, len(l.Tail))]
	return l
}

// logReader passes each entry on once, however the parts overlap.
type logReader struct {
	store manifest.Store
	take  func([]fleet.Entry) error
	next  int
}

func (r *logReader) read(part logPart) error {
	for _, page := range part.Pages {
		if page.First+page.Count <= r.next {
			continue
		}
		entries, err := fleet.Get[[]fleet.Entry](r.store, page.Digest)
		if err == nil {
			err = r.pass(page.First, *entries)
		}
		if err != nil {
			return err
		}
	}
	return r.pass(part.First, part.Tail)
}

func (r *logReader) pass(first int, entries []fleet.Entry) error {
	if first > r.next {
		return errors.New("the workflow's log has a gap")
	}
	entries = entries[min(r.next-first, len(entries)):]
	r.next += len(entries)
	return r.take(entries)
}
