package terminal

import "os"

// HasInput reports whether a file has bytes waiting. It cannot tell for a pipe.
func HasInput(file *os.File) bool {
	info, err := file.Stat()
	return err == nil && info.Size() > 0
}
