//go:build unix

package pgtest

import (
	"os"
	"os/exec"
	"syscall"
)

const (
	immediateShutdown = syscall.SIGQUIT
	nobody            = 65534
)

// unprivileged lets root run PostgreSQL, which refuses to run as root.
func unprivileged(command *exec.Cmd, dir string) error {
	if os.Geteuid() != 0 {
		return nil
	}
	command.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	return os.Chown(dir, nobody, nobody)
}
