package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// defaultFolder is what "writ policy init" writes, and what the commands that need no server read.
const defaultFolder = "policy"

// argOr gives the only argument, if there is one.
func argOr(args []string, otherwise string) string { return append(args, otherwise)[0] }

func oneFolder(_ *cobra.Command, args []string) error {
	if len(args) != 1 {
		return usagef("give one folder")
	}
	return nil
}

func completeFolder(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	return nil, cobra.ShellCompDirectiveFilterDirs
}

// refuseUsedFolder keeps a draft from being mixed with other policy. Names that begin with a dot are not policy.
func refuseUsedFolder(dir string) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return !strings.HasPrefix(e.Name(), ".") }) {
		return fmt.Errorf("%s already has files: remove it, or name another folder", dir)
	}
	return err
}

// writeFiles takes names with slashes, and the mode of a folder.
func writeFiles(dir string, files map[string]string, mode fs.FileMode) error {
	for name, text := range files {
		path := filepath.Join(dir, filepath.FromSlash(name))
		if err := os.MkdirAll(filepath.Dir(path), mode); err != nil {
			return err
		}
		if err := os.WriteFile(path, []byte(text), mode&^0o111); err != nil {
			return err
		}
	}
	return nil
}
