package mask_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/domain/mask"
	"github.com/writ/writ/proto/writv1"
)

var masker = mask.Masker{Key: []byte("key")}

var secretKeys = []string{
	"ApiKey", "api_key", "X-API-KEY", "myAPIKey", "apikey", "password", "PGPASSWORD", "password2", "db_pass", "pwd", "token",
	"admin_token", "accessTokens", "Authorization", "auth", "client_secret", "AWS_SECRET_ACCESS_KEY", "privateKey",
	"Set-Cookie", "credentials", "session_id", "card_cvv", "pin", "pass_word", "new_password_confirmation",
}

func TestValuesUnderSecretKeysAreHiddenAtAnyDepth(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		secret := rapid.SampledFrom([]any{"CANARY", []any{"CANARY"}, jsonvalue.Object{"a": "CANARY"}}).Draw(t, "secret")
		object := jsonvalue.Object{rapid.SampledFrom(secretKeys).Draw(t, "key"): secret, "note": "kept"}
		for _, inList := range rapid.SliceOfN(rapid.Bool(), 0, 8).Draw(t, "levels") {
			object = (jsonvalue.Object{"a": object})
			if inList {
				object["a"] = []any{nil, object["a"]}
			}
		}
		raw := jsonvalue.Encode(object)
		got := masker.JSON(raw, object, nil)
		if strings.Contains(got.String(), "CANARY") || !strings.Contains(got.String(), "kept") || !mask.Incomplete(got) {
			t.Fatalf("got %s", got)
		}
		if !bytes.Equal(jsonvalue.Encode(object), raw) {
			t.Fatal("the caller's value was changed")
		}
	})
}

