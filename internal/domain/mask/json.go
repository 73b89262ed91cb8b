// Package mask decides what the audit log may keep of users' JSON and text.
package mask

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/proto/writv1"
)

const (
	// MaxBytes is the most that is kept of one value.
	MaxBytes = 16 << 10
	// Hidden stands in for a secret.
	Hidden = "[masked]"

	// cutStart opens what is kept of a long value. The number is the version of that form.
	cutStart = `{"writ_cut":1,`
)

// Path names properties to hide, in any case. "[]" is any item of a list and "*" any key.
type Path []string

// Masker masks JSON.
type Masker struct {
	// Key keys the digest of a value that is cut, so that the log's readers cannot test guesses at its secrets.
	Key []byte
}

// JSON gives raw as one compact line without its secrets and the hidden paths. parsed is raw's parsed form, and is
// not changed; if it is nil, raw is parsed here, and none of its text is kept if that fails.
// A result past [MaxBytes] becomes {"writ_cut":1,"length":…,"digest":…,"prefix":…}, with the length and the
// HMAC-SHA-256 of raw and the start of the masked text. The result may be raw itself.
func (m Masker) JSON(raw writv1.JSON, parsed jsonvalue.Object, hidden []Path) writv1.JSON {
	if len(raw) == 0 {
		return raw
	}
	if parsed == nil {
		var err error
		if parsed, err = jsonvalue.ParseObject(raw); err != nil {
			return m.cut(raw, nil)
		}
	}
	kept := raw
	if masked, changed := maskObject(parsed, hidden); changed {
		kept = jsonvalue.Encode(masked)
	} else if !isCompact(raw) {
		kept = bytes.Clone(raw)
		if (*jsontext.Value)(&kept).Compact() != nil {
			return m.cut(raw, nil)
		}
	}
	if len(kept) > MaxBytes {
		return m.cut(raw, kept)
	}
	return kept
}

// Incomplete reports whether a recorded value was masked or cut. A value that itself spelt out one of the
// markers cannot be told from those, and counts too.
func Incomplete(recorded writv1.JSON) bool {
	return Cut(recorded) || bytes.Contains(recorded, []byte(Hidden))
}

func (m Masker) cut(raw, masked writv1.JSON) writv1.JSON {
	mac := hmac.New(sha256.New, m.Key)
	mac.Write(raw)
	out := strconv.AppendInt([]byte(cutStart+`"length":`), int64(len(raw)), 10)
	out = hex.AppendEncode(append(out, `,"digest":"`...), mac.Sum(nil))
	out = append(out, `","prefix":`...)
	// Compact JSON holds no control characters, so quoting lengthens only quotes and backslashes.
	end := 0
	for room := MaxBytes - len(out) - len(`""}`); end < len(masked) && room >= 2; end++ {
		room--
		if masked[end] == '"' || masked[end] == '\\' {
			room--
		}
	}
	prefix := truncate(string(masked[:min(end+1, len(masked))]), end)
	return append(append(out, jsonvalue.Encode(prefix)...), '}')
}

func isCompact(raw []byte) bool {
	inString := false
	for i := 0; i < len(raw); i++ {
		switch c := raw[i]; {
		case c == '\\':
			i++
		case c == '"':
			inString = !inString
		case c <= ' ' && !inString:
			return false
		}
	}
	return true
}

// maskValue copies only what it changes. The paths are relative to v.
func maskValue(v any, hidden []Path) (masked any, changed bool) {
	if slices.ContainsFunc(hidden, func(p Path) bool { return len(p) == 0 }) {
		return Hidden, true
	}
	// Refused calls are recorded too, so a value may lack the form that a path expects: an object may come as JSON
	// in a string, or without its list. There is then no telling which part is the secret.
	switch v := v.(type) {
	case string:
		if len(hidden) > 0 {
			return Hidden, true
		}
		if text := maskText(v); text != v {
			return text, true
		}
	case []any:
		items := descend(hidden, "[]", "[]")
		if len(items) == 0 && len(hidden) > 0 {
			return Hidden, true
		}
		if list, changed := maskList(v, items); changed {
			return list, true
		}
	case jsonvalue.Object:
		if len(hidden) > 0 && !slices.ContainsFunc(hidden, func(p Path) bool { return p[0] != "[]" }) {
			return Hidden, true
		}
		return maskObject(v, hidden)
	}
	return v, false
}

func descend(paths []Path, step, wildcard string) (below []Path) {
	for _, p := range paths {
		if len(p) > 0 && (strings.EqualFold(p[0], step) || p[0] == wildcard) {
			below = append(below, p[1:])
		}
	}
	return below
}

func maskList(list []any, hidden []Path) (masked []any, changed bool) {
	for i, item := range list {
		if item, changed := maskValue(item, hidden); changed {
			if masked == nil {
				masked = slices.Clone(list)
			}
			masked[i] = item
		}
	}
	return masked, masked != nil
}

func maskObject(object jsonvalue.Object, hidden []Path) (masked jsonvalue.Object, changed bool) {
	masked = object
	var secretKeys []string
	for key, value := range object {
		kept, differs := any(Hidden), true
		if !holdsSecret(object, key, value) {
			kept, differs = maskValue(value, descend(hidden, key, "*"))
		}
		if maskText(key) != key {
			secretKeys, differs = append(secretKeys, key), true
		}
		if differs {
			if !changed {
				masked, changed = maps.Clone(object), true
			}
			masked[key] = kept
		}
	}
	// Keys that hold a secret are numbered, since two of them may look the same once it is gone.
	slices.Sort(secretKeys)
	for i, key := range secretKeys {
		value := masked[key]
		delete(masked, key)
		masked[maskText(key)+" #"+strconv.Itoa(i+1)] = value
	}
	return masked, changed
}

func holdsSecret(object jsonvalue.Object, key string, value any) bool {
	_, isNumber := value.(jsonvalue.Number)
	if key != "value" && key != "Value" {
		return secretName(key, isNumber)
	}
	// Headers and variables often come as {"name": "Authorization", "value": …}.
	for _, label := range [...]string{"name", "key", "Name", "Key"} {
		if name, ok := object[label].(string); ok && secretName(name, isNumber) {
			return true
		}
	}
	return false
}
