package hook

import (
	"embed"
	"errors"
	"io/fs"
	"os"
)

//go:embed draft/*.yaml
var draftFiles embed.FS

// Draft is the policy that a project starts with.
func Draft() fs.FS {
	files, _ := fs.Sub(draftFiles, "draft") // It fails only for a name that is not a path.
	return files
}

// WriteDraft gives a project the draft, unless it has a policy.
func WriteDraft(project string) (wrote bool, err error) {
	entries, err := os.ReadDir(PolicyFolder(project))
	if len(entries) > 0 || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	return true, os.CopyFS(PolicyFolder(project), Draft())
}
