package shellguard

import (
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/writ/writ/internal/domain/resource"
	"github.com/writ/writ/proto/writv1"
)

// role is what a program does with an argument. docs/shell.md describes each.
type role string

const (
	roleText     role = "text"
	roleWord     role = "word"
	roleFormat   role = "format"
	roleArgument role = "argument"
	roleUnknown  role = "unknown"

	roleList        role = "list"
	roleRead        role = "read"
	roleWrite       role = "write"
	roleRemove      role = "remove"
	roleReadTree    role = "read_tree"
	roleFollowTree  role = "follow_tree"
	roleSearch      role = "search"
	roleWriteTree   role = "write_tree"
	roleMove        role = "move"
	roleDestination role = "destination"
	roleDirectory   role = "directory"
	roleInclude     role = "include"
	roleExclude     role = "exclude"
	roleSkip        role = "skip"

	roleScript      role = "script"
	roleShell       role = "shell"
	roleCommand     role = "command"
	roleAssignments role = "env_command"
	roleSetting     role = "setting"
	roleSed         role = "sed"
	roleAwk         role = "awk"
	roleJq          role = "jq"

	roleFetch    role = "fetch"
	roleDownload role = "download"
	roleSend     role = "send"
	roleRemote   role = "remote"
	rolePackage  role = "package"
	roleTarget   role = "target"

	roleBranch   role = "branch"
	roleRevision role = "revision"
	roleDiscard  role = "discard"
	rolePathspec role = "pathspec"
)

var roles = []role{
	roleText, roleWord, roleArgument, roleUnknown, roleList, roleRead, roleWrite, roleReadTree, roleFollowTree, roleSearch, roleWriteTree,
	roleMove, roleDestination, roleDirectory, roleInclude, roleExclude, roleSkip, roleScript, roleShell, roleCommand, roleAssignments,
	roleSetting, roleSed, roleAwk, roleJq, roleFetch, roleDownload, roleSend, roleRemote, rolePackage, roleTarget, roleBranch, roleRevision,
	roleDiscard, rolePathspec, roleRemove, roleFormat,
}

var (
	plainWord    = regexp.MustCompile(`^[\pL\pN_][\pL\pN_./@:,^~-]*$`)
	publishing   = regexp.MustCompile(`(?i)(^|[-_:])(publish|deploy|release|upload)`)
	remoteName   = regexp.MustCompile(`^\w[\w-]*$`)
	variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	// onlyBash finds syntax that a plain sh reads as something else.
	onlyBash = regexp.MustCompile(`&>|\[\[|(^|[^$])\(\(|\$['"\[]|\{\S*(,|\.\.)`)
	// plainGlob is a pattern for names that every program reads alike.
	plainGlob = regexp.MustCompile(`^[\w.*?-]+$`)
)

// apply judges one argument.
func (v *invocation) apply(r role, w word) {
	switch {
	case r == roleText:
	case !v.step():
	case w.kind == literal:
		v.applyText(r, w.text)
	case w.kind == matches:
		for _, name := range w.names {
			v.applyText(r, name)
		}
	case w.kind == searched:
		v.applyFound(r, w.found)
	default:
		v.unknown("an argument of %s is computed, and could name a program, a file or a host", v.name)
		if r == roleDirectory {
			v.state.dir = ""
		}
	}
}

