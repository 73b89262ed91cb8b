package policy

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/writ/writ/internal/domain/jsonvalue"
)

// argument is a path into a call's arguments, such as items[].id.
type argument []string

// eachItem is the step into every item of a list.
const eachItem = "[]"

func parseArgument(text string) (argument, error) {
	var path argument
	for part := range strings.SplitSeq(text, ".") {
		key, lists := part, 0
		for ; strings.HasSuffix(key, eachItem); lists++ {
			key = strings.TrimSuffix(key, eachItem)
		}
		if key == "" || key != strings.TrimSpace(key) || strings.ContainsAny(key, "[]{}?*") {
			return nil, fmt.Errorf("%.80q is not an argument such as amount, payee.iban or items[].id", text)
		}
		path = append(append(path, key), slices.Repeat([]string{eachItem}, lists)...)
	}
	return path, nil
}

func (a argument) String() string {
	return strings.ReplaceAll(strings.Join(a, "."), "."+eachItem, eachItem)
}

// list is the path up to its last list, or nothing.
func (a argument) list() argument {
	end := len(a)
	for end > 0 && a[end-1] != eachItem {
		end--
	}
	return a[:end]
}

// collection says how to gather an argument's values.
type collection struct {
	path argument
	// optional lets the argument be missing, null, an empty text or an empty list.
	optional bool
	// fallbacks holds the defaults that a tool may use in place of an optional argument, by where its path breaks off.
	fallbacks [][]any
	// whole keeps a list at the end of the path as one value.
	whole bool
	// integer is set if the schema takes only whole numbers there, so that 7.0 can only mean 7.
	integer bool
}

// from appends the argument's values in params.
func (c *collection) from(values []any, params jsonvalue.Object) ([]any, error) {
	return c.walk(values, params, c.path)
}

func (c *collection) walk(values []any, v any, rest argument) ([]any, error) {
	list, isList := v.([]any)
	switch {
	case c.optional && isEmpty(v):
		if c.fallbacks != nil {
			values = append(values, c.fallbacks[len(c.path)-len(rest)]...)
		}
		return values, nil
	case v == nil || isList && len(list) == 0:
		return nil, fmt.Errorf("%s is missing, null or an empty list", c.path)
	case len(rest) == 0 && isList && c.optional && slices.Contains(list, any("")):
		return c.walk(values, slices.DeleteFunc(slices.Clone(list), func(item any) bool { return item == "" }), rest)
	case len(rest) == 0 && isList && !c.whole:
		return append(values, list...), nil
	case len(rest) == 0:
		return append(values, v), nil
	case rest[0] == eachItem && isList:
		var err error
		for _, item := range list {
			if values, err = c.walk(values, item, rest[1:]); err != nil {
				return nil, err
			}
		}
		return values, nil
	}
	object, isObject := v.(jsonvalue.Object)
	if !isObject || rest[0] == eachItem {
		return nil, fmt.Errorf("the arguments do not have the form %s", c.path)
	}
	inner, present := object[rest[0]]
	if !present {
		// The schema refuses this only for an argument that it lists.
		for key := range object {
			if foldCase(key) == foldCase(rest[0]) {
				return nil, otherCase(key, rest[0])
			}
		}
	}
	return c.walk(values, inner, rest[1:])
}

func isEmpty(v any) bool {
	list, isList := v.([]any)
	return v == nil || v == "" || isList && len(list) == 0
}

// edit gives a value's replacement, and whether it is one. An absent value is nil.
type edit func(v any) (_ any, changed bool, _ error)

// rewrite edits each value at the path, copying only what changes. An absent list has no values to edit.
func (a argument) rewrite(v any, change edit) (any, bool, error) {
	if len(a) == 0 {
		return change(v)
	}
	if a[0] == eachItem {
		list, ok := v.([]any)
		if !ok && v != nil {
			return nil, false, fmt.Errorf("it is inside something that is not a list")
		}
		copied := false
		for i, item := range list {
			edited, changed, err := a[1:].rewrite(item, change)
			if err != nil {
				return nil, false, err
			}
			if changed {
				if !copied {
					list, copied = slices.Clone(list), true
				}
				list[i] = edited
			}
		}
		if !copied {
			return v, false, nil
		}
		return list, true, nil
	}
	object, ok := v.(jsonvalue.Object)
	if !ok && v != nil {
		return nil, false, fmt.Errorf("it is inside something that is not an object")
	}
	edited, changed, err := a[1:].rewrite(object[a[0]], change)
	if !changed || err != nil {
		return v, false, err
	}
	copied := make(jsonvalue.Object, len(object)+1)
	maps.Copy(copied, object)
	copied[a[0]] = edited
	return copied, true, nil
}
