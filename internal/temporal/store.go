package temporal

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"gocloud.dev/blob"
	_ "gocloud.dev/blob/fileblob" // file://
	_ "gocloud.dev/blob/s3blob"   // s3://
	"gocloud.dev/gcerrors"

	"github.com/agentbatch/agentbatch/engine/manifest"
)

const (
	// maxInMemory is the largest object that is not first written to a temporary file, to learn its digest.
	maxInMemory = 1 << 20
	// freshFor is how long a large object is not stored again. After that it is, so that a rule of expiry spares it.
	freshFor = 24 * time.Hour
	// storePatience is how long a store may be out of reach. A result that has been paid for waits that long.
	storePatience = 2 * time.Minute
)

// store is a [manifest.Store] in a bucket.
type store struct {
	bucket  *blob.Bucket
	address string
	// dir is set if it is a directory.
	dir string
}

// openStore takes a URL, or the path of a directory.
func openStore(ctx context.Context, address string) (*store, error) {
	if !strings.Contains(address, "://") {
		dir, err := filepath.Abs(address)
		if err != nil {
			return nil, err
		}
		address = (&url.URL{Scheme: "file", Path: filepath.ToSlash(dir)}).String()
	}
	parsed, err := url.Parse(address)
	if err != nil {
		return nil, err
	}
	s := &store{address: address}
	if query := parsed.Query(); parsed.Scheme == "file" {
		s.dir = filepath.FromSlash(parsed.Path)
		// A new file is made beside its place, since it may be on another file system than the temporary ones.
		for name, value := range map[string]string{"create_dir": "true", "dir_file_mode": "448", "no_tmp_dir": "true", "metadata": "skip"} {
			if !query.Has(name) {
				query.Set(name, value)
			}
		}
		parsed.RawQuery = query.Encode()
	}
	if s.bucket, err = blob.OpenBucket(ctx, parsed.String()); err != nil {
		return nil, err
	}
	if _, err := s.bucket.IsAccessible(ctx); err != nil {
		return nil, errors.Join(err, s.bucket.Close())
	}
	return s, nil
}

var sha256Hex = regexp.MustCompile(`^[0-9a-f]{64}$`)

// keyOf spreads the objects over directories.
func keyOf(digest manifest.Digest) string {
	return "objects/" + string(digest[:2]) + "/" + string(digest)
}

// patiently tries again, except for an object that is not there or that we may not touch.
func patiently(try func(context.Context) error) error {
	for began, pause := time.Now(), time.Second; ; pause *= 2 {
		err := try(context.Background())
		if code := gcerrors.Code(err); code == gcerrors.OK || code == gcerrors.NotFound || code == gcerrors.PermissionDenied || time.Since(began) > storePatience {
			return err
		}
		time.Sleep(pause)
	}
}

// Put implements [manifest.Store].
func (s *store) Put(content io.Reader) (manifest.Digest, error) {
	sum := sha256.New()
	content = io.TeeReader(content, sum)
	start, err := io.ReadAll(io.LimitReader(content, maxInMemory))
	if err != nil {
		return "", err
	}
	var whole io.ReadSeeker = bytes.NewReader(start)
	large := len(start) == maxInMemory
	if large {
		file, err := os.CreateTemp("", "agentbatch-object-")
		if err != nil {
			return "", err
		}
		defer file.Close()
		_ = os.Remove(file.Name()) // so that it cannot be left behind
		if _, err := io.Copy(file, io.MultiReader(whole, content)); err != nil {
			return "", err
		}
		whole = file
	}

	digest := manifest.Digest(hex.EncodeToString(sum.Sum(nil)))
	return digest, patiently(func(ctx context.Context) error {
		if large {
			if there, err := s.bucket.Attributes(ctx, keyOf(digest)); err == nil && time.Since(there.ModTime) < freshFor {
				return nil
			}
		}
		if _, err := whole.Seek(0, io.SeekStart); err != nil {
			return err
		}
		return s.bucket.Upload(ctx, keyOf(digest), whole, &blob.WriterOptions{ContentType: "application/octet-stream"})
	})
}

// Open implements [manifest.Store]. Content that is not what its digest says ends in an error.
func (s *store) Open(digest manifest.Digest) (io.ReadCloser, error) {
	if !sha256Hex.MatchString(string(digest)) {
		return nil, fmt.Errorf("%q is not a digest", digest)
	}
	checked := &checkedReader{digest: digest, sum: sha256.New()}
	err := patiently(func(ctx context.Context) (err error) {
		checked.ReadCloser, err = s.bucket.NewReader(ctx, keyOf(digest), nil)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("the store: %w", err)
	}
	return checked, nil
}

type checkedReader struct {
	io.ReadCloser
	digest manifest.Digest
	sum    hash.Hash
}

func (r *checkedReader) Read(buffer []byte) (int, error) {
	n, err := r.ReadCloser.Read(buffer)
	r.sum.Write(buffer[:n])
	if errors.Is(err, io.EOF) && hex.EncodeToString(r.sum.Sum(nil)) != string(r.digest) {
		err = fmt.Errorf("object %s of the store is damaged", r.digest)
	}
	return n, err
}
