package policydir

import (
	"os"
	"syscall"
)

// openForWriting asks for a read lease, which Linux refuses while any process has the file open for writing.
// Where there are no leases, as on another user's file, it cannot tell and says no.
func openForWriting(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close() // Closing gives the lease up.
	_, _, errno := syscall.Syscall(syscall.SYS_FCNTL, file.Fd(), syscall.F_SETLEASE, syscall.F_RDLCK)
	return errno == syscall.EAGAIN
}
