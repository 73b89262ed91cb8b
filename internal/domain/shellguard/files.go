package shellguard

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/writ/writ/proto/writv1"
)

// place is where a path leads.
type place struct {
	// kind is empty if nobody has looked.
	kind FileKind
	// paths is the entry itself and, if it is a link, its target.
	paths []string
}

func (p place) target() string { return p.paths[len(p.paths)-1] }

func (p place) exists() bool { return p.kind == File || p.kind == Folder }

var (
	streams = regexp.MustCompile(`^/dev/(null|zero|u?random|stdin|stdout|stderr|fd/([012]|63))$`)
	sinks   = []string{"/dev/null", "/dev/stdout", "/dev/stderr", substitutedFile}
	// throughProcess finds a path that enters /proc or /dev and leaves again. Their links lead elsewhere for each process.
	throughProcess = regexp.MustCompile(`/(proc|dev)/(.*/)?\.\.(/|$)`)
)

// substitutedFile stands for the pipe of a process substitution.
const substitutedFile = "/dev/fd/63"

func isStream(path string) bool { return streams.MatchString(path) }

func (in *inspection) locate(written string) place {
	clean := path.Clean(written)
	asWritten := place{paths: []string{clean}}
	switch {
	case isStream(written):
		return asWritten
	case strings.HasPrefix(clean, "/dev/") || strings.HasPrefix(clean, "/proc/") || throughProcess.MatchString(written):
		in.unknown("%.80q is a device, a socket or a view of the process that opens it", clean)
		return asWritten
	case in.command.Disk == nil:
		return asWritten
	}
	answer := in.look(Question{Kind: Locate, Path: written})
	switch len(answer) {
	case 0:
		in.unknown("the tool host has not said where %.80q leads", written)
		return asWritten
	case 1:
		return place{FileKind(answer[0]), asWritten.paths}
	}
	return place{FileKind(answer[0]), answer[1:]}
}

func (in *inspection) look(q Question) []string {
	answer, ok := in.command.Disk.Look(q)
	in.steps += len(answer)
	if !ok {
		in.unknown("the tool host could not look through %.80q", q.Path)
	}
	return answer
}

// touch records an access to a path, and to wherever it leads.
func (in *inspection) touch(action writv1.Action, written string, tree bool) place {
	p := in.locate(written)
	for _, each := range p.paths {
		if !isStream(written) {
			in.add(Access{Action: action, Type: FileType, Value: each, Tree: tree && p.kind != File})
		}
	}
	return p
}

func (in *inspection) hasWritten() bool {
	return slices.ContainsFunc(in.Accesses, func(a Access) bool { return a.Action == Write })
}

// absolute does not clean the path, since the system takes .. after links.
func (v *invocation) absolute(text string) (_ string, ok bool) {
	switch {
	case path.IsAbs(text):
		return text, true
	case strings.HasPrefix(text, "~"):
		v.unknown("%s may read %.60q as a home folder", v.name, text)
	case v.state.dir == "":
		v.unknown("the folder in which %s runs is not known", v.name)
	case text == ".":
		return v.state.dir, true
	default:
		return strings.TrimSuffix(v.state.dir, "/") + "/" + strings.TrimPrefix(text, "./"), true
	}
	return "", false
}

