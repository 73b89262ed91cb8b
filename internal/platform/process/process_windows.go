// Package process starts programs apart from this one, and stops them.
package process

import (
	"os/exec"
	"syscall"
)

// Detach gives the command a process group of its own, which Ctrl-C in this one does not reach.
func Detach(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP, HideWindow: true}
}

// Signal ends the command, since Windows has no other signal to send.
func Signal(cmd *exec.Cmd, _ syscall.Signal) {
	_ = cmd.Process.Kill() // It has gone already.
}
