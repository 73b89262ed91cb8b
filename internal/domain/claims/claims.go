// Package claims reads a person or a workload from the claims of a token that has been verified.
package claims

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/proto/writv1"
)

// Set is a token's claims.
type Set jsonvalue.Object

// Get gives a claim, or nil. An email address counts only if the provider has verified it, since many let people type any.
func (s Set) Get(name writv1.ClaimName) any {
	value, _ := s.find(name)
	return value
}

func (s Set) find(name writv1.ClaimName) (value any, path []string) {
	if name == "email" && !isTrue(s["email_verified"]) && !isTrue(s["xms_edov"]) { // The second is Entra's.
		return nil, nil
	}
	return find(s, string(name))
}

func isTrue(claim any) bool { return claim == true || claim == "true" }

// find takes a dot for a step into an object, or for part of a name, as in kubernetes.io.namespace. Longer names come first.
func find(object jsonvalue.Object, name string) (value any, path []string) {
	if value := object[name]; value != nil {
		return value, []string{name}
	}
	for dot := strings.LastIndex(name, "."); dot > 0; dot = strings.LastIndex(name[:dot], ".") {
		if inner, nested := object[name[:dot]].(jsonvalue.Object); nested {
			if value, rest := find(inner, name[dot+1:]); value != nil {
				return value, append([]string{name[:dot]}, rest...)
			}
		}
	}
	return nil, nil
}

// Text gives a claim that is a string or a number, and otherwise "".
func (s Set) Text(name writv1.ClaimName) string { return text(s.Get(name)) }

func text(claim any) string {
	if number, ok := claim.(jsonvalue.Number); ok {
		return number.String()
	}
	plain, _ := claim.(string)
	return plain
}

// Texts gives the strings, numbers and booleans of a list. A claim that is no list is a list of one.
func (s Set) Texts(name writv1.ClaimName) (texts []string) {
	values, isList := s.Get(name).([]any)
	if !isList {
		values = []any{s.Get(name)}
	}
	for _, value := range values {
		if truth, isBool := value.(bool); isBool {
			value = strconv.FormatBool(truth)
		}
		if one := text(value); one != "" {
			texts = append(texts, one)
		}
	}
	return texts
}

// Time gives a claim such as exp, to the second, or zero.
func (s Set) Time(name writv1.ClaimName) writv1.Time {
	const latest = 1 << 37 // Seconds, which fit a Time.
	number, _ := s.Get(name).(jsonvalue.Number)
	seconds, _ := number.Float64()
	return writv1.Time(0).Add(writv1.Duration(min(max(seconds, 0), latest)) * writv1.Second)
}

// Lacks reports whether any of the claims is missing.
func (s Set) Lacks(names ...writv1.ClaimName) bool {
	return slices.ContainsFunc(names, func(name writv1.ClaimName) bool { return s.Get(name) == nil })
}

// With adds the claims of a userinfo answer that the token lacks. An address and the word on it stay together.
func (s Set) With(info Set) Set {
	all := maps.Clone(info)
	maps.Copy(all, s)
	if s["email"] != nil && s["email"] != info["email"] {
		all["email_verified"], all["xms_edov"] = s["email_verified"], s["xms_edov"]
	} else if s["email"] == nil {
		all["email_verified"], all["xms_edov"] = info["email_verified"], info["xms_edov"]
	}
	return all
}

// Person gives an id and attributes, as conditions read them. A nested claim stays nested: user.realm_access.roles.
func (s Set) Person(idClaim writv1.ClaimName, attributes []writv1.ClaimName) (writv1.JSON, error) {
	id := s.Text(idClaim)
	switch {
	case id == "" && idClaim == "email":
		return nil, writv1.Unauthenticated.Errorf("the identity provider gave no email address that it has verified")
	case id == "":
		return nil, writv1.Unauthenticated.Errorf("the identity provider gave no claim %q, which holds a person's id", idClaim)
	}
	person := jsonvalue.Object{}
	for _, name := range attributes {
		if value, path := s.find(name); value != nil {
			person = placed(person, path, value)
		} else if s.Get("_claim_names."+name) != nil || name == "groups" && isTrue(s["hasgroups"]) {
			// A rule against a group would not see it.
			return nil, writv1.Unauthenticated.Errorf("the identity provider left %q out as too long: have it send only the groups assigned to writ", name)
		}
	}
	person["id"] = id
	return jsonvalue.Encode(person), nil
}

// placed copies what it changes, which may be part of the claims.
func placed(object jsonvalue.Object, path []string, value any) jsonvalue.Object {
	if len(path) > 1 {
		inner, _ := object[path[0]].(jsonvalue.Object)
		value = placed(inner, path[1:], value)
	}
	changed := jsonvalue.Object{}
	maps.Copy(changed, object)
	changed[path[0]] = value
	return changed
}

// CheckAttributes refuses names that could never become attributes.
func CheckAttributes(names []writv1.ClaimName) error {
	for _, name := range names {
		if name == "id" || strings.HasPrefix(string(name), "id.") {
			return writv1.InvalidRequest.Errorf(`an attribute cannot be named "id": that is the id claim's`)
		}
	}
	return nil
}

// Fits reports whether the claims have every wanted value, exactly. A wanted object names nested claims.
func (s Set) Fits(wanted jsonvalue.Object) bool {
	for name, want := range wanted {
		got := s.Get(writv1.ClaimName(name))
		if inner, nested := want.(jsonvalue.Object); nested {
			if object, _ := got.(jsonvalue.Object); !Set(object).Fits(inner) {
				return false
			}
		} else if got == nil || jsonvalue.Digest(got) != jsonvalue.Digest(want) {
			return false
		}
	}
	return len(wanted) > 0
}

// CheckWanted refuses what would fit no token, or is probably an unset variable.
func CheckWanted(wanted jsonvalue.Object) error {
	if len(wanted) == 0 {
		return writv1.InvalidRequest.Errorf("claims needs at least one claim and its value, and so does each object inside it")
	}
	for name, want := range wanted {
		if want == nil || want == "" {
			return writv1.InvalidRequest.Errorf("the claim %.100q has no value", name)
		}
		if inner, nested := want.(jsonvalue.Object); nested {
			if err := CheckWanted(inner); err != nil {
				return err
			}
		}
	}
	return nil
}
