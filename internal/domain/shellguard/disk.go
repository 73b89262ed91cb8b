package shellguard

import (
	"path"
	"slices"
	"strconv"
	"strings"
)

// Disk says what is on the machine where a command will run.
//
// A tool host inspects the command with the real disk and sends its Answers with the call. The verifier inspects it again with
// those, so the decision is still a function of the request. A question that has no answer makes the command unknown.
type Disk interface {
	// Look reports false if it cannot give the whole answer.
	Look(Question) (answer []string, ok bool)
}

// QuestionKind says what an answer holds.
type QuestionKind string

// The kinds of question.
const (
	// Locate is answered with a FileKind. If a link is involved, the entry's real path follows, and then its target if it is one itself.
	Locate QuestionKind = "locate"
	// Glob is answered with what the one pattern in Names matches from the folder, spelt as the shell would give it.
	Glob QuestionKind = "glob"
	// Notable is answered with the secret files below the folder and, with Links, the targets of links that lead out of it.
	Notable QuestionKind = "notable"
	// Every is answered with every path in and below the folder.
	Every QuestionKind = "every"
)

// FileKind is what a path leads to.
type FileKind string

// The kinds of file.
const (
	File   FileKind = "file"
	Folder FileKind = "folder"
	Absent FileKind = "absent"
)

// Question is what the guard needs to know about a path. The fields after Path narrow what is looked at below it.
type Question struct {
	Kind QuestionKind
	Path string
	// Names has patterns of which a name must match one, and Skip those of folders that are not entered.
	Names, Skip []string
	// Unignored leaves out what git ignores, and Regular all but regular files.
	Unignored, Regular bool
	Links              bool
	// Plain has no answer if a path holds a space, a quote or a backslash.
	Plain bool
}

// String is the question's key in Answers.
func (q Question) String() string {
	words := []string{string(q.Kind), quoted(q.Path)}
	for _, name := range q.Names {
		words = append(words, "name="+quoted(name))
	}
	for _, name := range q.Skip {
		words = append(words, "skip="+quoted(name))
	}
	for i, set := range []bool{q.Unignored, q.Regular, q.Links, q.Plain} {
		if set {
			words = append(words, [...]string{"unignored", "regular", "links", "plain"}[i])
		}
	}
	return strings.Join(words, " ")
}

func quoted(text string) string {
	if strings.ContainsAny(text, " \"") {
		return strconv.Quote(text)
	}
	return text
}

// Answers is what a tool host saw, by question.
type Answers map[string][]string

// Look implements Disk.
func (a Answers) Look(q Question) ([]string, bool) {
	answer, ok := a[q.String()]
	return answer, ok
}

// SecretFiles has patterns for the names of secret files, and of folders that hold nothing else. One that begins with ! is an exception.
type SecretFiles []string

// Match reports whether a path is a secret file or lies in a folder of them. Case is ignored, as some disks ignore it.
func (s SecretFiles) Match(file string) bool {
	return len(s) > 0 && slices.ContainsFunc(strings.Split(file, "/"), s.MatchName)
}

// MatchName is Match for one segment of a path.
func (s SecretFiles) MatchName(name string) (secret bool) {
	name = strings.ToLower(name)
	for _, pattern := range s {
		pattern, exception := strings.CutPrefix(pattern, "!")
		// This runs for every name in a tree, and the last byte rules out most patterns.
		if last := pattern[max(len(pattern)-1, 0):]; !strings.HasSuffix(name, last) && last != "*" && last != "?" && last != "]" {
			continue
		}
		matched, _ := path.Match(pattern, name)
		if matched && exception {
			return false
		}
		secret = secret || matched
	}
	return secret
}
