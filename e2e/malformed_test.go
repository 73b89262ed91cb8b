package e2e

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

func (d desk) post(token writv1.Token, scope writv1.Scope, op writv1.OpName, body string) (int, string) {
	d.t.Helper()
	request, err := http.NewRequestWithContext(d.t.Context(), http.MethodPost, d.HTTPURL+"/v1/"+string(op), strings.NewReader(body))
	equal(d, "the error", err, nil)
	request.Header = http.Header{"Authorization": {"Bearer " + token.Reveal()}, api.HeaderScope: {string(scope)}}
	response, err := http.DefaultClient.Do(request)
	equal(d, "the error", err, nil)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	equal(d, "the error", err, nil)
	return response.StatusCode, string(text)
}

func (d desk) failed(body string, code writv1.Code, cause string) {
	d.t.Helper()
	if err := api.DecodeFailure([]byte(body)); !errors.Is(err, code) || !strings.Contains(err.Error(), cause) || len(body) > 1000 {
		d.t.Errorf("got %.300s, want a short %s that says %q", body, code, cause)
	}
}

func TestBadRequestsGetTheirCauseOnBothTransports(t *testing.T) {
	run(t, func(d desk) {
		h, token := d.issue("desk", oneBook+`,"uses":1`), d.Token(writv1.RoleAdmin, "ops")
		onBus := d.dial(token)
		verify := func(params string, more ...string) string { return "{" + h.call("get_book", params, more...) + "}" }
		issue := func(terms string) string { return fmt.Sprintf(`{"thread_id":%q,"agent":"desk",%s}`, h.thread, terms) }
		for _, c := range []struct {
			op    writv1.OpName
			body  string
			code  writv1.Code
			cause string
		}{
			{"verify", "", writv1.InvalidRequest, "cap_id is required"},
			{"verify", "[]", writv1.InvalidRequest, "must be a JSON object"},
			{"verify", `{"cap_id":`, writv1.InvalidRequest, "not valid JSON"},
			{"verify", verify(bookOne) + "{}", writv1.InvalidRequest, "not valid JSON"},
			{"verify", verify(`{"book":"` + "\xff" + `"}`), writv1.InvalidRequest, "UTF-8"},
			{"verify", verify(bookOne, `"agent":"cashier"`), writv1.InvalidRequest, "duplicate"},
			{"verify", verify(bookOne, `"Purpose":"x"`), writv1.InvalidRequest, `unknown field "Purpose"`},
			{"verify", verify(bookOne, `"intent":{"why":"x"}`), writv1.InvalidRequest, `unknown field "intent/why"`},
			{"verify", verify(bookOne, `"idempotency_key":"a\u0000"`), writv1.InvalidRequest, "NUL"},
			{"verify", verify(bookOne, `"idempotency_key":"`+strings.Repeat("k", 2000)+`"`), writv1.TooLarge, "idempotency_key"},
			{"verify", verify(`"text"`), writv1.InvalidRequest, "object"},
			{"verify", verify(`{"book":"1","BOOK":"2"}`), writv1.InvalidRequest, "case"},
			{"verify", verify(`{"a":` + strings.Repeat("[", 64) + strings.Repeat("]", 64) + `}`), writv1.TooLarge, "64"},
			{"verify", verify(`{"a":` + strings.Repeat("[", 50_000) + strings.Repeat("]", 50_000) + `}`), writv1.TooLarge, "64"},
			{"verify", verify(`{"a":1e401}`), writv1.TooLarge, "400"},
			{"verify", verify(`{"a":"` + strings.Repeat("x", 4<<20) + `"}`), writv1.TooLarge, "4 MiB"},
			{"ticket.issue", issue(oneBook + `,"uses":"3"`), writv1.InvalidRequest, "uses must be of type integer"},
			{"ticket.issue", issue(oneBook + `,"uses":0`), writv1.InvalidRequest, "uses must be more than zero"},
			{"ticket.issue", issue(oneBook + `,"ttl":"0s"`), writv1.InvalidRequest, "positive duration"},
			{"ticket.issue", issue(oneBook + `,"ttl":300`), writv1.InvalidRequest, "ttl must be of type duration"},
			{"ticket.issue", issue(oneBook + `,"purposes":[]`), writv1.InvalidRequest, "purposes is empty"},
			{"ticket.issue", issue(oneBook + `,"budgets":{}`), writv1.InvalidRequest, "budgets is empty"},
			{"ticket.issue", issue(oneBook + `,"budgets":{"eur":-1}`), writv1.InvalidRequest, "negative"},
			{"ticket.issue", issue(oneBook + `,"budgets":{"eur":null}`), writv1.InvalidRequest, "number"},
			{"ticket.issue", issue(oneBook + `,"holder":"desk"`), writv1.InvalidRequest, "holder"},
			{"ticket.issue", issue(`"grants":[null]`), writv1.InvalidRequest, "null"},
			{"ticket.issue", issue(`"grants":[{"actions":["books.raed"]}]`), writv1.InvalidRequest, `"books.raed"`},
			{"thread.open", `{"user":{"name":"ann"}}`, writv1.InvalidRequest, "user needs an id"},
			{"thread.open", `{` + ann + `,"on_reject":"ignore"}`, writv1.InvalidRequest, "end_thread, deny_call"},
		} {
			status, body := d.post(token, "", c.op, c.body)
			equal(d, "the status for "+c.cause, status, api.Status(c.code))
			d.failed(body, c.code, c.cause)
			d.failed(onBus.request(c.op, c.body), c.code, c.cause)
		}
		_, body := d.post(token, "", "verify", strings.Repeat(" ", 20<<20))
		d.failed(body, writv1.TooLarge, "8 MiB")
		_, body = d.post(token, "", "ticket.isue", "{}")
		d.failed(body, writv1.NotFound, "ticket.isue")
		_, body = d.post(token, "other/prod", "credential.list", "{}")
		d.failed(body, writv1.Forbidden, string(d.Scope))
		_, body = d.post(d.AdminToken(), "a.>/b", "credential.list", "{}")
		d.failed(body, writv1.InvalidRequest, "tenant/env")

		status, body := d.post(token, "", "verify", "\ufeff"+verify(bookOne, `"purpose":null`)+"\r\n")
		if status != http.StatusOK || !strings.Contains(body, `"reason":"ok"`) {
			d.t.Errorf("after all that, a good request got %s", body)
		}
	})
}

