package process

import (
	"bytes"
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"
)

var buffers = sync.Pool{New: func() any { return new([32 << 10]byte) }}

// streams are a child's three pipes. os/exec would wait for them to close
// before it reports the exit, and a grandchild can hold them open for ever.
type streams struct {
	theirs, ours [3]*os.File
	stdin        io.Reader
	outputs      [2]io.Writer
	reading      sync.WaitGroup
}

func connect(cmd *exec.Cmd, stdin io.Reader, stdout, stderr io.Writer) (*streams, error) {
	s := &streams{stdin: stdin, outputs: [2]io.Writer{stdout, stderr}}
	for i := range s.ours {
		var err error
		if s.ours[i], s.theirs[i], err = os.Pipe(); err != nil {
			closeAll(s.ours)
			closeAll(s.theirs)
			return nil, err
		}
	}
	s.ours[0], s.theirs[0] = s.theirs[0], s.ours[0]
	cmd.Stdin, cmd.Stdout, cmd.Stderr = s.theirs[0], s.theirs[1], s.theirs[2]
	return s, nil
}

func (s *streams) start() {
	closeAll(s.theirs)
	go func() {
		_, _ = io.Copy(s.ours[0], s.stdin) // a child need not read it all
		_ = s.ours[0].Close()
	}()
	for i, output := range s.outputs {
		s.reading.Go(func() { drain(output, s.ours[i+1]) })
	}
}

func drain(to io.Writer, from *os.File) {
	buffer := buffers.Get().(*[32 << 10]byte)
	defer buffers.Put(buffer)
	// The wrapper hides File.WriteTo, which would allocate a buffer of its own.
	_, err := io.CopyBuffer(to, struct{ io.Reader }{from}, buffer[:])
	if errors.Is(err, os.ErrDeadlineExceeded) { // on a starved machine, we may be what was late
		_, _ = to.Write(readBuffered(from))
	}
}

// finish waits for the output to end.
func (s *streams) finish() {
	giveUp := time.AfterFunc(pipeGrace, func() {
		for _, pipe := range s.ours {
			if pipe.SetDeadline(time.Now()) != nil {
				_ = pipe.Close()
			}
		}
	})
	s.reading.Wait()
	giveUp.Stop()
	closeAll(s.ours)
}

func closeAll(files [3]*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}

// tail keeps the end of what is written to it.
type tail struct {
	kept []byte
	cut  bool
}

func (t *tail) Write(p []byte) (int, error) {
	t.kept = append(t.kept, p...)
	if excess := len(t.kept) - tailSize; excess > 0 {
		t.kept, t.cut = t.kept[:copy(t.kept, t.kept[excess:])], true
	}
	return len(p), nil
}

// String starts at a whole word, so that no part of a secret is left to escape masking.
func (t *tail) String() string {
	kept := t.kept
	if t.cut {
		start := bytes.IndexAny(kept[:len(kept)/2], " \n")
		if start < 0 {
			start = len(kept) / 2
		}
		kept = kept[start+1:]
	}
	return strings.ToValidUTF8(string(kept), "\uFFFD")
}
