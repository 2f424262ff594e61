//go:build !linux

package process

import "os"

func release(*os.File, int64) {}

func widen(*os.File) {}
