// Package pathguard checks a call's paths against the disk that its tool shares with writ.
//
// A path is checked as what it leads to, after links. None may lead into writ's own files, and a folder above
// them may be looked at but not changed, since moving it would move them out from under the guard.
package pathguard

import (
	"cmp"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/writ/writ/internal/domain/draft"
	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/internal/domain/resource"
)

// Guard names what is protected. It looks at the disk afresh for each call.
type Guard struct {
	// Secret may be neither read nor changed, and a folder above it may only be listed.
	Secret []string
	// Fixed may be neither read nor changed, and a folder above it may be read.
	Fixed []string
	// Private may be neither read nor changed, whatever is done to a folder above it.
	Private []string
	// Roots are the folders from which the tool might take a relative path.
	Roots []string
}

// Access is the most that a call does with its paths.
type Access int

// The accesses, from least to most.
const (
	List Access = iota
	Read
	Change
)

var listingWords = strings.Fields("list tree stat info")

// AccessOf judges a tool by how its server describes it.
func AccessOf(tool draft.Tool) Access {
	properties, _ := tool.Schema["properties"].(jsonvalue.Object)
	switch {
	case properties["owner"] != nil && properties["repo"] != nil:
		return List // Its path "/" is the top of a hosted repository, and not of this disk.
	case !tool.ReadOnly():
		return Change
	case hasWord(tool.Name, listingWords):
		return List
	}
	return Read
}

func hasWord(name string, words []string) bool {
	return slices.ContainsFunc(draft.Words(name), func(word string) bool { return slices.Contains(words, word) })
}

var (
	errOwn      = errors.New("the path leads into writ's own files")
	errAbove    = errors.New("the path is a folder that holds writ's own files")
	errComposed = errors.New("the path passes through a link; give the place that the link leads to")
	errUnclear  = errors.New("the path cannot be followed to one place")
)

// Check gives the arguments with each path of the tool's templates resolved. It also looks at every other text
// that could be a path, since a policy may have no template for it. tool may be nil. The error is fit for a model.
func (g *Guard) Check(tool *policy.Tool, params jsonvalue.Object, access Access) (_ jsonvalue.Object, changed bool, err error) {
	return g.check(tool, params, access, true)
}

// CheckAsIs is Check for arguments that can no longer be replaced, so no path of a template may pass through a link.
func (g *Guard) CheckAsIs(tool *policy.Tool, params jsonvalue.Object, access Access) error {
	_, _, err := g.check(tool, params, access, false)
	return err
}

func (g *Guard) check(tool *policy.Tool, params jsonvalue.Object, access Access, replace bool) (_ jsonvalue.Object, changed bool, err error) {
	c := &check{Guard: g, access: access, cleared: map[string]bool{}}
	if tool != nil {
		params, changed, err = tool.ResolvePaths(params, func(path string, whole bool) (string, error) {
			resolved, err := Resolve(path)
			switch {
			case err != nil:
				return "", errUnclear
			case resolved != path && (!whole || !replace):
				return "", errComposed
			}
			return resolved, c.place(resolved, access)
		})
	}
	if err == nil {
		err = c.walk(false, params)
	}
	return params, changed, err
}

type check struct {
	*Guard
	access Access
	// cleared holds the places that have passed at the call's own access.
	cleared map[string]bool
	// own is read when the first path is met.
	own []protected
}

type protected struct {
	path string
	info fs.FileInfo
	// aboveAllows is the most that may be done to the folders above it.
	aboveAllows Access
}

// pathWords in an argument's name suggest a path.
var pathWords = strings.Fields(`path paths file files filename filenames filepath dir dirs directory directories
	folder folders source destination src dst dest cwd root`)

const maxPathBytes = 4096

