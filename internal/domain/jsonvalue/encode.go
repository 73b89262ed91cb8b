package jsonvalue

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/writ/writ/proto/writv1"
)

// Encode writes compact JSON with sorted keys, numbers as they were written and no HTML escaping.
// Besides an [Object]'s values it takes any Go value that has a JSON form, and panics on one that has none.
func Encode(v any) writv1.JSON { return appendValue(make([]byte, 0, 128), v) }

// Digest is the SHA-256 of the parts as one JSON list. It depends on neither the order of an [Object]'s keys nor
// how its strings were escaped, but 1 and 1.0 differ. Pass parsed values: a writv1.JSON keeps its key order.
func Digest(parts ...any) writv1.Digest {
	sum := sha256.Sum256(appendList(make([]byte, 0, 512), parts))
	return writv1.Digest(hex.EncodeToString(sum[:]))
}

// numbersAsWritten is for a Number inside a struct, which the library takes for a string.
var numbersAsWritten = json.WithMarshalers(json.MarshalFunc(func(n Number) ([]byte, error) { return []byte(cmp.Or(n, "0")), nil }))

func appendValue(out []byte, v any) []byte {
	switch v := v.(type) {
	case nil:
		return append(out, "null"...)
	case bool:
		return strconv.AppendBool(out, v)
	case string:
		return appendString(out, v)
	case Number:
		return append(out, v...)
	case []any:
		return appendList(out, v)
	case Object:
		return appendObject(out, v)
	}
	text, err := json.Marshal(v, numbersAsWritten, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		panic(fmt.Sprintf("a %T has no JSON form: %v", v, err))
	}
	return append(out, text...)
}

func appendString(out []byte, s string) []byte {
	out, _ = jsontext.AppendQuote(out, s) // Invalid UTF-8, which no parsed value holds, becomes U+FFFD.
	return out
}

func appendList(out []byte, list []any) []byte {
	out = append(out, '[')
	for i, item := range list {
		if i > 0 {
			out = append(out, ',')
		}
		out = appendValue(out, item)
	}
	return append(out, ']')
}

func appendObject(out []byte, object Object) []byte {
	keys := make([]string, 0, 16)
	for key := range object {
		keys = append(keys, key)
	}
	slices.Sort(keys)
	out = append(out, '{')
	for i, key := range keys {
		if i > 0 {
			out = append(out, ',')
		}
		out = appendValue(append(appendString(out, key), ':'), object[key])
	}
	return append(out, '}')
}
