//go:build unix

// Package process starts programs apart from this one, and stops them with all that they started.
package process

import (
	"os/exec"
	"syscall"
)

// Detach gives the command a session of its own, which signals to this process's group do not reach.
func Detach(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} }

// Signal reaches a detached command and its children, such as the server that npx runs.
func Signal(cmd *exec.Cmd, signal syscall.Signal) {
	_ = syscall.Kill(-cmd.Process.Pid, signal) // They have gone already.
}
