package cluster

import "syscall"

// childAttributes keep a terminal's signals from the child, and end it if this process is killed.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