func (v *invocation) applyText(r role, text string) {
	switch r {
	case roleWord:
		v.require(plainWord.MatchString(text) && !strings.Contains(text, ".."), text)
	case roleFormat:
		v.require(strings.HasPrefix(text, "+"), text) // Given anything else, date sets the clock.
	case roleSetting:
		v.require(slices.Contains(harmlessSettings, text), text)
	case roleSed:
		v.require(plainSed(text), text)
	case roleAwk:
		v.require(plainAwk(text), text)
	case roleJq:
		v.require(!jqReaches.MatchString(text), text)
	case roleArgument:
		v.argument(text)
	case roleInclude:
		v.filter.Names = append(v.filter.Names, text)
		v.included = v.included || !strings.HasPrefix(text, "!")
		v.unfiltered = v.unfiltered || !plainGlob.MatchString(text)
	case roleExclude:
		v.unfiltered = true // After one, grep reads the files that no pattern matches.
	case roleSkip:
		if plainGlob.MatchString(text) {
			v.filter.Skip = append(v.filter.Skip, text)
		}
	case roleScript:
		v.runScript(text)
	case roleShell:
		v.require(v.name == "bash" || v.name == "zsh" || !onlyBash.MatchString(text), text)
		v.script(text, state{dir: v.state.dir, unlisted: v.state.unlisted})
	case roleFetch, roleDownload, roleSend:
		v.contact(r, text)
	case roleRemote:
		if !remoteName.MatchString(text) {
			v.require(strings.Contains(text, "://"), text)
			v.contact(roleFetch, text)
		}
	case roleBranch:
		v.branchOrPath(text)
	case roleRevision:
		// Given a file, git reset only unstages it. Given a commit other than HEAD, it moves the branch.
		if written, ok := v.absolute(text); ok && text != "HEAD" && !v.locate(written).exists() {
			v.does(Rewrite)
		}
	case roleDiscard:
		v.does(Rewrite)
		v.argument(text)
	case rolePathspec:
		v.require(!strings.ContainsAny(text, `*?[:\`), text) // git expands these itself.
		v.file(roleWriteTree, text)
	case rolePackage:
		v.does(Install)
	case roleTarget:
		v.require(plainWord.MatchString(text) && !strings.Contains(text, ".."), text)
		if publishing.MatchString(text) {
			v.does(Publish)
		}
	case roleUnknown, roleCommand, roleAssignments:
		v.require(false, text)
	default:
		v.file(r, text)
	}
}

func (v *invocation) require(known bool, text string) {
	if !known {
		v.unknown("what %s does with %.60q cannot be known", v.name, text)
	}
}

func (v *invocation) contact(r role, address string) {
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	parsed, err := url.Parse(address)
	if _, hostErr := resource.ParseHost(address, ""); err != nil || hostErr != nil || strings.ContainsAny(parsed.Path+parsed.RawQuery+parsed.Fragment, "{[") {
		v.require(false, address)
		return
	}
	v.add(Access{Action: Fetch, Type: HostType, Value: address})
	switch r {
	case roleSend:
		v.add(Access{Action: Send, Type: HostType, Value: address})
	case roleDownload:
		name := path.Base(parsed.Path)
		v.require(!strings.ContainsAny(address, "%?#") && name != "." && name != "/", address)
		v.file(roleWrite, "./"+name)
	}
}

// branchOrPath judges what git checkout is given: a branch is switched to, but a file loses its changes.
func (v *invocation) branchOrPath(text string) {
	if text == "-" {
		return
	}
	written, ok := v.absolute(text)
	if !ok {
		return
	}
	p := v.locate(written)
	if !plainWord.MatchString(text) || p.exists() || p.kind == "" && strings.Contains(text, ".") || v.hasWritten() {
		v.does(Rewrite)
		v.argument(text)
	}
}

// runFile judges a program that is named by its path. Where a link leads is left out: a virtual environment's python is one.
func (v *invocation) runFile(text string) {
	v.does(Run)
	if written, ok := v.absolute(text); ok {
		v.add(Access{Action: Read, Type: FileType, Value: v.locate(written).paths[0]})
	}
}

func (v *invocation) runScript(text string) {
	v.does(Run)
	written, ok := v.absolute(text)
	if !ok {
		return
	}
	script := v.touch(Read, written, false)
	if text == "-" || isStream(script.target()) {
		v.unknown("%s reads its code from its input", v.name)
	}
	// To a shell, +x is an option. To go run, a name with @ is a module to download.
	v.require(!strings.HasPrefix(text, "+") && (script.exists() || !strings.Contains(text, "@")), text)
}

// actionOf is what a role for files does to them.
func actionOf(r role) writv1.Action {
	switch r {
	case roleList, roleDirectory:
		return List
	case roleWrite, roleRemove, roleWriteTree, roleMove, roleDestination:
		return Write
	}
	return Read
}
