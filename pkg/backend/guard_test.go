package backend_test

import (
	"context"
	"encoding/base64"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/writ/writ/internal/testing/pgtest"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/backend"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/pkg/writtest"
	"github.com/writ/writ/proto/writv1"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

var policy = writtest.Policy(`
resources: {order: id}
actions: {orders.write: {}, orders.delete: {risk: high}}
tools:
  note: {action: orders.write, resources: ["order:{id}"], params: {type: object, additionalProperties: true, properties: {id: {type: string}}}}
  refund:
    action: orders.write
    audience: payments
    resources: ["order:{id}"]
    params: {type: object, additionalProperties: true, properties: {id: {type: string}, amount: {type: number}}}
  delete: {action: orders.delete, audience: payments, resources: ["order:{id}"], params: {type: object, properties: {id: {type: string}}}}
agents: {clerk: {may_call: [orders.write, orders.delete]}}
rules:
  - {id: all, effect: allow, actions: [orders.write, orders.delete]}
  - {id: capped, effect: allow, actions: [orders.write], when: ['tool == "refund"'], constrain: {amount: {max: 100, over: clamp}}}
`)

const params = `{"id":"9821","amount":49.90}`

type shop struct {
	*writtest.Writ
	ticket client.Ticket
	guard  *backend.Guard
}

func open(w *writtest.Writ) shop {
	thread := w.Open(client.Task{User: client.Object{"id": "sam"}, Actor: client.Object{"id": "kim"}})
	ticket := w.IssueIn(thread, client.Terms{Agent: "clerk", Grants: client.Grants{client.Allow("orders.write", "order:9821"), client.Ask("orders.delete", "order:*")}})
	return shop{w, ticket, backend.NewGuard(backend.NewKeys(w.HTTPURL, w.Scope, nil), "payments", nil)}
}

func (s shop) verify(tool writv1.ToolName, params string) *writv1.VerifyReply {
	return s.Verify("clerk", s.ticket, client.Call{Tool: tool, Params: writv1.JSON(params)})
}

func (s shop) check(token writv1.Token) error {
	_, err := s.guard.Check(context.Background(), token, "sam", "refund", writv1.JSON(params))
	return err
}

func is(t *testing.T, what string, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("%s: %v, not %v", what, err, want)
	}
}

func TestATokenAdmitsItsOwnCallOnce(t *testing.T) {
	s := open(writtest.Start(t, policy))
	allow := s.verify("refund", params)
	for what, c := range map[string]struct {
		user   writv1.UserID
		tool   writv1.ToolName
		params string
		want   error
	}{
		"the actor's login": {"kim", "refund", params, writv1.Forbidden},
		"no login":          {"", "refund", params, writv1.Forbidden},
		"another tool":      {"sam", "delete", params, writv1.Forbidden},
		"another amount":    {"sam", "refund", `{"id":"9821","amount":49.900000000000000001}`, writv1.Forbidden},
		"a further key":     {"sam", "refund", `{"id":"9821","amount":49.90,"to":"eve"}`, writv1.Forbidden},
		"a repeated key":    {"sam", "refund", `{"id":"9821","amount":1,"amount":49.90}`, writv1.InvalidRequest},
	} {
		_, err := s.guard.Check(t.Context(), allow.CallToken, c.user, c.tool, writv1.JSON(c.params))
		is(t, what, err, c.want)
	}
	other := s
	other.guard = backend.NewGuard(backend.NewKeys(s.HTTPURL, s.Scope, nil), "mail", nil)
	is(t, "another audience", other.check(allow.CallToken), writv1.Forbidden)
	is(t, "another tenant", open(s.NewScope(t, policy)).check(allow.CallToken), writv1.Unauthenticated)

	var racers sync.WaitGroup
	var admitted atomic.Pointer[backend.Call]
	for range 8 {
		racers.Go(func() {
			call, err := s.guard.Check(t.Context(), allow.CallToken, "sam", "refund", writv1.JSON(` {"amount": 49.90, "id": "\u0039821"}`))
			if err != nil || admitted.Swap(call) != nil {
				is(t, "a second use", err, writv1.AlreadyDecided)
			}
		})
	}
	racers.Wait()
	call := admitted.Load()
	if call == nil || call.ID != string(allow.DecisionID) || call.Actor.User != "kim" || call.Agent != "clerk" || call.Action != "orders.write" ||
		call.CapID != s.ticket.ID || !slices.Equal(call.Resources, []writv1.Resource{"order:9821"}) || call.ExpiresAt-call.IssuedAt != 30 {
		t.Errorf("the token says %+v", call)
	}
}

func TestOnlyAFinalAllowOfAToolWithAnAudienceHasAToken(t *testing.T) {
	s := open(writtest.Start(t, policy))
	asked := s.verify("delete", `{"id":"1"}`)
	keyed := client.Call{Tool: "refund", Params: writv1.JSON(params), IdempotencyKey: "k"}
	s.Verify("clerk", s.ticket, keyed)
	for want, reply := range map[writv1.Reason]*writv1.VerifyReply{
		writv1.ReasonOK: s.verify("note", params), writv1.ReasonResourceDenied: s.verify("refund", `{"id":"1","amount":1}`),
		writv1.ReasonApprovalRequired: asked, writv1.ReasonDuplicate: s.Verify("clerk", s.ticket, keyed),
	} {
		if reply.Reason != want || reply.CallToken != "" {
			t.Errorf("%s: %v", want, reply)
		}
	}
	approved, err := s.App().Approve(t.Context(), asked.ApprovalID, client.Object{"id": "sam"})
	is(t, "approving", err, nil)
	if call, err := s.guard.Check(t.Context(), s.verify("delete", `{"id":"1"}`).CallToken, "sam", "delete", writv1.JSON(`{"id":"1"}`)); err != nil || call.CapID != approved {
		t.Errorf("the approved call's token says %+v: %v", call, err)
	}

	clamped := s.verify("refund", `{"id":"9821","amount":500}`)
	_, err = s.guard.Check(t.Context(), clamped.CallToken, "sam", "refund", writv1.JSON(`{"id":"9821","amount":500}`))
	is(t, "the arguments as asked", err, writv1.Forbidden)
	_, err = s.guard.Check(t.Context(), clamped.CallToken, "sam", "refund", clamped.Params)
	is(t, "the arguments as allowed", err, nil)
}

