package e2e

import (
	"fmt"
	"testing"
)

const oncePerBook = `
actions: {books.order: {}}
agents: {buyer: {may_call: [books.order]}}
tools:
  order_book:
    action: books.order
    resources: ["book:{book}"]
    marks: ["ordered:{resource}"]
    params: {required: [book], properties: {book: {type: string}}}
rules:
  - {id: orders, effect: allow, actions: [books.order]}
  - {id: once, effect: deny, actions: [books.order], when: ['resources.exists(r, "ordered:" + r in marks)']}`

func TestCallsThatSetMarksBehaveAsIfInTurn(t *testing.T) {
	run(t, func(d desk) {
		d.addPolicy(oncePerBook)
		h := d.issue("buyer", `"grants":[{"actions":["books.order"],"resources":["book:*"]}]`)
		equal(d, "the answers for one book", d.race(8, func(int) string { return h.call("order_book", bookOne) }), "map[ok:1 policy_denied:7]")
		equal(d, "the answers for six books", d.race(18, func(i int) string {
			return h.call("order_book", fmt.Sprintf(`{"book":"b%d"}`, i%6))
		}), "map[ok:6 policy_denied:12]")
	})
}
