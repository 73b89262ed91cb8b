//go:build !linux

package cluster

import "syscall"

// childAttributes keep a terminal's signals from the child.
func childAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
