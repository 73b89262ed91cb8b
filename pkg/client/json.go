package client

import (
	"bytes"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/protobuf/proto"

	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

// Object is a JSON object. Wherever this package takes one, it also takes a struct or a writv1.JSON.
type Object = map[string]any

func encode(encoding api.Encoding, m proto.Message, limit int) ([]byte, error) {
	body, err := encoding.Encode(m)
	if err != nil {
		return nil, writv1.InvalidRequest.Errorf("%.300v", err)
	}
	if len(body) > limit {
		return nil, writv1.TooLarge.Errorf("the message has %d bytes and the limit is %d", len(body), limit)
	}
	return body, nil
}

// toJSON writes a user's value as encoding/json does. Null means left out.
func toJSON(name string, value any) (writv1.JSON, error) {
	var text bytes.Buffer
	encoder := stdjson.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return nil, writv1.InvalidRequest.Errorf("%s: %v", name, err)
	}
	if trimmed := bytes.TrimSpace(text.Bytes()); string(trimmed) != "null" {
		return trimmed, nil
	}
	return nil, nil
}

func toObject(name string, value any) (writv1.JSON, error) {
	text, err := toJSON(name, value)
	if len(text) > 0 && text[0] != '{' {
		return nil, writv1.InvalidRequest.Errorf("%s must be a JSON object: a struct, a client.Object, or an object's text as a writv1.JSON", name)
	}
	return text, err
}

// keepDigits reads a number into an interface as a json.Number, where the default would round it.
var keepDigits = json.JoinUnmarshalers(
	json.UnmarshalFromFunc(func(d *jsontext.Decoder, into *any) error {
		if d.PeekKind() != '0' {
			return errors.ErrUnsupported
		}
		text, err := d.ReadValue()
		*into = stdjson.Number(text)
		return err
	}),
	json.UnmarshalFunc(func(text []byte, into *stdjson.Number) error { return stdjson.Unmarshal(text, into) }),
)

// exactly refuses whatever would hand a tool something other than what was allowed: a name that matches only
// in another case, an argument with no field (it may be a constraint's filter), or a number that its field rounds.
var exactly = json.JoinOptions(json.RejectUnknownMembers(true), json.WithUnmarshalers(json.JoinUnmarshalers(keepDigits, json.UnmarshalFromFunc(exactFloat))))

// exactFloat fills any kind of float with a number that prints back as the same value.
func exactFloat(d *jsontext.Decoder, into any) error {
	_, custom := into.(json.Unmarshaler)
	field := reflect.ValueOf(into).Elem()
	if custom || !field.CanFloat() || d.PeekKind() != '0' {
		return errors.ErrUnsupported
	}
	text, err := d.ReadValue()
	if err != nil {
		return err
	}
	bits, asked := field.Type().Bits(), magnitude(string(text))
	value, err := strconv.ParseFloat(string(text), bits)
	if err != nil || asked.Validate() != nil || asked.Cmp(magnitude(strconv.FormatFloat(value, 'e', -1, bits))) != 0 {
		return fmt.Errorf("a float%d cannot hold this value exactly: use json.Number", bits)
	}
	field.SetFloat(value)
	return nil
}

func magnitude(number string) writv1.Amount { return writv1.Amount(strings.TrimPrefix(number, "-")) }
