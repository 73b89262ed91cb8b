package shellguard

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// bracket is a bracket expression, or a quoted character, which must not be taken for the start of one.
var bracket = regexp.MustCompile(`\\.|\[[!^]?\]?[^\]/\\\[]*\]`)

// glob expands a pattern to every name that it could match. What a range such as [a-z] holds depends on the locale, so it counts as ?.
func (in *inspection) glob(text, pattern string, s state) word {
	wide := bracket.ReplaceAllStringFunc(pattern, func(match string) string {
		if match[0] == '\\' {
			return match
		}
		return "?"
	})
	segments := strings.Split(wide, "/")
	reachesParent := func(segment string) bool { return segment != ".." && MatchName(segment, "..") }
	_, malformed := path.Match(wide, "")
	dir := s.dir
	if path.IsAbs(pattern) {
		dir = "/"
	}
	// Shells differ on **, on classes such as [[:alpha:]], and on whether .* matches the parent.
	if in.command.Disk == nil || dir == "" || malformed != nil || slices.Contains(segments, "**") || strings.Contains(wide, "***") ||
		strings.Contains(strings.ReplaceAll(wide, `\[`, ""), "[") || slices.ContainsFunc(segments, reachesParent) {
		return word{kind: split}
	}
	names := slices.Concat(in.look(Question{Kind: Glob, Path: dir, Names: []string{wide}}), in.writtenMatches(dir, wide))
	if len(names) == 0 {
		return word{text: text}
	}
	if wide != pattern || in.hasWritten() { // A pattern that matches nothing stays as it is.
		names = append(names, text)
	}
	if len(names) == 1 {
		return word{text: names[0]}
	}
	return word{kind: matches, names: names}
}

// writtenMatches is the files that the command writes before the pattern is expanded, and that it would match.
func (in *inspection) writtenMatches(dir, pattern string) (names []string) {
	if !in.hasWritten() {
		return nil
	}
	cut := strings.LastIndexByte(pattern[:strings.IndexAny(pattern+"*", `*?\`)], '/') + 1
	fixed, wanted := pattern[:cut], strings.Split(strings.TrimRight(pattern[cut:], "/"), "/")
	folder := in.locate(strings.TrimSuffix(dir, "/") + "/" + strings.TrimPrefix(fixed, "/")).target()
	for _, a := range in.Accesses {
		if a.Action != Write {
			continue
		}
		below := Within(folder, a.Value) && a.Value != folder
		segments := strings.Split(strings.TrimPrefix(strings.TrimPrefix(a.Value, folder), "/"), "/")
		shared := min(len(segments), len(wanted))
		switch matching := below && slices.EqualFunc(wanted[:shared], segments[:shared], MatchName); {
		case matching && shared == len(wanted):
			names = append(names, fixed+path.Join(segments[:shared]...))
		case matching && (a.Tree || slices.Contains(wanted, "..")), a.Tree && Within(a.Value, folder):
			in.unknown("what %.60q matches depends on a folder that the command changes first", pattern)
		}
	}
	return names
}

// MatchName reports whether one segment of a Glob question matches a name. As in the shell, only a dot matches a leading dot.
func MatchName(segment, name string) bool {
	matched, _ := path.Match(segment, name)
	return matched && (!strings.HasPrefix(name, ".") || strings.HasPrefix(segment, "."))
}
