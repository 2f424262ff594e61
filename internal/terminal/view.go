package terminal

import (
	"os"
	"path/filepath"

	"github.com/agentbatch/agentbatch/internal/secret"
)

// maxView keeps an agent that floods its output from filling the disk.
const maxView = 16 << 20

// View adds to a file that a terminal follows, with secrets masked and nothing in it that the terminal would act on.
type View struct {
	file    *os.File
	masker  secret.Masker
	held    string
	written int
}

// OpenView may be called more than once for a file.
func OpenView(path string, masker secret.Masker) (*View, error) {
	_ = os.MkdirAll(filepath.Dir(path), 0o700) // opening the file tells what is wrong
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	return &View{file: file, masker: masker}, err
}

// Write never fails, since nothing depends on a view.
func (v *View) Write(p []byte) (int, error) {
	if v.written += len(p); v.written <= maxView {
		var text string
		text, v.held = v.masker.Piece(v.held + string(p))
		_, _ = v.file.WriteString(Text(text))
	}
	return len(p), nil
}

// Close drops what was held back as the start of a secret.
func (v *View) Close() error { return v.file.Close() }