func TestHarmlessJSONIsReturnedAsItIs(t *testing.T) {
	raw := writv1.JSON(`{"author":"a b","max_tokens":10,"token_count":1,"secretary":"c","key":"d","passenger":"\"e ","tokenizer":1.0,` +
		`"url":"https://a.example:8080/@kim?page=2","sort_key":1,"shipping":2,"secret_name":"f","bypass":true}`)
	parsed, _ := jsonvalue.ParseObject(raw)
	if got := masker.JSON(raw, parsed, nil); &got[0] != &raw[0] || mask.Incomplete(got) {
		t.Errorf("got %s", got)
	}
	if n := testing.AllocsPerRun(10, func() { masker.JSON(raw, parsed, nil) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestWhatIsKept(t *testing.T) {
	hidden := []mask.Path{{"cards", "[]", "number"}, {"env", "*"}, {"iban"}}
	for raw, want := range map[string]string{
		"{\n \"b\": 1.0, \"a\": \"x y\"\n}":                                        `{"b":1.0,"a":"x y"}`,
		`{"cards":[{"number":1,"owner":"a"}],"number":2}`:                          `{"cards":[{"number":"[masked]","owner":"a"}],"number":2}`,
		`{"env":{"A":"1"},"iban":{"x":1},"x":{"iban":1e400}}`:                      `{"env":{"A":"[masked]"},"iban":"[masked]","x":{"iban":1e400}}`,
		`{"pass\u0077ord":1,"dsn":"x:\/\/u:p@h"}`:                                  `{"dsn":"x://u:[masked]@h","password":"[masked]"}`,
		`{"h":[{"name":"Authorization","value":"Basic dTpw"}]}`:                    `{"h":[{"name":"Authorization","value":"[masked]"}]}`,
		`{"x://u:a@h":1,"x://u:b@h":2}`:                                            `{"x://u:[masked]@h #1":1,"x://u:[masked]@h #2":2}`,
		`{"reset_password":true,"token":null,"order_ids":["4111111111111111"]}`:    `{"reset_password":true,"token":null,"order_ids":["4111111111111111"]}`,
		`{"card":4111111111111111,"n":4111111111111111,"note":"4111111111111111"}`: `{"card":"[masked]1111","n":4111111111111111,"note":"[masked]1111"}`,
		`{"name":"token","value":9999}`:                                            `{"name":"token","value":9999}`,
		``:                                                                         ``,
	} {
		if got := masker.JSON(writv1.JSON(raw), nil, hidden); got.String() != want {
			t.Errorf("%s: got %s, want %s", raw, got, want)
		}
	}
}

type cut struct {
	Length         int
	Digest, Prefix string
}

func readCut(t *testing.T, m mask.Masker, raw string) (c cut) {
	t.Helper()
	got := m.JSON(writv1.JSON(raw), nil, nil)
	if err := json.Unmarshal(got, &c); err != nil || len(got) > mask.MaxBytes || !mask.Incomplete(got) || c.Length != len(raw) {
		t.Fatalf("%d bytes, %v: %.200s", len(got), err, got)
	}
	return c
}

func TestEachLongStringIsShortenedByItself(t *testing.T) {
	for _, unit := range []string{" ", "語", `\"`, "😀"} {
		text := strings.Repeat(unit, 17_000)
		record := func(m mask.Masker, text string) (got struct {
			Note, Iban, Password string
			Amount               int
		},
		) {
			recorded := m.JSON(writv1.JSON(`{"note":"`+text+`","iban":"NL91ABNA0417164300","amount":9999,"password":"one"}`), nil, nil)
			if err := json.Unmarshal(recorded, &got); err != nil || !mask.Shortened(recorded) {
				t.Fatalf("%v: %.200s", err, recorded)
			}
			return got
		}
		got := record(masker, text)
		if got.Iban != "NL91ABNA0417164300" || got.Amount != 9999 || got.Password != mask.Hidden || len(got.Note) > mask.MaxBytes {
			t.Errorf("%s: got %.40v", unit, got)
		}
		if got == record(masker, text[len(unit):]+strings.Repeat(".", len(unit))) || got == record(mask.Masker{Key: []byte("other")}, text) {
			t.Error("the digest must depend on the whole string and on the key")
		}
	}
}

func TestACallThatTheLogCannotHoldIsRefusedUnlessItIsDenied(t *testing.T) {
	ids := func(n int) (raw writv1.JSON, resources []writv1.Resource) {
		return writv1.JSON(`{"ids":[` + strings.Repeat(`"123456789",`, n) + `"1"]}`), slices.Repeat([]writv1.Resource{"order:123456789"}, n)
	}
	many, _ := ids(100_000)
	some, resources := ids(20_000)
	_, tooMany := ids(40_000)
	for name, call := range map[string]struct {
		raw       writv1.JSON
		resources []writv1.Resource
		want      error
	}{"that fits": {some, resources, nil}, "of many arguments": {many, nil, writv1.TooLarge}, "of many resources": {some, tooMany, writv1.TooLarge}} {
		e := &writv1.Event{Decision: writv1.Allow, Params: masker.JSON(call.raw, nil, nil), Resources: mask.Resources(call.resources)}
		err := masker.Fit(e, call.raw, call.resources)
		if !errors.Is(err, call.want) || err == nil && (!bytes.Equal(e.Params, call.raw) || !slices.Equal(e.Resources, call.resources)) {
			t.Errorf("a call %s gave %v", name, err)
		}
		e.Decision = writv1.Deny
		if err := masker.Fit(e, call.raw, call.resources); err != nil || e.SizeVT() > 2*mask.MaxDeniedBytes {
			t.Errorf("a denied call %s gave %v and takes %d bytes", name, err, e.SizeVT())
		}
	}
	if c := readCut(t, masker, string(many)); !strings.HasPrefix(string(many), c.Prefix) || len(c.Prefix) < mask.MaxBytes/2 {
		t.Errorf("the prefix is %.60s", c.Prefix)
	}
}

func TestNothingIsKeptOfJSONThatCannotBeParsed(t *testing.T) {
	if c := readCut(t, masker, `{"password":"a","password":"b"}`); c.Prefix != "" {
		t.Error(c.Prefix)
	}
}

func FuzzTheResultIsOneLineOfJSON(f *testing.F) {
	for _, seed := range []string{"{\n}", `{"a":"x://u:p@h?token=1"}`, `{"token":[1]}`, `{"a`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		got := masker.JSON(raw, nil, []mask.Path{{"*", "[]"}})
		if len(raw) > 0 && !json.Valid(got) || !utf8.Valid(got) || len(got) > mask.MaxArgumentBytes || bytes.ContainsAny(got, "\r\n") {
			t.Fatalf("got %q", got)
		}
		before, _ := jsonvalue.ParseObject(raw)
		if after, _ := jsonvalue.ParseObject(got); !mask.Incomplete(got) && !reflect.DeepEqual(before, after) {
			t.Fatalf("%s passes for complete", got)
		}
	})
}

func BenchmarkJSON(b *testing.B) {
	long := func(unit string) string { return `{"a":"` + strings.Repeat(unit, 4_000_000/len(unit)) + `"}` }
	for name, text := range map[string]string{
		"call":  `{"order_id":"9821","amount":19.99,"note":"damaged in transit, see the photos","to":["kim@corp.example"]}`,
		"prose": long("some words "), "urls": long("://a:b/"), "equals": long("a="), "tokens": long("eyJ"), "dots": long("wct_.."),
		"quotes": long("token='"), "open quotes": long(`pin='a\"`), "colons": long("password:"), "keys": long("sk-a-"), "digits": long("4 "),
		"flags": long(" --token "), "queries": long("?key=<"), "armor": long("BEGIN PRIVATE KEY-----Version: "), "operators": long("pin=&1"),
	} {
		b.Run(name, func(b *testing.B) {
			raw := writv1.JSON(text)
			parsed, _ := jsonvalue.ParseObject(raw)
			b.SetBytes(int64(len(raw)))
			b.ReportAllocs()
			for b.Loop() {
				masker.JSON(raw, parsed, nil)
			}
		})
	}
}

func TestAHiddenPropertyStaysHiddenInAMalformedCall(t *testing.T) {
	hidden := []mask.Path{{"cards", "[]", "number"}, {"payee", "iban"}, {"door"}}
	for _, raw := range []string{
		`{"Door":"CANARY"}`, `{"cards":{"number":"CANARY"}}`, `{"cards":["CANARY"]}`, `{"cards":[[{"number":"CANARY"}]]}`,
		`{"payee":[{"iban":"CANARY"}]}`, `{"payee":"{\"iban\":\"CANARY\"}"}`, `{"PAYEE":{"IBAN":"CANARY"}}`,
	} {
		if got := masker.JSON(writv1.JSON(raw), nil, hidden); strings.Contains(got.String(), "CANARY") {
			t.Errorf("%s is recorded as %s", raw, got)
		}
	}
}
