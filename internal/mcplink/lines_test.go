package mcplink

import (
	"bytes"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

// FuzzALineKeepsItsMeaning checks that whatever is read can be written, and read again as the same.
func FuzzALineKeepsItsMeaning(f *testing.F) {
	for _, line := range []string{
		`{"jsonrpc":"2.0","id":"a\"b","method":"tools/call","params":{"n":1.10}}`, `{"jsonrpc":"2.0","method":"x"}`,
		`{"result":{"a":"\ud83d"},"jsonrpc":"2.0","id":1}`, `{"jsonrpc":"2.0","id":1,"error":{"code":-1,"message":"m","data":1e400}}`,
		`{"jsonrpc":"2.0","id":1}`, `[]`, `{"jsonrpc":"2.0","id":{}}`,
	} {
		f.Add([]byte(line))
	}
	f.Fuzz(func(t *testing.T, line []byte) {
		if line = bytes.TrimSpace(line); len(line) == 0 {
			return
		}
		message, err := decode(line)
		if err != nil {
			return
		}
		written, err := encode(message)
		if err != nil || !jsontext.Value(written).IsValid(AsWritten) {
			t.Fatalf("wrote %s, %v", written, err)
		}
		again, err := decode(written)
		if err != nil {
			t.Fatalf("%s: %v", written, err)
		}
		first, _ := jsonrpc.EncodeMessage(message)
		if second, _ := jsonrpc.EncodeMessage(again); !bytes.Equal(first, second) {
			t.Fatalf("%s became %s", first, second)
		}
	})
}