func TestAnAttemptThatIsAnsweredAgainGetsTheSameToken(t *testing.T) {
	s := open(writtest.Start(t, policy))
	request := &writv1.VerifyRequest{CapID: s.ticket.ID, CapToken: s.ticket.Token(), Agent: "clerk", Tool: "refund", Params: writv1.JSON(params), AttemptID: "a"}
	first := writtest.Do(s.Writ, s.ToolHost(), api.Verify, request).CallToken
	time.Sleep(time.Second) // A token's times are whole seconds.
	if again := writtest.Do(s.Writ, s.ToolHost(), api.Verify, request).CallToken; again != first {
		t.Error("the second token differs")
	}
	is(t, "the first use", s.check(first), nil)
	is(t, "a use after the back end's restart", open(s.Writ).check(first), writv1.Expired)
}

func TestAlteredTokensAreRefused(t *testing.T) {
	s := open(writtest.Start(t, policy))
	parts := strings.Split(s.verify("refund", params).CallToken.Reveal(), ".")
	alter := func(i int, old, replacement string) string {
		text, _ := base64.RawURLEncoding.DecodeString(parts[i])
		altered := slices.Clone(parts)
		altered[i] = base64.RawURLEncoding.EncodeToString([]byte(strings.Replace(string(text), old, replacement, 1)))
		return strings.Join(altered, ".")
	}
	for _, token := range []string{
		"", "x", parts[0] + "." + parts[1] + ".", alter(0, "EdDSA", "none"), alter(0, "EdDSA", "HS256"), alter(0, `"kid":"`, `"kid":"x`),
		alter(0, `"`+backend.TypeCall+`"`, `[1]`), alter(1, "clerk", "admin"),
	} {
		is(t, token, s.check(writv1.Token(token)), writv1.Unauthenticated)
	}
}

func TestASharedRecordOfUsesDecidesAndFailsClosed(t *testing.T) {
	s := open(writtest.Start(t, policy))
	for want, spend := range map[error]backend.Spend{
		writv1.AlreadyDecided: func(context.Context, string, time.Time) (bool, error) { return false, nil },
		writv1.Unavailable:    func(context.Context, string, time.Time) (bool, error) { return true, io.ErrClosedPipe },
	} {
		s.guard = backend.NewGuard(backend.NewKeys(s.HTTPURL, s.Scope, nil), "payments", spend)
		is(t, "the check", s.check(s.verify("refund", params).CallToken), want)
	}
}

func TestAToolHostPassesTheTokenToAProtectedRoute(t *testing.T) {
	s := open(writtest.Start(t, policy))
	login := func(r *http.Request) (writv1.UserID, error) {
		if r.Header.Get("Authorization") != "Bearer sams-own" {
			return "sam", errors.New("no such session")
		}
		return "sam", nil
	}
	payments := httptest.NewServer(s.guard.Protect("refund", login, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		_, _ = w.Write(append(body, backend.CallFrom(r.Context()).Agent...))
	})))
	defer payments.Close()
	s.Serve(client.NewTool("refund", func(ctx context.Context, call client.Allowed, params writv1.JSON) (answers []string, _ error) {
		for _, try := range [][3]string{
			{"", "", string(params)}, {"sams-own", "?amount=1", string(params)}, {"sams-own", "", strings.Repeat(" ", 4<<20+1)},
			{"sams-own", "", string(params)}, {"sams-own", "", string(params)},
		} {
			request, _ := http.NewRequestWithContext(ctx, http.MethodPost, payments.URL+try[1], strings.NewReader(try[2]))
			request.Header.Set("Authorization", "Bearer "+try[0])
			request.Header.Set(backend.Header, call.CallToken().Reveal())
			response, err := http.DefaultClient.Do(request)
			if err != nil {
				return nil, err
			}
			answer := response.Status[:3]
			if body, _ := io.ReadAll(response.Body); response.Body.Close() == nil && response.StatusCode == http.StatusOK {
				answer = string(body)
			}
			answers = append(answers, answer)
		}
		return answers, nil
	}))
	reply, err := s.Agent("clerk").Call(t.Context(), s.ticket, client.Call{Tool: "refund", Params: writv1.JSON(params)})
	var answers []string
	if err != nil || json.Unmarshal(reply.Result, &answers) != nil || !slices.Equal(answers, []string{"401", "400", "413", params + "clerk", "409"}) {
		t.Errorf("%v: %v", reply, err)
	}
}

func TestThePackageLinksNoServer(t *testing.T) {
	for _, dir := range []string{".", "../offline"} {
		linked, err := exec.CommandContext(t.Context(), "go", "list", "-deps", dir).Output()
		is(t, "go list", err, nil)
		for _, server := range []string{"nats-io", "writ/services", "sqlite", "jackc"} {
			if strings.Contains(string(linked), server) {
				t.Errorf("%s links %s", dir, server)
			}
		}
	}
}
