package review

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/domain/textdiff"
	"github.com/writ/writ/proto/writv1"
)

// Edit is the difference between two arguments that hold an old text and a new one.
type Edit struct {
	// Old and New name the arguments.
	Old, New string
	Lines    []textdiff.Line
}

// What bounds the differences. They are an aid: the arguments are always shown in full as well.
const (
	mostEdits     = 50
	mostEditBytes = 256 << 10
)

// editWords are the words by which the two arguments' names differ, as in old_string and new_string.
var editWords = [][2]string{{"old", "new"}, {"before", "after"}, {"search", "replace"}, {"find", "replace"}, {"original", "updated"}}

// Edits finds the edits among a call's arguments, at any depth.
func Edits(params writv1.JSON) []Edit {
	if len(params) > mostEditBytes {
		return nil
	}
	object, _ := jsonvalue.ParseObject(params) // What is no object has no edits.
	return appendEdits(nil, "", object)
}

func appendEdits(edits []Edit, at string, value any) []Edit {
	switch value := value.(type) {
	case []any:
		for i, item := range value {
			edits = appendEdits(edits, at+strconv.Itoa(i)+".", item)
		}
	case jsonvalue.Object:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			before, isText := value[name].(string)
			other := counterpart(name)
			after, paired := value[other].(string)
			if isText && paired && other != "" && before != after && len(edits) < mostEdits {
				edits = append(edits, Edit{at + name, at + other, textdiff.Lines(before, after)})
			}
			edits = appendEdits(edits, at+name+".", value[name])
		}
	}
	return edits
}

func counterpart(name string) string {
	for _, words := range editWords {
		if rest, found := strings.CutPrefix(name, words[0]); found {
			return words[1] + rest
		}
		if rest, found := strings.CutSuffix(name, "_"+words[0]); found {
			return rest + "_" + words[1]
		}
	}
	return ""
}
