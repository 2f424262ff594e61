package process

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"
)

var buffers = sync.Pool{New: func() any { return new([32 << 10]byte) }}

// streams are a child's three pipes, of which stdout may be a file. os/exec would wait for
// them to close before it reports the exit, and a grandchild can hold them open for ever.
type streams struct {
	theirs, ours [3]*os.File
	outputFile   string
	ended        chan struct{}
	reading      sync.WaitGroup
}

func connect(cmd *exec.Cmd, outputFile string) (*streams, error) {
	s := &streams{outputFile: outputFile, ended: make(chan struct{})}
	for i := range s.ours {
		var err error
		if i == 1 && outputFile != "" {
			s.ours[i], s.theirs[i], err = createOutput(outputFile)
		} else {
			s.ours[i], s.theirs[i], err = os.Pipe()
		}
		if err != nil {
			s.close()
			return nil, err
		}
	}
	s.ours[0], s.theirs[0] = s.theirs[0], s.ours[0]
	widen(s.ours[1])
	cmd.Stdin, cmd.Stdout, cmd.Stderr = s.theirs[0], s.theirs[1], s.theirs[2]
	return s, nil
}

func createOutput(path string) (ours, theirs *os.File, err error) {
	if theirs, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL|os.O_APPEND, 0o600); err == nil {
		ours, err = os.OpenFile(path, os.O_RDWR, 0)
	}
	return ours, theirs, err
}

func (s *streams) start(ctx context.Context, child *os.Process, stdin io.Reader, stdout, stderr io.Writer) {
	closeAll(s.theirs)
	go func() {
		_, _ = io.Copy(s.ours[0], stdin) // a child need not read it all
		_ = s.ours[0].Close()
	}()
	s.reading.Go(func() { drain(stderr, s.ours[2]) })
	s.reading.Go(func() {
		if s.outputFile == "" {
			drain(stdout, s.ours[1])
		} else {
			_, _ = io.Copy(stdout, &follower{ctx: ctx, file: s.ours[1], ended: s.ended, child: child})
		}
	})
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
	close(s.ended)
	giveUp := time.AfterFunc(pipeGrace, func() {
		for i, pipe := range s.ours {
			if (i != 1 || s.outputFile == "") && pipe.SetDeadline(time.Now()) != nil {
				_ = pipe.Close()
			}
		}
	})
	s.reading.Wait()
	giveUp.Stop()
	s.close()
}

func (s *streams) close() {
	closeAll(s.ours)
	closeAll(s.theirs)
	if s.outputFile != "" {
		_ = os.Remove(s.outputFile)
	}
}

func closeAll(files [3]*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}

// Tail keeps the end of what is written to it.
type Tail struct {
	kept []byte
	cut  bool
}

func (t *Tail) Write(p []byte) (int, error) {
	t.kept = append(t.kept, p...)
	if excess := len(t.kept) - tailSize; excess > 0 {
		t.kept, t.cut = t.kept[:copy(t.kept, t.kept[excess:])], true
	}
	return len(p), nil
}

// String starts at a whole word, so that no part of a secret is left to escape masking.
func (t *Tail) String() string {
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
