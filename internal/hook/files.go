package hook

import (
	"cmp"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/domain/shellguard"
	"github.com/writ/writ/internal/platform/pathguard"
	"github.com/writ/writ/proto/writv1"
)

// hookSettings is the files, in a project or a home folder, with which a client's hooks can be changed or turned off.
var hookSettings = []string{".claude/settings.json", ".claude/settings.local.json", ".codex/hooks.json", ".codex/config.toml", ".gemini/settings.json"}

func (h *Hook) guard(files map[string]string, directory string) *pathguard.Guard {
	fixed := slices.Concat(pathguard.PolicyPlaces(PolicyFolder(h.Project), files), []string{filepath.Join(h.Project, ownFolder)}, h.Fixed)
	for _, name := range hookSettings {
		fixed = append(fixed, filepath.Join(h.Project, name), filepath.Join(h.Home, name))
	}
	// These name folders that take the place of a client's own.
	for _, variable := range []string{"CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"} {
		if folder := os.Getenv(variable); filepath.IsAbs(folder) {
			for _, name := range hookSettings {
				fixed = append(fixed, filepath.Join(folder, name), filepath.Join(folder, filepath.Base(name)))
			}
		}
	}
	return &pathguard.Guard{Secret: h.Secret, Fixed: fixed, Roots: []string{directory}}
}

// protect refuses accesses that reach writ's own files or the hook settings.
func (t *translation) protect(accesses []shellguard.Access) error {
	paths := map[pathguard.Access][]string{}
	for _, a := range accesses {
		reach := pathguard.List // What is done to a folder alone does nothing to what is in it.
		if a.Tree && a.Action == shellguard.Write {
			reach = pathguard.Change
		} else if a.Tree && a.Action == shellguard.Read {
			reach = pathguard.Read
		}
		if a.Type == shellguard.FileType {
			paths[reach] = append(paths[reach], a.Value)
		}
	}
	for _, reach := range []pathguard.Access{pathguard.List, pathguard.Read, pathguard.Change} {
		if err := t.guard.CheckAsIs(nil, jsonvalue.Object{"paths": list(paths[reach])}, reach); err != nil {
			return err
		}
	}
	return nil
}

func (t *translation) absolute(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return t.Directory + "/" + path
}

// readings is every place that a client might take a path to mean. They trim it, expand ~, and take .. before links or after.
func (t *translation) readings(path string) (paths []string) {
	spellings := []string{path, strings.TrimSpace(path)}
	if t.Client == Gemini {
		bare := strings.TrimPrefix(strings.TrimPrefix(strings.TrimSpace(path), "@"), "file://")
		decoded, _ := url.PathUnescape(bare)
		spellings = append(spellings, bare, cmp.Or(decoded, bare))
	}
	for _, spelling := range spellings {
		if spelling == "~" || strings.HasPrefix(spelling, "~/") {
			paths = append(paths, t.Home+spelling[1:])
		}
		paths = append(paths, t.absolute(spelling), filepath.Clean(t.absolute(spelling)))
	}
	return paths
}

var errUnclear = errors.New("the path cannot be followed to one place")

// resolve gives the places that paths lead to. A link is there under its own name too.
func (t *translation) resolve(paths []string) (places []string, err error) {
	for _, path := range slices.DeleteFunc(paths, func(path string) bool { return path == "" }) {
		for _, reading := range t.readings(path) {
			answer, ok := t.disk.Look(shellguard.Question{Kind: shellguard.Locate, Path: reading})
			switch clean := filepath.Clean(reading); {
			case !ok:
				return nil, errUnclear
			case len(answer) == 1 || strings.HasPrefix(clean, "/proc/") || strings.HasPrefix(clean, "/dev/"):
				places = append(places, clean) // Links in these two lead elsewhere for the client than for this process.
			}
			places = append(places, answer[1:]...)
		}
	}
	if len(places) == 0 {
		return nil, errors.New("the call names no file")
	}
	slices.Sort(places)
	return slices.Compact(places), nil
}