// file judges an argument that names a file.
func (v *invocation) file(r role, text string) {
	if text == "" || text == "-" && r == roleRead { // Standard input.
		return
	}
	written, ok := v.absolute(text)
	if !ok {
		return
	}
	if actionOf(r) == Write && strings.HasPrefix(path.Base(written), "-") && path.Base(written) != "-" {
		v.unknown("a glob would turn the file %.60q into an option", text)
	}
	// Writing to /dev/stdin opens whichever file is being read, and removing a device is no mere write.
	if isStream(written) && actionOf(r) == Write && (r != roleWrite || !slices.Contains(sinks, written)) {
		v.unknown("%s would change %s", v.name, written)
	}
	switch r {
	case roleDirectory:
		v.state.dir = v.touch(List, written, false).target()
	case roleReadTree, roleSearch, roleFollowTree:
		q := v.filter
		if v.unfiltered {
			q.Names = nil
		}
		q.Unignored, q.Links = r == roleSearch && !v.included, r == roleFollowTree
		v.readTree(written, q)
		v.sources = append(v.sources, text)
	case roleMove:
		v.readTree(written, Question{Links: true})
		v.touch(Write, written, true)
		v.sources = append(v.sources, text)
	case roleDestination:
		v.destination(written)
	default:
		v.touch(actionOf(r), written, r == roleWriteTree)
	}
}

// readTree records a read of everything below a path, and of each secret file and outward link there by name.
func (v *invocation) readTree(written string, q Question) {
	p := v.touch(Read, written, true)
	if p.kind != Folder {
		return
	}
	q.Kind, q.Path = Notable, p.target()
	for _, notable := range v.look(q) {
		v.add(Access{Action: Read, Type: FileType, Value: notable, Tree: true})
	}
}

// destination judges the last operand of cp or mv, which is the new name or the folder that gets it.
func (v *invocation) destination(written string) {
	kind := v.locate(written).kind
	if kind != Folder || v.hasWrittenTree(written) {
		v.touch(Write, written, true)
	}
	for _, source := range v.sources {
		if kind == File {
			return
		}
		name := source[strings.LastIndexByte(strings.TrimRight(source, "/"), '/')+1:]
		if strings.HasSuffix(source, "/") && kind == Folder {
			v.touch(Write, written, false) // BSD's cp copies what is in the folder.
		}
		target := v.touch(Write, written+"/"+strings.TrimRight(name, "/"), true)
		if target.kind == Folder { // A copy into a folder writes through the links that are there.
			for _, notable := range v.look(Question{Kind: Notable, Path: target.target(), Links: true}) {
				v.add(Access{Action: Write, Type: FileType, Value: notable, Tree: true})
			}
		}
	}
}

// hasWrittenTree reports whether the command may already have removed or replaced the path.
func (in *inspection) hasWrittenTree(written string) bool {
	target := in.locate(written).target()
	return slices.ContainsFunc(in.Accesses, func(a Access) bool { return a.Action == Write && a.Tree && Within(a.Value, target) })
}

// Within reports whether a clean path is the folder or below it.
func Within(folder, path string) bool {
	return path == folder || strings.HasPrefix(path, strings.TrimSuffix(folder, "/")+"/")
}

const maxPathBytes = 4096

// argument judges text that a program may take as a path, whole or in part, as in --out=FILE or HEAD:FILE.
func (v *invocation) argument(text string) {
	if len(text) > maxPathBytes && strings.Contains(text, "\n") {
		return
	}
	pieces := strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune("=:,@", r) })
	switch {
	case strings.Contains(text, "://") && !strings.Contains(text, "file://"):
		return
	case strings.HasPrefix(text, "--"):
		pieces = pieces[1:]
	case strings.HasPrefix(text, "-"):
		pieces[0] = pieces[0][min(2, len(pieces[0])):]
	case len(pieces) > 1:
		pieces = append(pieces, text)
	}
	for _, piece := range pieces {
		if piece == "" || strings.ContainsAny(piece, "\n\\") || len(piece) > 255 && !strings.Contains(piece, "/") || !v.step() {
			continue
		}
		written, ok := v.absolute(piece)
		if !ok {
			continue
		}
		leaves := path.IsAbs(piece) || slices.Contains(strings.Split(piece, "/"), "..")
		p := v.locate(written)
		unseen := p.kind == "" && strings.ContainsAny(piece, "./") && !strings.Contains(piece, " ")
		if leaves || unseen || p.exists() || strings.HasPrefix(piece, ".") || p.target() != path.Clean(written) {
			v.touch(Read, written, false)
		}
	}
}
