package mcplink

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/writ/writ/internal/domain/jsonvalue"
)

// Members is a JSON object's members as they were written. Of a repeated name it has the last.
type Members map[string]jsontext.Value

var errNoObject = errors.New("it is not one JSON object")

// Split reads an object once, and copies none of its values.
func Split(text []byte) (Members, error) {
	outer, _, err := splitWithin(text, "")
	return outer, err
}

// splitWithin also splits the member called name, if that is an object, in the same pass.
func splitWithin(text []byte, name string) (outer, inner Members, _ error) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(text), AsWritten)
	var read func(depth int) (Members, error)
	read = func(depth int) (Members, error) {
		if token, err := decoder.ReadToken(); err != nil || token.Kind() != '{' {
			return nil, errNoObject
		}
		members := Members{}
		for decoder.PeekKind() == '"' {
			token, err := decoder.ReadToken()
			if err != nil {
				return nil, err
			}
			key, start := token.String(), decoder.InputOffset()
			wanted := depth == 0 && key == name && name != ""
			if wanted && decoder.PeekKind() == '{' {
				inner, err = read(1)
			} else if _, err = decoder.ReadValue(); wanted {
				inner = nil
			}
			if err != nil {
				return nil, err
			}
			members[key] = bytes.TrimLeft(text[start:decoder.InputOffset()], ": \t\r\n")
		}
		_, err := decoder.ReadToken()
		return members, err
	}
	outer, err := read(0)
	if err != nil {
		return nil, nil, err
	}
	if _, err := decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, nil, errNoObject
	}
	return outer, inner, nil
}

// Join writes the object, with its names in order.
func (m Members) Join() jsontext.Value {
	size := 2
	for name, value := range m {
		size += len(name) + len(value) + 4
	}
	text := append(make([]byte, 0, size), '{')
	for i, name := range slices.Sorted(maps.Keys(m)) {
		if i > 0 {
			text = append(text, ',')
		}
		text = append(append(append(text, jsonvalue.Encode(name)...), ':'), m[name]...)
	}
	return append(text, '}')
}

// Text is empty unless the member is a string.
func (m Members) Text(name string) string {
	text, _ := jsontext.AppendUnquote(nil, m[name])
	return string(text)
}

// Envelope is a JSON-RPC message and its params, taken apart.
type Envelope struct{ Members, Params Members }

// Open reads a message.
func Open(text []byte) (Envelope, error) {
	outer, params, err := splitWithin(text, "params")
	return Envelope{outer, params}, err
}

// LiftArguments takes a tool call's arguments out of the message, so that the SDK need not read them, which it
// does several times. It is nil for any other message.
func (e Envelope) LiftArguments() jsontext.Value {
	arguments := e.Params["arguments"]
	if arguments == nil || e.Members.Text("method") != "tools/call" {
		return nil
	}
	delete(e.Params, "arguments")
	e.Members["params"] = e.Params.Join()
	return arguments
}

// scanID finds the id of a message that is not valid JSON, such as one with a bare NaN, and whether it has a method.
func scanID(text []byte) (id jsontext.Value, isRequest bool) {
	for i, depth := 0, 0; i < len(text); i++ {
		switch text[i] {
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		case '"':
			start := i
			for i++; i < len(text) && text[i] != '"'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
			if i >= len(text) || depth != 1 {
				continue
			}
			rest, isKey := bytes.CutPrefix(bytes.TrimSpace(text[i+1:]), []byte(":"))
			switch key := string(text[start+1 : i]); {
			case isKey && key == "method":
				isRequest = true
			case isKey && key == "id" && id == nil:
				id, _ = jsontext.NewDecoder(bytes.NewBuffer(rest)).ReadValue()
			}
		}
	}
	return id, isRequest
}
