package api

import (
	"bytes"
	"errors"

	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/writ/writ/proto/writv1"
)

// MaxRequestItems limits the items of all a request's lists and maps together, outside users' own JSON.
const MaxRequestItems = 65536

// checkCounts refuses a body whose lists are past their limits, without decoding it: an item of two bytes can take
// a hundred in memory. Whatever else is wrong with JSON is left for the decoder to word.
func (e Encoding) checkCounts(body []byte, of proto.Message) error {
	if len(body) <= 2*MaxListItems {
		return nil
	}
	message := of.ProtoReflect().Descriptor()
	var c counter
	var err error
	switch {
	case e == Protobuf:
		err = c.binary(body, message)
	case bytes.Count(body, []byte{','}) >= MaxListItems:
		text := bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\ufeff")))
		err = c.jsonMessage(jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true)), message)
	}
	// The binary decoders accept some spellings that the count cannot read, and nothing may pass uncounted.
	if errors.Is(err, writv1.TooLarge) || errors.Is(err, writv1.InvalidRequest) {
		return err
	}
	return nil
}

// counter counts the items of a whole request.
type counter struct{ items int }

// add counts an item of a list or a map, which is the nth of its field.
func (c *counter) add(field protoreflect.FieldDescriptor, nth int) error {
	c.items++
	switch {
	case field.IsList() && nth > MaxListItems:
		return writv1.TooLarge.Errorf("%s has too many items: the limit is %d", field.Name(), MaxListItems)
	case c.items > MaxRequestItems:
		return writv1.TooLarge.Errorf("the request's lists and maps have too many items: the limit is %d in all", MaxRequestItems)
	}
	return nil
}

func (c *counter) binary(body []byte, message protoreflect.MessageDescriptor) error {
	var lengths map[protowire.Number]int
	for len(body) > 0 {
		number, wireType, size := protowire.ConsumeField(body)
		if size < 0 || wireType == protowire.StartGroupType || !number.IsValid() {
			return writv1.InvalidRequest.Errorf("the body is not a binary %s", message.Name())
		}
		field, encoded := message.Fields().ByNumber(number), body[:size]
		body = body[size:]
		if field == nil {
			continue
		}
		if field.Cardinality() == protoreflect.Repeated {
			if lengths == nil {
				lengths = map[protowire.Number]int{}
			}
			lengths[number]++
			if err := c.add(field, lengths[number]); err != nil {
				return err
			}
		}
		if field.Message() != nil && wireType == protowire.BytesType {
			_, _, tagSize := protowire.ConsumeTag(encoded)
			inner, _ := protowire.ConsumeBytes(encoded[tagSize:])
			if err := c.binary(inner, field.Message()); err != nil {
				return err
			}
		}
	}
	return nil
}

// jsonMessage skips the value if message is nil.
func (c *counter) jsonMessage(d *jsontext.Decoder, message protoreflect.MessageDescriptor) error {
	if message == nil || d.PeekKind() != '{' {
		return d.SkipValue()
	}
	return eachItem(d, '}', func(int) error {
		name, err := d.ReadToken()
		if err != nil {
			return err
		}
		return c.jsonField(d, message.Fields().ByName(protoreflect.Name(name.String())))
	})
}

func (c *counter) jsonField(d *jsontext.Decoder, field protoreflect.FieldDescriptor) error {
	switch {
	case field == nil:
		return d.SkipValue()
	case field.IsList() && d.PeekKind() == '[':
		return eachItem(d, ']', func(nth int) error {
			if err := c.add(field, nth); err != nil {
				return err
			}
			return c.jsonMessage(d, field.Message())
		})
	case field.IsMap() && d.PeekKind() == '{':
		return eachItem(d, '}', func(nth int) error {
			if _, err := d.ReadToken(); err != nil {
				return err
			}
			if err := c.add(field, nth); err != nil {
				return err
			}
			return c.jsonMessage(d, field.MapValue().Message())
		})
	default:
		return c.jsonMessage(d, field.Message())
	}
}

// eachItem reads an array or an object. read consumes one item or member.
func eachItem(d *jsontext.Decoder, closing jsontext.Kind, read func(nth int) error) error {
	if _, err := d.ReadToken(); err != nil {
		return err
	}
	for nth := 1; d.PeekKind() != closing; nth++ {
		if err := read(nth); err != nil {
			return err
		}
	}
	_, err := d.ReadToken()
	return err
}
