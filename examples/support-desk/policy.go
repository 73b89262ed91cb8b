// Package supportdesk holds the policy of a small support desk, which the demo and the examples run on.
package supportdesk

import (
	"embed"
	"io/fs"
)

//go:embed policy
var files embed.FS

// Policy is the folder "policy".
func Policy() fs.FS {
	folder, _ := fs.Sub(files, "policy") // It fails only for an invalid name.
	return folder
}
