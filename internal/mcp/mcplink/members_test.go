package mcplink

import (
	"reflect"
	"testing"

	"github.com/go-json-experiment/json"
)

func FuzzAMessageIsTakenApartAsTheLibraryReadsIt(f *testing.F) {
	f.Add(`{"id" : 1, "method":"tools/call","params": {"name":"a","arguments":1,"arguments":{"id":"\"}"}}}`)
	f.Add(`{"params":{"arguments":{}},"p\u0061rams":[],"result":{"n":NaN},"id":"x"} {`)
	f.Fuzz(func(t *testing.T, text string) {
		scanID([]byte(text))
		var want, params Members
		wrong := json.Unmarshal([]byte(text), &want, AsWritten) != nil || want == nil
		got, err := Open([]byte(text))
		if (err != nil) != wrong {
			t.Fatalf("the error is %v", err)
		}
		_ = json.Unmarshal(want["params"], &params, AsWritten) // What is no object has no members.
		if !wrong && (!reflect.DeepEqual(got.Members, want) || !reflect.DeepEqual(got.Params, params)) {
			t.Fatalf("got %s and %s", got.Members, got.Params)
		}
	})
}
