package workspace

import (
	"io/fs"
	"syscall"
	"time"
)

// changeTime is when anything about a file last changed. No program can set it.
func changeTime(info fs.FileInfo) time.Time {
	return time.Unix(info.Sys().(*syscall.Stat_t).Ctim.Unix())
}
