package stack

import (
	"os"
	"syscall"
)

// changeStamp gives the time at which a file was created, which most ways of copying do not keep.
func changeStamp(path string) (int64, error) {
	info, err := os.Stat(path)
	if err != nil {
		return 0, err
	}
	return info.Sys().(*syscall.Win32FileAttributeData).CreationTime.Nanoseconds(), nil
}