func TestBadBinaryRequestsAreRefusedToo(t *testing.T) {
	run(t, func(d desk) {
		app := d.dial(d.Token(writv1.RoleApp, "web"))
		good, _ := proto.Marshal(&writv1.ThreadOpenRequest{User: writv1.JSON(`{"id":"ann"}`)})
		negative, _ := proto.Marshal(&writv1.ThreadOpenRequest{User: writv1.JSON(`{"id":"ann"}`), TTL: -1})
		notJSON, _ := proto.Marshal(&writv1.ThreadOpenRequest{User: writv1.JSON(`{"id":"ann"`)})
		for cause, body := range map[string][]byte{
			"not a binary": good[:len(good)-1], "more than zero": negative, "user:": notJSON,
			"unknown field": protowire.AppendVarint(protowire.AppendTag(good, 99, protowire.VarintType), 1),
		} {
			reply, err := app.RequestMsg(&nats.Msg{
				Subject: api.OpSubject(app.caller, "thread.open"), Data: body, Header: nats.Header{api.HeaderContentType: {api.ContentProtobuf}},
			}, 20*time.Second)
			equal(d, "the error", err, nil)
			d.failed(string(reply.Data), writv1.InvalidRequest, cause)
		}
	})
}

func TestTheLargestInputsArriveWhole(t *testing.T) {
	run(t, func(d desk) {
		params := `{"book":"1","extra":{"text":"` + strings.Repeat("é", 2<<20-20) + `"}}`
		h := d.issue("desk", askBooks)
		id := d.ask(h, "get_book", params)
		equal(d, "whether the approver sees all", string(d.approval(id).Params) == params, true)
		do(d, d.App(), api.ApprovalApprove, byAnn, id)
		equal(d, "whether the tool gets all", string(desk{d.OverHTTP(), d.t}.expect(writv1.ReasonOK, h, "get_book", params).Params) == params, true)

		files := map[string]string{"a.yaml": "actions: {only.this: {}}\n", "padding.yaml": strings.Repeat("# "+strings.Repeat("x", 1021)+"\n", 12<<10)}
		body, _ := writv1.EncodeJSON(&writv1.PolicyPushRequest{Files: files})
		_, reply := d.post(d.AdminToken(), d.Scope, "policy.push", string(body))
		equal(d, "the reply to a bundle larger than a message", reply, `{"version":2}`)
		d.expect(writv1.ReasonUnknownTool, h, "get_book", bookOne)
	})
}
