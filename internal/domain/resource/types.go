// Package resource normalises what a call touches and matches it against the patterns on a ticket.
//
// Two laws hold for every kind. If one pattern covers another, it matches whatever the other matches.
// A normalised resource, read as a pattern, matches only itself: no value can become a wildcard.
package resource

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/writ/writ/proto/writv1"
)

// Kind says how a type's values are parsed and which patterns it has.
type Kind string

// The kinds.
const (
	ID    Kind = "id"
	Text  Kind = "text"
	Path  Kind = "path"
	Email Kind = "email"
	Host  Kind = "host"
)

// Values lists the kinds.
func (Kind) Values() []string {
	return []string{string(ID), string(Text), string(Path), string(Email), string(Host)}
}

// Type is a resource type that a bundle declares.
type Type struct {
	Kind Kind
	// Base is the folder that relative paths start from. Without one they are refused.
	Base string
	// DefaultScheme is the scheme of a URL that has none. Without one such a URL is refused.
	DefaultScheme string
	// Remote is set for paths that are not on the tool host's disk, so that it leaves them as they are.
	Remote bool
	// Otherwise names the type that takes a value which does not fit the kind. Without one it is refused.
	Otherwise string
}

// Validate refuses an unknown kind and an option that is wrong or belongs to another kind.
func (t Type) Validate() error {
	switch t.Kind {
	case ID, Text, Path, Email, Host:
	default:
		return fmt.Errorf("%.60q is not a kind of resource; the kinds are %s", t.Kind, strings.Join(t.Kind.Values(), ", "))
	}
	if t.Remote && t.Kind != Path {
		return errors.New("only the kind path can be local or not")
	}
	if t.Otherwise != "" && t.Kind != Email && t.Kind != Host {
		return errors.New("only the kinds email and host have an otherwise")
	}
	if t.Base != "" {
		if t.Kind != Path {
			return errors.New("only the kind path has a base")
		}
		_, err := cleanPath(t.Base, "")
		if err = cmp.Or(CheckWritten(t.Base), err); err != nil {
			return fmt.Errorf("base: %w", err)
		}
	}
	if t.DefaultScheme != "" {
		if t.Kind != Host {
			return errors.New("only the kind host has a default_scheme")
		}
		if t.DefaultScheme != "http" && t.DefaultScheme != "https" {
			return errors.New("default_scheme must be http or https")
		}
	}
	return nil
}

// Types holds valid types by name.
type Types map[string]Type

// Resource normalises a call's value. Its errors never repeat the value, which may hold a secret.
func (ts Types) Resource(typeName, value string) (writv1.Resource, error) {
	t, ok := ts[typeName]
	if !ok {
		return "", undeclared(typeName)
	}
	value, err := t.value(value)
	if err != nil {
		return "", err
	}
	return writv1.Resource(typeName + ":" + value), nil
}

// Pattern checks and normalises a ticket's pattern. Its errors are writv1.InvalidRequest failures.
func (ts Types) Pattern(p writv1.Pattern) (writv1.Pattern, error) {
	typeName, text, ok := strings.Cut(string(p), ":")
	t, declared := ts[typeName]
	var err error
	switch {
	case !ok:
		err = errors.New("it must be written type:value")
	case !declared:
		err = undeclared(typeName)
	default:
		text, err = t.pattern(text)
	}
	if err != nil {
		return "", writv1.InvalidRequest.Errorf("the resource %.200q: %v", p, err)
	}
	return writv1.Pattern(typeName + ":" + text), nil
}

// Matches reports whether a normalised pattern matches a normalised resource. An undeclared type matches nothing.
func (ts Types) Matches(p writv1.Pattern, r writv1.Resource) bool {
	return ts.Covers(p, writv1.Pattern(r))
}

// Covers reports whether outer matches everything that inner does. Both are normalised.
func (ts Types) Covers(outer, inner writv1.Pattern) bool {
	typeName, wide, _ := strings.Cut(string(outer), ":")
	innerType, narrow, _ := strings.Cut(string(inner), ":")
	if typeName != innerType {
		return false
	}
	switch ts[typeName].Kind {
	case ID:
		return wide == narrow || wide == "*" && !strings.Contains(narrow, ":")
	case Text:
		return wide == narrow || wide == "*"
	case Path:
		return wide == narrow || pathCovers(wide, narrow)
	case Email, Host:
		// What follows the star is empty or starts with @ or a dot, so a look-alike name cannot end with it.
		suffix, wild := strings.CutPrefix(wide, "*")
		return wide == narrow || wild && strings.HasSuffix(narrow, suffix)
	}
	return false
}

// Exact reports whether a normalised pattern matches just one resource, which is then spelt the same.
func (ts Types) Exact(p writv1.Pattern) bool {
	typeName, text, _ := strings.Cut(string(p), ":")
	switch ts[typeName].Kind {
	case ID, Text:
		return text != "*"
	case Path:
		_, wildcard := cutWildcard(text)
		return wildcard == ""
	case Email, Host:
		return !strings.HasPrefix(text, "*")
	}
	return false
}

func undeclared(typeName string) error {
	return fmt.Errorf("the resource type %.100q is not declared", typeName)
}

func checkText(s string) error {
	if s == "" {
		return errors.New("the value is empty")
	}
	if !utf8.ValidString(s) {
		return errors.New("the value is not valid UTF-8")
	}
	return nil
}

func (t Type) value(s string) (string, error) {
	if err := checkText(s); err != nil {
		return "", err
	}
	switch t.Kind {
	case Path:
		return pathValue(s, t.Base)
	case Email:
		address, _, err := ParseEmail(s)
		return address, err
	case Host:
		return ParseHost(s, t.DefaultScheme)
	}
	if s == "*" {
		return "", errors.New("the value may not be *")
	}
	return s, nil
}

func (t Type) pattern(s string) (string, error) {
	if err := checkText(s); err != nil {
		return "", err
	}
	switch {
	case t.Kind == Path:
		return pathPattern(s, t.Base)
	case t.Kind == Email && s != "*":
		return emailPattern(s)
	case t.Kind == Host && s != "*":
		return hostPattern(s)
	}
	return s, nil
}
