package console

import (
	"html"
	"strconv"
	"strings"
	"testing"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/domain/visible"
	"github.com/writ/writ/proto/writv1"
)

var ownTags = strings.NewReplacer("<bdi>", "", `<bdi dir="ltr">`, "", `<bdi dir="rtl">`, "", "</bdi>", "", "<mark>", "", "</mark>", "")

func FuzzTextLosesNothingAndAddsNoMarkup(f *testing.F) {
	for _, seed := range []string{"", "plain", "<b>&amp;</b>", "a\u202eb\x00\n\n\nc\r\n", "</mark><mark>", "\xff\xfe", "שלום 12", "שלח 1\ufe0f\u20e3 <b> می\u200cخواهم", "مَرحبا، <b> ١٢ ٣٤. א"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, s string) {
		inner := ownTags.Replace(string(text(s)))
		if strings.ContainsAny(inner, `<>"'`) || html.UnescapeString(inner) != visible.Line(s) {
			t.Errorf("%q became %q", s, inner)
		}
	})
}

func FuzzEveryArgumentIsShown(f *testing.F) {
	for _, seed := range []string{`{}`, ` {"a":1.50,"b":"<x>","c":[null,{"d":"\u202e"}]}`, `{"":true}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		object, err := jsonvalue.ParseObject(raw)
		if err != nil || len(object) > maxArgumentRows {
			return
		}
		shown, err := arguments(raw)
		if err != nil || len(shown) != len(object) {
			t.Fatalf("%d of %d arguments: %v", len(shown), len(object), err)
		}
		for _, a := range shown {
			if _, isText := object[a.Name].(string); isText {
				continue
			}
			again, err := jsonvalue.ParseObject([]byte(`{"v":` + html.UnescapeString(ownTags.Replace(string(a.Value()))) + `}`))
			if err != nil || jsonvalue.Digest(again["v"]) != jsonvalue.Digest(object[a.Name]) {
				t.Errorf("%s is shown as %s: %v", a.Name, a.Value(), err)
			}
		}
	})
}

func TestVeryManyArgumentsAreStillShownInFull(t *testing.T) {
	object := jsonvalue.Object{}
	for i := range maxArgumentRows + 1 {
		object[strconv.Itoa(i)] = "<\u202e>"
	}
	shown, err := arguments(jsonvalue.Encode(object))
	if err != nil || len(shown) != 1 || strings.Count(string(shown[0].Value()), `&lt;<mark>\u202e</mark>&gt;`) != len(object) {
		t.Errorf("%.300v: %v", shown, err)
	}
}

func TestAnInboxIsNotCalledEmptyBeforeItsLastPage(t *testing.T) {
	var out strings.Builder
	err := parsePages()["inbox"].ExecuteTemplate(&out, "main", &page{Session: &writv1.Session{}, Data: approvalRows{pager: pager{Next: "./?skip=apr_1"}}})
	if err != nil || !strings.Contains(out.String(), "Nothing on this page") {
		t.Errorf("%s: %v", &out, err)
	}
}

func TestOnlyTextInSeveralPhrasesIsToldWhereToStart(t *testing.T) {
	for s, want := range map[string]string{
		"": "", "pay 100 to 200": "", "שלום, עולם!": "", "35 دولار": "", "העבר 100 אל 200": "right", "א 12 34": "left", "/ב/7/ג": "left",
	} {
		if got := (argument{Kind: "text", shown: s}).StartsAt(); got != want {
			t.Errorf("%q: got %q", s, got)
		}
	}
}
