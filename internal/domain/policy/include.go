package policy

import (
	"path"
	"slices"
	"strings"

	"github.com/writ/writ/internal/domain/yamldoc"
)

// Includes lists the folders that a file includes, relative to its bundle's folder. Whoever reads the bundle from
// disk adds their files under those names, such as ../base/tools.yaml. Mistakes are left for Load to report.
func Includes(name, text string) (folders []string) {
	if !strings.Contains(text, "include") {
		return nil
	}
	var ignored yamldoc.Report
	for _, item := range ignored.Parse(name, text).Fields().Get("include").Items() {
		if folder := included(item); folder != "" {
			folders = append(folders, folder)
		}
	}
	return folders
}

func included(item yamldoc.Node) string {
	written := item.Text()
	if written == "" || path.IsAbs(written) || strings.ContainsAny(written, `\:`) {
		item.Errorf("include takes a folder relative to this file, with forward slashes, such as ../base")
		return ""
	}
	return path.Join(path.Dir(item.Position().File), written)
}

// checkIncludes refuses a bundle that was sent without a folder that it includes, and so without its deny rules.
func checkIncludes(n yamldoc.Node, sortedNames []string) {
	for _, item := range n.Items() {
		folder := included(item)
		if folder == "" || folder == "." {
			continue
		}
		if i, _ := slices.BinarySearch(sortedNames, folder+"/"); i == len(sortedNames) || !strings.HasPrefix(sortedNames[i], folder+"/") {
			item.Errorf("the bundle has no file under %.200s/, which it includes", folder)
		}
	}
}
