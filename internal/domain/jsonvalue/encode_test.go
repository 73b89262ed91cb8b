package jsonvalue_test

import (
	"reflect"
	"testing"

	"pgregory.net/rapid"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/proto/writv1"
)

func values(depth int) *rapid.Generator[any] {
	choices := []*rapid.Generator[any]{
		rapid.Just[any](nil), rapid.Bool().AsAny(), rapid.String().AsAny(),
		rapid.Map(rapid.StringMatching(`-?(0|[1-9][0-9]{0,30})(\.[0-9]{1,5})?(e-?[0-9]{1,2})?`), func(s string) any { return jsonvalue.Number(s) }),
	}
	if depth > 0 {
		choices = append(choices, rapid.SliceOfN(values(depth-1), 0, 3).AsAny(), objects(depth-1).AsAny())
	}
	return rapid.OneOf(choices...)
}

func objects(depth int) *rapid.Generator[jsonvalue.Object] {
	return rapid.MapOfN(rapid.StringMatching(`[a-c"\\é]{0,2}`), values(depth), 0, 4)
}

func TestEncodingRoundTrips(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := objects(3).Draw(t, "object")
		got, err := jsonvalue.ParseObject(jsonvalue.Encode(want))
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %v, %v", got, err)
		}
	})
}

func TestEncodeSortsKeysAndLeavesMarkupAlone(t *testing.T) {
	got := jsonvalue.Encode(jsonvalue.Object{"b": "<a>&", "a": []writv1.Action{"x"}, "c": writv1.Amount("1.50")})
	if want := `{"a":["x"],"b":"<a>&","c":1.50}`; got.String() != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestDigestSeesValuesAndNotSpelling(t *testing.T) {
	digest := func(text string) writv1.Digest {
		object, err := jsonvalue.ParseObject([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		return jsonvalue.Digest(writv1.ToolName("pay"), object)
	}
	if digest(`{"a":"é/","b":1}`) != digest(`{ "b": 1, "\u0061": "\u00e9\/" }`) {
		t.Error("key order or escapes changed the digest")
	}
	seen := map[writv1.Digest]bool{}
	for i, d := range []writv1.Digest{
		digest(`{"a":9007199254740992}`), digest(`{"a":9007199254740993}`), digest(`{"a":1}`), digest(`{"a":1.0}`),
		digest(`{"a":"1"}`), digest(`{"a":[1]}`), digest(`{"a":null}`), digest(`{}`),
		jsonvalue.Digest("ab", "c"), jsonvalue.Digest("a", "bc"), jsonvalue.Digest(`a","bc`), jsonvalue.Digest([]any{"a", "bc"}),
	} {
		if seen[d] {
			t.Errorf("digest %d repeats an earlier one", i)
		}
		seen[d] = true
	}
}

func TestANumberInAStructStaysANumber(t *testing.T) {
	if got := jsonvalue.Encode(struct{ N jsonvalue.Number }{"49.90"}).String(); got != `{"N":49.90}` {
		t.Error(got)
	}
}
