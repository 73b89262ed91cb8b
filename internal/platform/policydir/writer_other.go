//go:build !linux

package policydir

// openForWriting cannot tell on this system.
func openForWriting(string) bool { return false }
