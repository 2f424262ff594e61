package reaper

import "syscall"

// OwnGroup starts a process out of reach of the console's signals.
func OwnGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}
