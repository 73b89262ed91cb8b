package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/writtest"
	"github.com/writ/writ/proto/writv1"
)

const bulkPolicy = `
resources: {book: id}
actions: {books.read: {}}
agents: {desk: {may_call: [books.read]}}
tools:
  get_books:
    action: books.read
    resources: ["book:{books[]}"]
    params: {type: object, additionalProperties: true, properties: {books: {type: array, items: {type: string}}}}
rules: [{id: open, effect: allow, actions: [books.read]}]
`

func TestTheLogShowsAllThatAnAllowedCallTouched(t *testing.T) {
	run(t, func(d desk) {
		d.Push(writtest.Policy(bulkPolicy))
		h := d.issue("desk", anyBook+`,"uses":2`)
		books := make([]string, 1000)
		for i := range books {
			books[i] = fmt.Sprintf(`"isbn-978-0-00-%06d"`, i)
		}
		params := fmt.Sprintf(`{"a_note":"%s","books":[%s],"iban":"NL91ABNA0417164300"}`, strings.Repeat(" ", 17_000), strings.Join(books, ","))
		d.expect(writv1.ReasonOK, h, "get_books", params)
		e := d.awaitEvents(d.Auditor(), 1, `"resource":"book:isbn-978-0-00-000999"`)[0]
		equal(d, "the resources in the log", len(e.Resources), len(books))
		for _, want := range []string{books[999], "NL91ABNA0417164300", "[cut: 17000 bytes"} {
			equal(d, "whether the log has "+want, strings.Contains(string(e.AllowedParams), want), true)
		}

		padded := h.call("get_books", `{"books":["1"],"padding":[`+strings.Repeat(`"`+strings.Repeat("x", 10_000)+`",`, 110)+`0]}`)
		refused(d, writv1.TooLarge, d.ToolHost(), api.Verify, "%s", padded)
		d.expect(writv1.ReasonOK, h, "get_books", `{"books":["1"]}`) // The refusal spent nothing.
	})
}
