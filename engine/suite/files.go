package suite

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/agentbatch/agentbatch/internal/spell"
)

const (
	maxFileSize      = 64 << 20
	maxCasesFileSize = 1 << 30
)

// textFile says how to read one input file.
type textFile struct {
	path  string
	limit int64
	// charset is for a file with no byte order mark. The default is UTF-8.
	charset encoding.Encoding
	// remedy is what to do about a file in another encoding.
	remedy string
	// prose may start with anything.
	prose bool
}

// read reports a file that cannot be opened at from, where it is named.
func (l *loader) read(from position, file textFile) (*source, bool) {
	raw, err := l.readBytes(file.path, file.limit)
	if err != nil {
		l.fault(from, "%v", err)
		return nil, false
	}
	if file.charset == nil {
		file.charset = encoding.Nop
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(file.charset.NewDecoder()), raw)
	if err != nil {
		l.fault(from, "cannot decode %s: %v", file.path, err)
		return nil, false
	}

	// Line endings are the editor's choice, and must not change a prompt.
	s := &source{path: file.path, text: strings.ReplaceAll(string(text), "\r\n", "\n")}
	if !strings.Contains(s.text, "\n") {
		s.text = strings.ReplaceAll(s.text, "\r", "\n")
	}
	if bad := firstNonText(s.text); bad >= 0 {
		l.fault(s.at(bad), "byte 0x%02X is not UTF-8 text; save the file as UTF-8%s", s.text[bad], file.remedy)
		return nil, false
	}
	if !file.prose && strings.HasPrefix(s.text, "```") {
		l.fault(s.at(0), "the file is wrapped in a Markdown fence; delete this line and the closing one")
		return nil, false
	}
	return s, true
}

func firstNonText(text string) int {
	if utf8.ValidString(text) {
		return strings.IndexByte(text, 0)
	}
	for offset := 0; ; {
		r, size := utf8.DecodeRuneInString(text[offset:])
		if r == utf8.RuneError && size == 1 {
			return offset
		}
		offset += size
	}
}

// readBytes reads an input file and records its digest.
func (l *loader) readBytes(path string, limit int64) ([]byte, error) {
	tooLarge := fmt.Errorf("%s is larger than the limit of %d MiB", path, limit>>20)
	file, err := os.Open(path)
	if err != nil {
		return nil, explainOpen(path, err)
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.Size() > limit {
		return nil, tooLarge
	}
	raw, err := io.ReadAll(io.LimitReader(file, limit+1))
	if err != nil {
		return nil, explainOpen(path, err)
	}
	if int64(len(raw)) > limit {
		return nil, tooLarge
	}

	name, _ := filepath.Abs(path)
	if relative, err := filepath.Rel(l.suite.Dir, name); err == nil {
		name = relative
	}
	digest := sha256.Sum256(raw)
	l.suite.Inputs[filepath.ToSlash(name)] = hex.EncodeToString(digest[:])
	return raw, nil
}

func explainOpen(path string, err error) error {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathError.Err
	}
	entries, _ := os.ReadDir(filepath.Dir(path))
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	if nearest, ok := spell.Nearest(filepath.Base(path), names); ok && errors.Is(err, fs.ErrNotExist) && nearest != filepath.Base(path) {
		return fmt.Errorf("cannot read %s: %w; did you mean %q?", path, err, nearest)
	}
	return fmt.Errorf("cannot read %s: %w", path, err)
}

// pathOf returns the file that a setting names, as a path from where the user stands.
func (l *loader) pathOf(n node) (string, bool) {
	path, ok := l.word(n)
	return resolvePath(filepath.Dir(l.suite.Path), path), ok
}

// existing returns the absolute path of a file or directory that a setting names.
func (l *loader) existing(n node) (string, bool) {
	path, ok := l.pathOf(n)
	if _, err := os.Stat(path); ok && err != nil {
		l.fault(n.at(), "%v", explainOpen(path, err))
		return "", false
	}
	return resolvePath(l.suite.Dir, n.Value), ok
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func isYAML(path string) bool {
	extension := strings.ToLower(filepath.Ext(path))
	return extension == ".yaml" || extension == ".yml"
}

// once remembers a value, so that a file or a YAML anchor is worked on once however often it is named.
func once[K comparable, V any](cache map[K]*V, key K, compute func() *V) (*V, bool) {
	value, known := cache[key]
	if !known {
		value = compute()
		cache[key] = value
	}
	return value, value != nil
}
