package console

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/writ/writ/internal/domain/textdiff"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

const (
	linesOnPage   = 1000
	versionsShown = 20
)

type policyView struct {
	Version  writv1.PolicyVersion
	Versions []*writv1.PolicyVersionInfo
	// OlderVersions is the address of the next page of versions.
	OlderVersions string
	Files         []link
	// Lines are one page of the file.
	Lines []sourceLine
	Pager pager
	// Line is the one that the address points at, or 0.
	Line int
}

type sourceLine struct {
	Number int
	Text   string
}

// policy reads a version, or for 0 the active one. The API keeps that to admins; the console shows it to auditors, who can change nothing.
func (v *visit) policy(version int64) (*writv1.PolicyGetReply, error) {
	return call(v, writv1.RoleAdmin, api.PolicyGet, &writv1.PolicyGetRequest{Version: writv1.PolicyVersion(version)})
}

// policyPage shows one file of a version. The parameter "at" is FILE or FILE:LINE.
func policyPage(v *visit) (*page, error) {
	versions, err := call(v, writv1.RoleAdmin, api.PolicyList, &writv1.PolicyListRequest{Limit: versionsShown, Cursor: v.r.FormValue("cursor")})
	if err != nil {
		return nil, err
	}
	view := &policyView{Versions: versions.Versions}
	p := &page{template: "policy", Title: "Policy", Section: "policy", Data: view}
	if len(versions.Versions) == 0 {
		return p, nil
	}
	if versions.Cursor != "" {
		view.OlderVersions = v.here("cursor", versions.Cursor)
	}
	version, err := v.number("version")
	if err != nil {
		return nil, err
	}
	bundle, err := v.policy(version)
	if err != nil {
		return nil, err
	}
	view.Version = bundle.Version
	file, line := place(bundle.Files, v.r.FormValue("at"))
	for _, name := range slices.Sorted(maps.Keys(bundle.Files)) {
		file = cmp.Or(file, name)
		view.Files = append(view.Files, link{name, v.here("at", name), name == file})
	}
	view.Line = line
	first, number := (max(line, 1)-1)/linesOnPage*linesOnPage+1, 0
	if first > 1 {
		view.Pager.Previous = v.here("at", file+":"+strconv.Itoa(first-1))
	}
	for text := range strings.Lines(source(bundle.Files[file])) {
		number++
		if number == first+linesOnPage {
			view.Pager.Next = v.here("at", file+":"+strconv.Itoa(number))
			break
		}
		if number >= first {
			view.Lines = append(view.Lines, sourceLine{number, strings.TrimSuffix(text, "\n")})
		}
	}
	return p, nil
}

// place gives no file for one that the bundle lacks.
func place(files map[string]string, at string) (file string, line int) {
	if _, found := files[at]; found {
		return at, 0
	}
	colon := max(0, strings.LastIndexByte(at, ':'))
	if _, found := files[at[:colon]]; !found {
		return "", 0
	}
	line, _ = strconv.Atoi(at[colon+1:])
	return at[:colon], line
}

// source keeps an editor's line endings from hiding what a file says.
func source(text string) string {
	return strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n")
}

type changesView struct {
	From, To writv1.PolicyVersion
	Files    []changedFile
	// Cut says that there are more changed lines than are shown.
	Cut bool
}

type changedFile struct {
	Name  string
	Lines []textdiff.Line
}

// policyChangesPage compares the version "new", or the active one, with "old", or the one before it.
func policyChangesPage(v *visit) (*page, error) {
	newer, newerErr := v.number("new")
	older, olderErr := v.number("old")
	if err := cmp.Or(newerErr, olderErr); err != nil {
		return nil, err
	}
	to, err := v.policy(newer)
	if err != nil {
		return nil, err
	}
	from, err := v.policy(cmp.Or(older, max(1, int64(to.Version)-1)))
	if err != nil {
		return nil, err
	}
	view, room := changesView{From: from.Version, To: to.Version}, 2*linesOnPage
	names := slices.AppendSeq(slices.Collect(maps.Keys(from.Files)), maps.Keys(to.Files))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		lines := textdiff.Lines(source(from.Files[name]), source(to.Files[name]))
		if len(lines) > room {
			lines, view.Cut = lines[:room], true
		}
		if len(lines) > 0 {
			view.Files, room = append(view.Files, changedFile{name, lines}), room-len(lines)
		}
	}
	return &page{template: "changes", Title: "Policy changes", Section: "policy", Data: view}, nil
}
