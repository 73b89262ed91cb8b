// Package mask decides what the audit log may keep of users' JSON and text.
package mask

import (
	"bytes"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/proto/writv1"
)

// Hidden stands in for a secret.
const Hidden = "[masked]"

// Path names properties to hide, in any case. "[]" is any item of a list and "*" any key.
type Path []string

// Masker masks JSON.
type Masker struct {
	// Key keys the digest of a value that is cut, so that the log's readers cannot test guesses at its secrets.
	Key []byte
}

// JSON gives raw as one compact line without its secrets and the hidden paths. parsed is raw's parsed form, and is
// not changed; if it is nil, raw is parsed here, and none of its text is kept if that fails.
// Each string past [MaxBytes] is shortened by itself, and ends in "[cut: N bytes, digest …]". A result that is still past
// [MaxArgumentBytes] becomes {"writ_cut":1,"length":…,"digest":…,"prefix":…}, with the length and the HMAC-SHA-256
// of raw and the start of the masked text. The result may be raw itself.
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
	if masked, changed := m.object(parsed, hidden); changed {
		kept = jsonvalue.Encode(masked)
	} else if !isCompact(raw) {
		kept = bytes.Clone(raw)
		if (*jsontext.Value)(&kept).Compact() != nil {
			return m.cut(raw, nil)
		}
	}
	if len(kept) > MaxArgumentBytes {
		return m.cut(raw, kept)
	}
	return kept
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

// value copies only what it changes. key is the nearest key above v, and the paths are relative to v.
func (m Masker) value(key string, v any, hidden []Path) (masked any, changed bool) {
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
		// About one id in fifty that has sixteen digits would pass for a card's number.
		if text := m.text(v); text != v && (len(v) >= minToken || !allDigits(v) || !namesID(key)) {
			return text, true
		}
	case jsonvalue.Number:
		if len(v) >= minCardDigits && namesCard(key) {
			if text := maskText(string(v)); text != string(v) {
				return text, true
			}
		}
	case []any:
		items := descend(hidden, "[]", "[]")
		if len(items) == 0 && len(hidden) > 0 {
			return Hidden, true
		}
		if list, changed := m.list(key, v, items); changed {
			return list, true
		}
	case jsonvalue.Object:
		if len(hidden) > 0 && !slices.ContainsFunc(hidden, func(p Path) bool { return p[0] != "[]" }) {
			return Hidden, true
		}
		return m.object(v, hidden)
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

func (m Masker) list(key string, list []any, hidden []Path) (masked []any, changed bool) {
	for i, item := range list {
		if item, changed := m.value(key, item, hidden); changed {
			if masked == nil {
				masked = slices.Clone(list)
			}
			masked[i] = item
		}
	}
	return masked, masked != nil
}

func (m Masker) object(object jsonvalue.Object, hidden []Path) (masked jsonvalue.Object, changed bool) {
	masked = object
	var secretKeys []string
	for key, value := range object {
		kept, differs := any(Hidden), true
		if !holdsSecret(object, key, value) {
			kept, differs = m.value(key, value, descend(hidden, key, "*"))
		}
		if m.text(key) != key {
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
		masked[m.text(key)+" #"+strconv.Itoa(i+1)] = value
	}
	return masked, changed
}

func holdsSecret(object jsonvalue.Object, key string, value any) bool {
	if _, isSwitch := value.(bool); isSwitch || value == nil {
		return false
	}
	_, isNumber := value.(jsonvalue.Number)
	if key != "value" && key != "Value" {
		return secretName(key, isNumber)
	}
	// Headers and variables often come as {"name": "Authorization", "value": "…"}. The caller chooses that name, and
	// must not be able to hide an amount or a list with it.
	if _, isText := value.(string); !isText {
		return false
	}
	for _, label := range [...]string{"name", "key", "Name", "Key"} {
		if name, ok := object[label].(string); ok && secretName(name, false) {
			return true
		}
	}
	return false
}
