//go:build unix

package stack

import (
	"io/fs"

	"golang.org/x/sys/unix"
)

// changeStamp gives the time at which a file's inode last changed. No program can set it, and moving the folder that
// holds the file leaves it alone. An inode's number would not do: a copy that replaces a folder often gets the same.
func changeStamp(path string) (int64, error) {
	var stat unix.Stat_t
	if err := unix.Stat(path, &stat); err != nil {
		return 0, &fs.PathError{Op: "stat", Path: path, Err: err}
	}
	return stat.Ctim.Nano(), nil
}
