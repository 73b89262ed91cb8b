package backend_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/testing/scripttest"
	"github.com/writ/writ/pkg/backend"
)

func values(depth int) *rapid.Generator[any] {
	number := rapid.Map(rapid.StringMatching(`-?(0|[1-9][0-9]{0,25})(\.[0-9]{1,25})?([eE][+-]?[0-9]{1,2})?`), func(s string) any { return jsonvalue.Number(s) })
	kinds := []*rapid.Generator[any]{number, rapid.String().AsAny(), rapid.Bool().AsAny(), rapid.Just[any](nil)}
	if depth > 0 {
		kinds = append(kinds, rapid.SliceOfN(values(depth-1), 0, 4).AsAny(), objects(depth-1).AsAny())
	}
	return rapid.OneOf(kinds...)
}

func objects(depth int) *rapid.Generator[jsonvalue.Object] {
	return rapid.MapOfN(rapid.String(), values(depth), 0, 6)
}

func TestThePythonInTheDocsComputesTheSameDigest(t *testing.T) {
	page, err := os.ReadFile("../../docs/back-ends.md")
	if err != nil {
		t.Fatal(err)
	}
	const example = `{"order_id": "9821", "amount": 49.90}`
	texts := []string{example, `{"😀":-0,"\uffff":"\u007f\u2028<>&\/\b\f\u001f","":[1E+2,{}]}`}
	for seed := range 200 {
		texts = append(texts, jsonvalue.Encode(objects(2).Example(seed)).String())
	}
	var lines, want []string
	for _, text := range texts {
		if parsed, err := jsonvalue.ParseObject([]byte(text)); err == nil { // Some have keys that differ only in case.
			lines, want = append(lines, text), append(want, string(backend.Digest(parsed)))
		}
	}
	if !strings.Contains(string(page), example) || !strings.Contains(string(page), want[0]) {
		t.Errorf("the page lacks %s and its digest %s", example, want[0])
	}
	dir := t.TempDir()
	if err := os.WriteFile(dir+"/lines", []byte(strings.Join(lines, "\n")), 0o600); err != nil {
		t.Fatal(err)
	}
	program := string(regexp.MustCompile("(?s)```python\r?\n(.*?)```").FindSubmatch(page)[1]) + "\nfor line in open('lines', 'rb'): print(params_sha256(line))"
	got := strings.Fields(scripttest.Python(t, dir).Run(nil, "-c", program))
	for i := range want {
		if got[i] != want[i] {
			t.Errorf("the digests of %s differ", lines[i])
		}
	}
}
