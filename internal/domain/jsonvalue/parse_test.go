package jsonvalue_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"unicode"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/proto/writv1"
)

func nested(levels int) string {
	return `{"a":` + strings.Repeat("[", levels-1) + strings.Repeat("]", levels-1) + "}"
}

func sized(n int) string { return `{"a":"` + strings.Repeat("x", n-8) + `"}` }

func TestInputAtTheLimitsIsRead(t *testing.T) {
	for _, text := range []string{
		nested(64), sized(4 << 20), `{"a":-0.` + strings.Repeat("1", 99) + `}`, `{"a":1e400,"b":1E-400,"c":1.50}`,
		`{"a":{"a":1},"b":{"A":null}}`, `{"Masse":true,"Maße":false}`, `{"":[]}`,
	} {
		object, err := jsonvalue.ParseObject([]byte(text))
		if err != nil || jsonvalue.Encode(object).String() != text {
			t.Errorf("%.60s came back as %.60s, %v", text, jsonvalue.Encode(object), err)
		}
	}
	if object, err := jsonvalue.ParseObject(nil); err != nil || object == nil || len(object) != 0 {
		t.Errorf("empty input gave %v, %v", object, err)
	}
}

func TestRefusalsNameTheCause(t *testing.T) {
	for _, c := range []struct {
		text  string
		code  writv1.Code
		cause string
	}{
		{sized(4<<20 + 1), writv1.TooLarge, "4 MiB"},
		{nested(65), writv1.TooLarge, "64 levels"},
		{nested(1 << 20), writv1.TooLarge, "64 levels"},
		{`{"a":` + strings.Repeat("1", 101) + `}`, writv1.TooLarge, "100 digits"},
		{`{"a":[1e401]}`, writv1.TooLarge, "400"},
		{`{"a":1e-401}`, writv1.TooLarge, "400"},
		{`{"a":1e99999999999999999999}`, writv1.TooLarge, "400"},
		{`[]`, writv1.InvalidRequest, "object"},
		{`null`, writv1.InvalidRequest, "object"},
		{` `, writv1.InvalidRequest, "not valid JSON"},
		{`{"a":1`, writv1.InvalidRequest, "not valid JSON"},
		{`{"a":[1,]}`, writv1.InvalidRequest, "not valid JSON"},
		{`{"a":}`, writv1.InvalidRequest, "not valid JSON"},
		{`{1:2}`, writv1.InvalidRequest, "not valid JSON"},
		{`{} {}`, writv1.InvalidRequest, "more after"},
		{"{\"a\":\"\xff\"}", writv1.InvalidRequest, "UTF-8"},
		{`{"a":"\ud800"}`, writv1.InvalidRequest, "surrogate"},
		{`{"a":1,"\u0061":2}`, writv1.InvalidRequest, "repeated"},
		{`{"x":[{"to":1,"TO":2}]}`, writv1.InvalidRequest, "only in case"},
		{`{"To":1,"to":2}`, writv1.InvalidRequest, "only in case"},
		{`{"To":1,"tO":2}`, writv1.InvalidRequest, "only in case"},
		{`{"key":1,"\u212aey":2}`, writv1.InvalidRequest, "only in case"},
		{`{"id":1,"ıd":2}`, writv1.InvalidRequest, "only in case"},
	} {
		_, err := jsonvalue.ParseObject([]byte(c.text))
		if !errors.Is(err, c.code) || !strings.Contains(err.Error(), c.cause) {
			t.Errorf("%.40s: got %v, want %s about %s", c.text, err, c.code, c.cause)
		}
	}
}

func TestEveryPairOfCasesClashes(t *testing.T) {
	for r := range unicode.MaxRune {
		if other := unicode.SimpleFold(r); other != r {
			if _, err := jsonvalue.ParseObject(fmt.Appendf(nil, `{"%c":1,"%c":2}`, r, other)); err == nil {
				t.Errorf("%U and %U were both accepted", r, other)
			}
		}
	}
}

func TestTheResultOutlivesItsInput(t *testing.T) {
	raw := []byte(`{"a":"text","b":12}`)
	object, _ := jsonvalue.ParseObject(raw)
	clear(raw)
	if got := jsonvalue.Encode(object).String(); got != `{"a":"text","b":12}` {
		t.Error(got)
	}
}

func FuzzParseObjectAgreesWithTheStandardLibrary(f *testing.F) {
	for _, seed := range []string{`{}`, ` {"a": [1.0, -2e3, null, true, {"b": "\u00e9\n"}]} `, `{"a":1,"A":2}`, `{"a":"\ud83d\ude00"}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		before := bytes.Clone(raw)
		object, err := jsonvalue.ParseObject(raw)
		if !bytes.Equal(raw, before) {
			t.Fatal("the input was changed")
		}
		if err != nil || len(raw) == 0 {
			if err != nil && !errors.Is(err, writv1.InvalidRequest) && !errors.Is(err, writv1.TooLarge) {
				t.Fatalf("an error without a code: %v", err)
			}
			return
		}
		var want map[string]any
		decoder := json.NewDecoder(bytes.NewReader(raw))
		decoder.UseNumber()
		if err := decoder.Decode(&want); err != nil || !json.Valid(raw) || !reflect.DeepEqual(object, want) {
			t.Fatalf("got %v, want %v, %v", object, want, err)
		}
	})
}

func BenchmarkParseObject(b *testing.B) {
	var wide strings.Builder
	for i := range 200_000 {
		fmt.Fprintf(&wide, `,"Key%d":%d`, i, i)
	}
	for name, text := range map[string]string{
		"call": `{"order_id":"9821","amount":19.99,"note":"damaged in transit","to":["kim@corp.example"]}`,
		"long": sized(4 << 20),
		"wide": "{" + wide.String()[1:] + "}",
	} {
		b.Run(name, func(b *testing.B) {
			raw := []byte(text)
			b.SetBytes(int64(len(raw)))
			b.ReportAllocs()
			for b.Loop() {
				if _, err := jsonvalue.ParseObject(raw); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