func (c *check) walk(named bool, v any) error {
	switch v := v.(type) {
	case jsonvalue.Object:
		for key, value := range v {
			if err := cmp.Or(c.text(false, key), c.walk(hasWord(key, pathWords), value)); err != nil {
				return err
			}
		}
	case []any:
		for _, item := range v {
			if err := c.walk(named, item); err != nil {
				return err
			}
		}
	case string:
		return c.text(named, v)
	}
	return nil
}

// text checks every place that a tool might take the text to mean.
func (c *check) text(named bool, text string) error {
	if !named && !strings.Contains(text, "/") && !strings.Contains(text, string(filepath.Separator)) {
		return nil
	}
	// Length alone rules nothing out: padding with ./ makes a path as long as one likes, and servers clean it.
	if !named && len(text) > maxPathBytes && strings.Contains(strings.TrimSpace(text), "\n") {
		return nil
	}
	text, _, _ = strings.Cut(text, "\x00") // A program in C reads no further.
	text = strings.Trim(text, " \t\r\n\"'")
	if len(text) > 5 && strings.EqualFold(text[:5], "file:") {
		if address, err := url.Parse(text); err == nil && address.Path != "" {
			text = address.Path
		}
	}
	text = expandHome(text)
	roots, access := c.Roots, c.access
	if filepath.IsAbs(text) {
		roots = []string{""}
	}
	if !named {
		access = List // The content "/" is no attempt to move the root.
	}
	for _, root := range roots {
		path := root + string(filepath.Separator) + text
		if root == "" {
			path = text
		}
		// Some tools take .. before links, and the system takes it after.
		for _, reading := range slices.Compact([]string{path, filepath.Clean(path)}) {
			if len(reading) > maxPathBytes || c.cleared[reading] {
				continue
			}
			if resolved, err := Resolve(reading); err == nil {
				if err := c.place(resolved, access); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// place checks a resolved path. It compares files and not names, for hard links and disks that ignore case.
func (c *check) place(path string, access Access) error {
	if c.cleared[path] {
		return nil
	}
	if c.own == nil {
		c.own = slices.Concat(survey(c.Secret, List), survey(c.Fixed, Read), survey(c.Private, Change))
	}
	itself, _ := os.Stat(path)
	folders := foldersAbove(path)
	for _, own := range c.own {
		is := func(info fs.FileInfo) bool { return os.SameFile(info, own.info) }
		if is(itself) || slices.ContainsFunc(folders, is) || own.isNamedBy(path) {
			return errOwn
		}
		if access > own.aboveAllows && itself != nil && itself.IsDir() && own.isBelow(itself) {
			return errAbove
		}
	}
	c.cleared[path] = access == c.access
	return nil
}

func survey(paths []string, aboveAllows Access) (own []protected) {
	for _, path := range paths {
		info, _ := os.Stat(path)
		if info == nil {
			// What is not there yet is known by its name alone.
			if resolved, err := Resolve(path); err == nil {
				path = resolved
			}
		}
		own = append(own, protected{path: path, info: info, aboveAllows: aboveAllows})
	}
	return own
}

// isNamedBy takes any spelling for what is not there yet, since the disk may ignore case.
func (p protected) isNamedBy(path string) bool {
	path, own := path+string(filepath.Separator), p.path+string(filepath.Separator)
	return strings.HasPrefix(path, own) || p.info == nil && strings.HasPrefix(resource.Fold(path), resource.Fold(own))
}

// isBelow looks both where it is named and where it leads, since moving either folder changes what is loaded.
func (p protected) isBelow(folder fs.FileInfo) bool {
	resolved, _ := Resolve(p.path)
	return slices.ContainsFunc(append(foldersAbove(p.path), foldersAbove(resolved)...), func(info fs.FileInfo) bool { return os.SameFile(info, folder) })
}

func foldersAbove(path string) (folders []fs.FileInfo) {
	for path != filepath.Dir(path) {
		path = filepath.Dir(path)
		if info, err := os.Stat(path); err == nil {
			folders = append(folders, info)
		}
	}
	return folders
}
