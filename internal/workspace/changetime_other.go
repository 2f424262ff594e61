//go:build !linux

package workspace

import (
	"io/fs"
	"time"
)

// changeTime is not known here, so no snapshot is exact.
func changeTime(fs.FileInfo) time.Time { return time.Time{} }