func (t *translation) onPlaces(tool writv1.ToolName, places []string, access shellguard.Access, err error) call {
	accesses := make([]shellguard.Access, len(places))
	for i, place := range places {
		access.Type, access.Value = shellguard.FileType, place
		accesses[i] = access
	}
	return call{tool: tool, params: jsonvalue.Object{"paths": list(places), "input": t.shown()}, refusal: cmp.Or(err, t.protect(accesses))}
}

func (t *translation) onFiles(tool writv1.ToolName, paths ...string) call {
	places, err := t.resolve(paths)
	return t.onPlaces(tool, places, shellguard.Access{}, err)
}

// onTrees is a read of folders, and of each secret file that the question finds in them.
func (t *translation) onTrees(q shellguard.Question, roots ...string) call {
	places, err := t.resolve(roots)
	for _, root := range slices.Clone(places) {
		q.Kind, q.Path = shellguard.Notable, root
		notable, ok := t.disk.Look(q)
		if !ok {
			err = errors.New("the folder is too large to check for secret files; search a smaller one")
		}
		places = append(places, notable...)
	}
	return t.onPlaces(toolRead, places, shellguard.Access{Action: shellguard.Read, Tree: true}, err)
}

func (t *translation) replace() call {
	path := t.text("file_path")
	c := t.onFiles(toolWrite, path)
	// Gemini CLI looks through the whole project for a relative path that is not there.
	if _, err := os.Lstat(t.absolute(path)); err != nil && !filepath.IsAbs(path) {
		c.refusal = cmp.Or(c.refusal, errors.New("there is no such file; give its absolute path"))
	}
	return c
}

// nameFilter matches a filter on names, such as *.go, **/*.go or *.{js,ts}.
var nameFilter = regexp.MustCompile(`^(?:\*\*/)?([\w.*?-]+)(?:\{([\w.,-]+)\})?$`)

// namesOf gives no names for a filter that it cannot read, so that every file counts.
func namesOf(filter string) (names []string) {
	if parts := nameFilter.FindStringSubmatch(filter); parts != nil {
		for ending := range strings.SplitSeq(parts[2], ",") {
			names = append(names, parts[1]+ending)
		}
	}
	return names
}

func (t *translation) grep() call {
	filter := cmp.Or(t.text("glob"), t.text("include_pattern"), t.text("include"))
	// A filter brings back the files that git ignores.
	return t.onTrees(shellguard.Question{Names: namesOf(filter), Unignored: filter == "" && t.input["no_ignore"] != true}, t.folder())
}

func (t *translation) readMany() call {
	var roots []string
	patterns, _ := t.input["include"].([]any)
	for _, pattern := range patterns {
		text, _ := pattern.(string)
		roots = append(roots, globRoot(".", text))
	}
	return t.onTrees(shellguard.Question{Links: true}, roots...)
}

// globRoot is the path at or below which everything that a pattern matches lies.
func globRoot(folder, pattern string) string {
	fixed, rest := pattern, ""
	if wild := strings.IndexAny(pattern, `*?[{(\`); wild >= 0 {
		cut := strings.LastIndexByte(pattern[:wild], '/') + 1
		fixed, rest = pattern[:cut], pattern[cut:]
	}
	switch {
	case strings.Contains(rest, "..") || strings.Contains(rest, "{/") || strings.Contains(rest, ",/") || strings.Contains(rest, `\`):
		return "/"
	case filepath.IsAbs(fixed) || strings.HasPrefix(fixed, "~"):
		return fixed
	}
	return folder + "/" + fixed
}

// patchHeader matches the lines of a Codex patch that name files. A line of content that looks like one counts too.
var patchHeader = regexp.MustCompile(`(?m)^[\s\pZ\x85\v]*\*\*\* (?:Add File|Update File|Delete File|Move to): (.*)$`)

func patchedFiles(patch string) (paths []string) {
	for _, header := range patchHeader.FindAllStringSubmatch(patch, -1) {
		paths = append(paths, strings.TrimRight(header[1], "\r"))
	}
	return paths
}
