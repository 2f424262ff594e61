//go:build unix

package reaper

import "syscall"

// OwnGroup starts a process out of reach of the terminal's signals, and of its keyboard.
func OwnGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
