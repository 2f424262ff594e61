package manifest

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"os"
	"regexp"
	"slices"
)

const (
	bufferSize = 256 << 10
	// largest is past the most trials that a suite may have.
	largest  = 1 << 24
	sealSize = len(`,"crc":"01234567"}`)
)

// seal appends the member that ends an entry: a checksum of all before it, so that damage cannot pass for a result.
func seal(to, body []byte) []byte {
	sum := binary.BigEndian.AppendUint32(make([]byte, 0, 4), crc32.ChecksumIEEE(body))
	return append(hex.AppendEncode(append(to, `,"crc":"`...), sum), `"}`...)
}

// Span is where a result stands in the journal.
type Span struct {
	Offset int64 `json:"offset"`
	Length int   `json:"length"`
}

func (s Span) read(journal io.ReaderAt, buffer []byte) ([]byte, error) {
	if s.Length < 0 || s.Length > math.MaxInt32 {
		return nil, errors.New("a result is out of bounds")
	}
	buffer = slices.Grow(buffer[:0], s.Length)[:s.Length]
	_, err := journal.ReadAt(buffer, s.Offset)
	return buffer, err
}

// line is a sound entry of the journal. Its text is valid until the next is read.
type line struct {
	text   []byte
	offset int64
}

func (l line) is(kind string) bool { return bytes.HasPrefix(l.text, []byte(`{"type":"`+kind+`"`)) }

// result returns the result of such an entry, which is its last member, and the members before it.
func (l line) result() (span Span, head []byte) {
	const key = `,"result":`
	start := min(bytes.Index(l.text, []byte(key))+len(key), len(l.text)-sealSize)
	return Span{l.offset + int64(start), len(l.text) - sealSize - start}, l.text[:start]
}

// DamageError is a line of the journal that is not as it was written.
type DamageError struct {
	Path string
	Line int
	Err  error
}

func (e *DamageError) Error() string {
	return fmt.Sprintf("%s:%d: %v; restore the file, or delete that line and resume with --out", e.Path, e.Line, e.Err)
}

// scan visits each entry, and returns the size of the journal without a torn last line.
func scan(journal *os.File, visit func(line) error) (size int64, err error) {
	lines := bufio.NewReaderSize(io.NewSectionReader(journal, 0, math.MaxInt64), bufferSize)
	var text, sealed []byte
	for number := 1; ; number++ {
		for text, err = text[:0], bufio.ErrBufferFull; errors.Is(err, bufio.ErrBufferFull); {
			var piece []byte
			piece, err = lines.ReadSlice('\n')
			text = append(text, piece...)
		}
		switch {
		case errors.Is(err, io.EOF) && severalEntries.Match(text):
			return size, &DamageError{journal.Name(), number, errors.New("this line holds several entries")}
		case errors.Is(err, io.EOF):
			return size, nil
		case err != nil:
			return size, err
		}

		entry := bytes.TrimRight(text, "\r\n")
		body := entry[:max(len(entry)-sealSize, 0)]
		if sealed = seal(sealed[:0], body); bytes.Equal(sealed, entry[len(body):]) {
			err = visit(line{entry, size})
		} else if len(entry) > 0 {
			err = errors.New("this line is damaged")
		}
		if errors.Is(err, errTooNew) {
			return size, fmt.Errorf("%s: %w", journal.Name(), err)
		} else if err != nil {
			return size, &DamageError{journal.Name(), number, err}
		}
		size += int64(len(text))
	}
}

// severalEntries tells a journal that has lost its line ends from a torn line.
var severalEntries = regexp.MustCompile(`"crc":"[0-9a-f]{8}"\}\s+\{"type":"`)

var errTooNew = errors.New("a later version of agentbatch wrote this run")

func (l line) decode() (e entry, err error) {
	if err = json.Unmarshal(l.text, &e); err == nil && e.Plan != nil && e.Plan.Format > Format {
		err = errTooNew
	} else if e.Plan != nil && (e.Plan.Ordinals < 0 || e.Plan.Ordinals > largest) {
		err = errors.New("this plan is out of bounds")
	}
	return e, err
}
