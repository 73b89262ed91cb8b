package mask

import (
	"bytes"
	"slices"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/proto/writv1"
)

// Cut reports whether only the start of a recorded value was kept.
func Cut(recorded writv1.JSON) bool { return bytes.HasPrefix(recorded, []byte(cutStart)) }

// Hides reports whether any of what is at a path of a recorded value was masked, or what holds it was.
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
	return bytes.Contains(jsonvalue.Encode(recorded), []byte(Hidden))
}
