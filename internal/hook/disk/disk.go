// Package disk answers the shell guard's questions from this machine's files, and keeps the answers for the verifier.
package disk

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/writ/writ/internal/domain/shellguard"
	"github.com/writ/writ/internal/platform/pathguard"
)

// Disk looks at the files for one call.
type Disk struct {
	Secrets shellguard.SecretFiles
	// Answers is what it has said so far.
	Answers shellguard.Answers

	unanswered map[string]bool
	// entries counts the names that it has read from folders.
	entries int
}

// MaxEntries bounds the names that are read from folders for one call. Past it, questions have no answer.
const MaxEntries = 500_000

// New is a Disk that has been asked nothing.
func New(secrets shellguard.SecretFiles) *Disk {
	return &Disk{Secrets: secrets, Answers: shellguard.Answers{}, unanswered: map[string]bool{}}
}

// Look implements shellguard.Disk.
func (d *Disk) Look(q shellguard.Question) (answer []string, ok bool) {
	key := q.String()
	if answer, known := d.Answers[key]; known || d.unanswered[key] {
		return answer, known
	}
	switch q.Kind {
	case shellguard.Locate:
		answer, ok = locate(q.Path)
	case shellguard.Glob:
		answer, ok = d.glob(q.Path, q.Names[0])
	case shellguard.Notable, shellguard.Every:
		answer, ok = d.search(q)
	}
	// The answers travel as JSON, which would change a name that is not UTF-8.
	if all := key + strings.Join(answer, "/"); !ok || len(answer) > shellguard.MaxPaths || all != strings.ToValidUTF8(all, "") {
		d.unanswered[key] = true
		return nil, false
	}
	d.Answers[key] = answer
	return answer, true
}

func locate(path string) (answer []string, ok bool) {
	target, err := pathguard.Resolve(path)
	if err != nil {
		return nil, false
	}
	kind := shellguard.Absent
	if _, err := os.Stat(target + "/."); err == nil {
		kind = shellguard.Folder
	} else if _, err := os.Stat(target); err == nil {
		kind = shellguard.File
	}
	answer = []string{string(kind)}
	if target == filepath.Clean(path) {
		return answer, true
	}
	folder, name := filepath.Split(strings.TrimRight(path, "/"))
	folder, err = pathguard.Resolve(folder)
	if entry := filepath.Join(folder, name); entry != target {
		answer = append(answer, entry)
	}
	return append(answer, target), err == nil
}

var escaped = regexp.MustCompile(`\\(.)`)

func (d *Disk) glob(dir, pattern string) (names []string, ok bool) {
	names = []string{""}
	segments := strings.Split(pattern, "/")
	for i, segment := range segments {
		separator := "/"
		if i == len(segments)-1 {
			separator = ""
		}
		var next []string
		for _, start := range names {
			for _, name := range d.candidates(dir+"/"+start, segment) {
				if _, err := os.Lstat(dir + "/" + start + name + separator); err == nil {
					next = append(next, start+name+separator)
				}
			}
			if d.entries > MaxEntries {
				return nil, false
			}
		}
		names = next
	}
	return names, true
}

func (d *Disk) candidates(folder, segment string) (names []string) {
	if !strings.ContainsAny(escaped.ReplaceAllString(segment, ""), "*?") {
		return []string{escaped.ReplaceAllString(segment, "$1")}
	}
	entries, _ := os.ReadDir(folder) // The shell finds nothing in a folder that it cannot read, either.
	d.entries += len(entries)
	for _, entry := range entries {
		if shellguard.MatchName(segment, entry.Name()) {
			names = append(names, entry.Name())
		}
	}
	return names
}
