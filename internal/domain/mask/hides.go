package mask

import (
	"bytes"
	"slices"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/proto/writv1"
)

// Incomplete reports whether any of a recorded value was masked or cut. A value that itself spelt out one of the
// markers cannot be told from those, and counts too.
func Incomplete(recorded writv1.JSON) bool {
	return Shortened(recorded) || bytes.Contains(recorded, []byte(Hidden))
}

// Hides reports whether any of what is at a path of a recorded value was masked or shortened, or what holds it was.
func Hides(recorded any, path Path) bool {
	if len(path) > 0 {
		switch v := recorded.(type) {
		case []any:
			return slices.ContainsFunc(v, func(item any) bool { return Hides(item, path[1:]) })
		case jsonvalue.Object:
			if path[0] != "[]" {
				return Hides(v[path[0]], path[1:])
			}
		}
	}
	return Incomplete(jsonvalue.Encode(recorded))
}
