package fleet

import (
	"bytes"
	"encoding/json"
	"io"

	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/internal/workspace"
)

// encode leaves the user's own JSON as it is, and ends with a newline.
func encode[T any](to *bytes.Buffer, value T) error {
	encoder := json.NewEncoder(to)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// Put stores a value as JSON.
func Put[T any](store manifest.Store, value T) (manifest.Digest, error) {
	var text bytes.Buffer
	if err := encode(&text, value); err != nil {
		return "", err
	}
	return store.Put(&text)
}

// Get reads what [Put] has stored. No digest gives nil.
func Get[T any](store manifest.Store, digest manifest.Digest) (*T, error) {
	if digest == "" {
		return nil, nil
	}
	text, err := read(store, digest)
	if err != nil {
		return nil, err
	}
	value := new(T)
	return value, json.Unmarshal(text, value)
}

func read(store manifest.Store, digest manifest.Digest) ([]byte, error) {
	content, err := store.Open(digest)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	return io.ReadAll(content)
}

// PutWritten stores what write writes.
func PutWritten(store manifest.Store, write func(io.Writer) error) (manifest.Digest, error) {
	content, pipe := io.Pipe()
	defer content.Close()
	go func() { _ = pipe.CloseWithError(write(pipe)) }()
	return store.Put(content)
}

// Unpack adds a stored archive to a directory.
func Unpack(store manifest.Store, archive manifest.Digest, dir string, links workspace.Links) error {
	content, err := store.Open(archive)
	if err != nil {
		return err
	}
	defer content.Close()
	return workspace.Unpack(content, dir, links)
}
