package mcptool

import (
	"bytes"
	"maps"
	"slices"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/domain/policy"
)

func pinOf(fields jsonvalue.Object) policy.Pin {
	name, _ := fields["name"].(string)
	return policy.Pin("v1:" + jsonvalue.Digest("writ.pin.v1",
		name, fields["title"], fields["description"], fields["inputSchema"], fields["outputSchema"], fields["annotations"]))
}

// copyWithSets copies a tool, and gives the copy's lists under those keywords, whose order means nothing.
// Some servers write them in another order at each start.
func copyWithSets(fields jsonvalue.Object, keywords ...string) (_ jsonvalue.Object, sets [][]any) {
	var clone func(v any) any
	clone = func(v any) any {
		switch v := v.(type) {
		case []any:
			list := make([]any, len(v))
			for i, item := range v {
				list[i] = clone(item)
			}
			return list
		case jsonvalue.Object:
			object := maps.Clone(v)
			for key, value := range v {
				if key == "default" || key == "const" { // These hold values, whose order does mean something.
					continue
				}
				object[key] = clone(value)
				if list, _ := object[key].([]any); len(list) > 1 && slices.Contains(keywords, key) {
					sets = append(sets, list)
				}
			}
			return object
		}
		return v
	}
	return clone(fields).(jsonvalue.Object), sets
}

func sortAll(sets [][]any) {
	for _, set := range sets {
		slices.SortFunc(set, func(a, b any) int { return bytes.Compare(jsonvalue.Encode(a), jsonvalue.Encode(b)) })
	}
}

// maxSearchBytes bounds the text that is digested in search of the order in which a pin was made.
const maxSearchBytes = 32 << 20

// Fits reports whether the tool is the one that was pinned. A pin may have been made with the lists of required
// names in any order, so those are tried.
func (t *Tool) Fits(pin policy.Pin) bool {
	if pin == t.Pin {
		return true
	}
	fits, known := t.fits.Load(pin)
	if !known {
		fits = t.fields != nil && t.fitsInSomeOrder(pin)
		t.fits.Store(pin, fits)
	}
	return fits.(bool)
}

func (t *Tool) fitsInSomeOrder(pin policy.Pin) bool {
	fields, sets := copyWithSets(t.fields, "required")
	tries := maxSearchBytes/len(t.Text) + 1
	// search tries each order of rest and the sets after it, starting with the one that they have.
	var search func(rest []any, later [][]any) bool
	search = func(rest []any, later [][]any) bool {
		switch {
		case len(rest) == 0 && len(later) == 0:
			tries--
			return pinOf(fields) == pin
		case len(rest) == 0:
			return search(later[0], later[1:])
		}
		for i := 0; i < len(rest) && tries > 0; i++ {
			rest[0], rest[i] = rest[i], rest[0]
			if search(rest[1:], later) {
				return true
			}
			rest[0], rest[i] = rest[i], rest[0]
		}
		return false
	}
	return search(nil, sets)
}
