package manifest

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// Digest names content by its SHA-256, in hexadecimal.
type Digest string

// Store keeps what is too large for the journal, by content.
type Store interface {
	Put(content io.Reader) (Digest, error)
	Open(Digest) (io.ReadCloser, error)
}

// StoreOf returns the store in a run directory: objects/DIGEST.
func StoreOf(dir string) Store { return dirStore(filepath.Join(dir, "objects")) }

type dirStore string

func (s dirStore) Put(content io.Reader) (Digest, error) {
	if err := os.MkdirAll(string(s), 0o700); err != nil {
		return "", err
	}
	file, err := os.CreateTemp(string(s), ".new-")
	if err != nil {
		return "", err
	}
	defer os.Remove(file.Name())
	hash := sha256.New()
	_, err = io.Copy(io.MultiWriter(file, hash), content)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return "", err
	}
	digest := hex.EncodeToString(hash.Sum(nil))
	return Digest(digest), os.Rename(file.Name(), filepath.Join(string(s), digest))
}

func (s dirStore) Open(digest Digest) (io.ReadCloser, error) {
	return os.OpenInRoot(string(s), string(digest))
}

// Copy copies an object from one store to another, and makes sure that it is what its digest says.
func Copy(to, from Store, digest Digest) error {
	content, err := from.Open(digest)
	if err != nil {
		return err
	}
	defer content.Close()
	copied, err := to.Put(content)
	if err == nil && copied != digest {
		err = fmt.Errorf("object %s is damaged", digest)
	}
	return err
}
