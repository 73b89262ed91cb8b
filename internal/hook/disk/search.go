package disk

import (
	"context"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/writ/writ/internal/domain/shellguard"
	"github.com/writ/writ/internal/platform/pathguard"
)

// search is a walk below one folder.
type search struct {
	*Disk
	shellguard.Question
	found    []string
	followed map[string]bool
	failed   bool
}

func (d *Disk) search(q shellguard.Question) (found []string, ok bool) {
	s := &search{Disk: d, Question: q, followed: map[string]bool{}}
	if q.Kind == shellguard.Every && s.selects(filepath.Base(q.Path), fs.ModeDir) {
		s.found = append(s.found, q.Path)
	}
	if !q.Unignored || !s.unignored() {
		s.walk(q.Path)
	}
	return s.found, !s.failed
}

func matchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(pattern, name)
		return matched
	})
}

func (s *search) selects(name string, mode fs.FileMode) bool {
	return (len(s.Names) == 0 || matchesAny(s.Names, name)) && (!s.Regular || mode.IsRegular())
}

func (s *search) walk(folder string) {
	dir, err := os.Open(folder)
	if err != nil {
		return // What this process cannot list, the command cannot list either.
	}
	entries, _ := dir.ReadDir(-1)
	_ = dir.Close()
	s.entries += len(entries)
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	for _, entry := range entries {
		s.failed = s.failed || s.entries > MaxEntries || len(s.found) > shellguard.MaxPaths
		if s.failed {
			return
		}
		s.visit(strings.TrimSuffix(folder, "/")+"/"+entry.Name(), entry.Type())
	}
}

func (s *search) visit(file string, mode fs.FileMode) {
	name := filepath.Base(file)
	selected := s.selects(name, mode)
	if s.Plain && selected && strings.ContainsAny(strings.TrimPrefix(file, s.Path), " \t\n\r\v\f'\"\\") {
		s.failed = true
	}
	switch {
	case s.Kind == shellguard.Every && selected:
		s.found = append(s.found, file)
	case s.Kind == shellguard.Every:
	case (selected || mode.IsDir()) && s.Secrets.MatchName(name) && (!mode.IsDir() || !matchesAny(s.Skip, name)):
		s.found = append(s.found, file)
	}
	switch {
	case mode.IsDir() && !matchesAny(s.Skip, name) && (name != ".git" || s.Plain || s.Kind == shellguard.Every):
		s.walk(file)
	case mode&fs.ModeSymlink != 0 && s.Links && s.Kind == shellguard.Notable:
		s.follow(file, selected)
	}
}

func (s *search) follow(link string, selected bool) {
	target, err := pathguard.Resolve(link)
	if err != nil {
		s.failed = true
		return
	}
	info, err := os.Stat(target)
	isFolder, leaves := err == nil && info.IsDir(), !shellguard.Within(s.Path, target)
	if s.followed[target] || !selected && !isFolder {
		return
	}
	s.followed[target] = true
	if leaves || s.Secrets.Match(target) {
		s.found = append(s.found, target)
	}
	if leaves && isFolder {
		s.walk(target)
	}
}

// unignored visits the files that git does not ignore. It reports false if git cannot say which those are.
func (s *search) unignored() bool {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	// The file system monitor is the one program that a repository's configuration could start here.
	cmd := exec.CommandContext(ctx, "git", "-c", "core.fsmonitor=false", "ls-files", "-z", "--cached", "--others", "--exclude-standard")
	cmd.Dir = s.Path
	out, err := cmd.Output()
	if err != nil || len(out) == 0 { // An ignored folder lists as empty, but is searched when it is named.
		return false
	}
	files := strings.Split(strings.TrimSuffix(string(out), "\x00"), "\x00")
	// With one of these, ripgrep can bring an ignored file back.
	for folder := s.Path; folder != "/"; folder = filepath.Dir(folder) {
		for _, name := range []string{".ignore", ".rgignore"} {
			if _, err := os.Lstat(filepath.Join(folder, name)); err == nil {
				return false
			}
		}
	}
	if slices.ContainsFunc(files, func(file string) bool { return matchesAny([]string{".ignore", ".rgignore"}, path.Base(file)) }) {
		return false
	}
	for _, file := range files {
		if strings.HasSuffix(file, "/") { // Another repository.
			s.walk(filepath.Join(s.Path, file))
		} else if s.selects(path.Base(file), 0) && s.Secrets.Match(file) {
			s.found = append(s.found, filepath.Join(s.Path, file))
		}
	}
	return true
}
