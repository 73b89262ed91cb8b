package pathguard

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Roots is every folder from which a server might take a relative path: dir, where it starts, and those in its command.
func Roots(dir string, command []string) []string {
	return folders(dir, append([]string{"."}, command[1:]...))
}

var (
	// launchers take options and then the program that they start.
	launchers  = regexp.MustCompile(`^(uvx?|npx|npm|pnpm|pnpx|yarn|bunx?|deno|node|tsx|py|python[0-9.]*|pipx|poetry|pdm|conda|go|cargo|dotnet|java|env|cmd|mise)$`)
	containers = strings.Fields("docker podman nerdctl ssh wsl")
	launching  = strings.Fields("run exec tool x dlx start /c")
	// ownFolder finds the options whose value is the program's own folder, and not one for it to serve.
	ownFolder = regexp.MustCompile(`^(-C|-cp|--(directory|project|prefix|cwd|from|with.*|python|package|.*(cache|config|data|log|profile|temp|tmp).*))$`)
)

// Served gives the folders that a command, started in dir, tells its server to serve. What comes before the server's
// own arguments grants nothing, and a container's or another machine's paths are not those of this one.
func Served(dir string, command []string) []string {
	for isLauncher(command) {
		command = command[1:]
		for len(command) > 0 && (strings.HasPrefix(command[0], "-") || slices.Contains(launching, command[0]) || strings.Contains(command[0], "=")) {
			takesValue := len(command) > 1 && ownFolder.MatchString(command[0])
			command = command[1:]
			if takesValue {
				command = command[1:]
			}
		}
	}
	if len(command) == 0 || slices.Contains(containers, programName(command[0])) {
		return nil
	}
	var served []string
	for i, word := range command[1:] {
		if !ownFolder.MatchString(command[i]) {
			served = append(served, word)
		}
	}
	return folders(dir, served)
}

func isLauncher(command []string) bool {
	return len(command) > 0 && launchers.MatchString(programName(command[0]))
}

func programName(path string) string {
	name := strings.ToLower(filepath.Base(path))
	return strings.TrimSuffix(strings.TrimSuffix(name, ".exe"), ".cmd")
}

// folders gives the absolute paths of the words that are folders. Servers expand ~ themselves.
func folders(dir string, words []string) (found []string) {
	for _, word := range words {
		path := expandHome(word)
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}
		path, err := filepath.Abs(path)
		if info, _ := os.Stat(path); err == nil && word != "" && info != nil && info.IsDir() {
			found = append(found, path)
		}
	}
	return found
}

func expandHome(path string) string {
	if rest, home := strings.CutPrefix(path, "~"); home && (rest == "" || os.IsPathSeparator(rest[0])) {
		folder, _ := os.UserHomeDir()
		return folder + rest
	}
	return path
}
