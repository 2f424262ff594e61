package fleet

import (
	"errors"
	"path/filepath"
	"strings"
	"sync"

	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/engine/suite"
	"github.com/agentbatch/agentbatch/internal/tempdir"
	"github.com/agentbatch/agentbatch/internal/workspace"
	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/schema"
)

// Mirror is a directory of a worker's that stands for the submitter's whole disk. It is safe for concurrent use.
type Mirror struct {
	Dir   string
	Store manifest.Store
	// SuiteDir is the submitter's.
	SuiteDir string

	mu       sync.Mutex
	unpacked sync.Map // by path
	schemas  sync.Map // *schema.Schema, by digest
}

// Local returns where one of the submitter's paths is here. None leads outside.
func (m *Mirror) Local(path string) string {
	return filepath.Join(m.Dir, filepath.Clean(string(filepath.Separator)+path))
}

// Fetch unpacks an order's files.
func (m *Mirror) Fetch(order Order) error {
	for path, archive := range order.Files {
		if _, done := m.unpacked.Load(path); done {
			continue
		}
		m.mu.Lock() // two archives may have a file in common
		err := Unpack(m.Store, archive, m.Local(filepath.Dir(path)), workspace.NoLinks)
		m.mu.Unlock()
		if err != nil {
			return err
		}
		m.unpacked.Store(path, true)
	}
	return nil
}

// Receive returns an order's task as it is here, and changes the order. able says what the provider of the trial can do, or with a label that of a judge.
func (m *Mirror) Receive(order Order, able func(judge string) providers.Capabilities) (task Task, err error) {
	task = order.Task
	trial := &task.Trial
	requests := requestsOf(trial)
	if len(order.Parts) != len(requests) {
		return task, errors.New("the order is damaged")
	}
	for i, request := range requests {
		judge := ""
		if i > 0 {
			judge = trial.Judges[i-1].Label
		}
		if request.Options, err = decodeOptions(order.Parts[i].Options, able(judge)); err != nil {
			return task, err
		}
		if request.Schema, err = m.schema(order.Parts[i].Schema); err != nil {
			return task, err
		}
		request.SuiteDir, request.Scratch, request.Shared = m.Local(m.SuiteDir), "", ""
	}
	m.relocate(trial, order.Files)
	return task, nil
}

func (m *Mirror) relocate(trial *suite.Trial, files map[string]manifest.Digest) {
	for _, path := range pathsOf(trial) {
		*path = m.Local(*path)
	}
	for _, word := range wordsOf(trial) {
		if _, inSuite := tempdir.Below(m.SuiteDir, *word); inSuite || files[*word] != "" {
			*word = m.Local(*word)
		}
	}
	for name, server := range trial.Request.MCPServers {
		if server.Dir != "" {
			server.Dir = m.Local(server.Dir)
			trial.Request.MCPServers[name] = server
		}
	}
}

func (m *Mirror) schema(digest manifest.Digest) (*schema.Schema, error) {
	if known, found := m.schemas.Load(digest); found || digest == "" {
		compiled, _ := known.(*schema.Schema)
		return compiled, nil
	}
	text, err := read(m.Store, digest)
	if err != nil {
		return nil, err
	}
	compiled, err := schema.Compile("schema.json", string(text), func(string) (string, error) { return "", errors.New("a worker reads no file for a schema") })
	if err == nil {
		m.schemas.Store(digest, compiled)
	}
	return compiled, err
}

// asWritten gives a word that is a path in the mirror as the job file has it.
func (m *Mirror) asWritten(word string) (written string, mirrored bool) {
	if _, mirrored = tempdir.Below(m.Dir, word); !mirrored {
		return word, false
	}
	name, _ := filepath.Rel(m.Local(m.SuiteDir), word)
	if !strings.HasPrefix(name, "..") {
		name = "./" + name
	}
	return name, true
}
