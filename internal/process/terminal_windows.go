package process

import (
	"os"
	"syscall"
)

// OpenTerminal fails here, so these are never reached.

func controlledByStdin() *syscall.SysProcAttr { return nil }

func hangUp(*os.Process) {}
