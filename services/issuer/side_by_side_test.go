package issuer_test

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/rs/zerolog"

	"github.com/writ/writ/internal/platform/broker"
	"github.com/writ/writ/internal/platform/bundles"
	"github.com/writ/writ/internal/platform/bus"
	"github.com/writ/writ/internal/platform/sqldb"
	"github.com/writ/writ/internal/testing/leaktest"
	"github.com/writ/writ/internal/testing/pgtest"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
	"github.com/writ/writ/services/issuer"
	"github.com/writ/writ/services/policy"
	"github.com/writ/writ/services/verifier"
)

func TestMain(m *testing.M) { leaktest.Exit(pgtest.Main(m)) }

const rules = `
actions: {read: {}, pay: {}}
agents: {a: {may_call: [read, pay]}}
tools:
  get: {action: read, params: {properties: {secret: {type: boolean}}}}
  pay: {action: pay, params: {properties: {password: {type: string}}}}
rules:
  - {id: open, effect: allow, actions: [read, pay]}
  - {id: secret, effect: deny, actions: [read], when: ['has(params.secret)']}
limits: [{id: payments, actions: [pay], per: [user.id], calls: 10, window: 1h}]
`

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// cluster is some issuers on one database, with a verifier and the policy service.
type cluster struct {
	t       testing.TB
	bus     *bus.Bus
	admin   writv1.Caller
	issuers []func()
}

func newCluster(t testing.TB, database sqldb.Source, issuers int) *cluster {
	ctx, c := t.Context(), &cluster{t: t}
	nats := must(broker.Start(t.TempDir(), "127.0.0.1:0", zerolog.Nop()))
	t.Cleanup(nats.Close)
	joining, compiler := nats.BusConfig(), &bundles.Compiler{}
	joining.MaxBacklog = 1 << 20 // No audit service empties the journal.
	for range issuers {
		stop := sync.OnceFunc(must(issuer.Start(ctx, issuer.Config{Bus: joining, Database: database, Compiler: compiler})).Close)
		c.issuers = append(c.issuers, stop)
		t.Cleanup(stop)
	}
	t.Cleanup(must(policy.Start(ctx, policy.Config{Bus: joining, Database: sqldb.Source{Dir: t.TempDir()}, Compiler: compiler})).Close)
	t.Cleanup(must(verifier.Start(ctx, verifier.Config{Bus: joining, Compiler: compiler})).Close)
	c.bus = must(bus.Connect(joining, "test"))
	t.Cleanup(c.bus.Close)
	c.admin = c.bus.As(writv1.DefaultScope)
	must(bus.Call(ctx, c.bus, c.admin, api.PolicyPush, &writv1.PolicyPushRequest{Files: map[string]string{"p.yaml": rules}}))
	return c
}

type held struct {
	*writv1.IssuedTicket
	thread writv1.ThreadID
}

func (c *cluster) issue(user string, uses *int64) held {
	thread := must(bus.Call(c.t.Context(), c.bus, c.admin, api.ThreadOpen, &writv1.ThreadOpenRequest{User: fmt.Appendf(nil, `{"id":%q}`, user)})).ThreadID
	return held{must(bus.Call(c.t.Context(), c.bus, c.admin, api.TicketIssue, &writv1.TicketIssueRequest{
		ThreadID: thread, Agent: "a", Grants: []*writv1.Grant{{Actions: []writv1.Action{"read", "pay"}}}, Uses: uses, TTL: writv1.Hour,
	})), thread}
}

// verify gives the reason, or the failure's code. Each check travels in a message of its own.
func (c *cluster) verify(h held, tool writv1.ToolName, params string) string {
	body := must(writv1.EncodeJSON(&writv1.VerifyRequest{
		CapID: h.CapID, CapToken: h.CapToken, Agent: "a", Tool: tool, Params: writv1.JSON(params), AttemptID: writv1.NewAttemptID(),
	}))
	answer := must(c.bus.Services.Request(api.OpSubject(c.admin, api.Verify.Name), body, time.Minute))
	if code := answer.Header.Get(api.HeaderError); code != "" {
		return code
	}
	reply := &writv1.VerifyReply{}
	if err := writv1.DecodeJSON(answer.Data, reply); err != nil {
		panic(err)
	}
	return string(reply.Reason)
}

func (c *cluster) expect(want string, h held, tool writv1.ToolName, params string) {
	c.t.Helper()
	if got := c.verify(h, tool, params); got != want {
		c.t.Fatalf("%s %s: got %s, want %s", tool, params, got, want)
	}
}

func TestAnIssuerThatHangsDelaysOnlyWhatItHolds(t *testing.T) {
	address := pgtest.Database(t)
	c := newCluster(t, sqldb.Source{URL: address}, 1)
	locked, sameLimit, free := c.issue("ann", new(int64(9))), c.issue("ann", nil), c.issue("bo", new(int64(9)))
	c.expect("ok", locked, "pay", `{}`)

	// This is all that the database sees of an issuer that is paused in the middle of ann's payment.
	hung := must(pgx.Connect(t.Context(), address))
	defer hung.Close(t.Context())
	must(hung.Exec(t.Context(), fmt.Sprintf(`BEGIN; SELECT 1 FROM issuer_threads WHERE id = '%s' FOR UPDATE; SELECT 1 FROM issuer_limit_counts FOR UPDATE`, locked.thread)))

	delayed := make(chan string, 3)
	go func() { delayed <- c.verify(locked, "get", `{}`) }()
	go func() { delayed <- c.verify(sameLimit, "pay", `{}`) }()
	go func() {
		_, err := bus.Call(t.Context(), c.bus, c.admin, api.ThreadUpdate, &writv1.ThreadUpdateRequest{ThreadID: locked.thread, Marks: []writv1.Mark{"m"}})
		delayed <- map[bool]string{true: "ok", false: fmt.Sprint(err)}[err == nil]
	}()
	for range 3 {
		c.expect("ok", free, "pay", `{}`)
	}
	must(bus.Call(t.Context(), c.bus, c.admin, api.TicketRevoke, &writv1.TicketRevokeRequest{CapID: free.CapID}))
	must(bus.Call(t.Context(), c.bus, c.admin, api.CredentialCreate, &writv1.CredentialCreateRequest{Role: writv1.RoleApp, Name: "shop"}))
	if len(delayed) > 0 {
		t.Fatalf("a request that needs a held row was answered with %s", <-delayed)
	}
	must(hung.Exec(t.Context(), "ROLLBACK"))
	for range 3 {
		if got := <-delayed; got != "ok" {
			t.Errorf("once the rows were free, a request got %s", got)
		}
	}
}

func TestALogoutEndsTheThreadsThatNoIssuerHolds(t *testing.T) {
	address := pgtest.Database(t)
	c := newCluster(t, sqldb.Source{URL: address}, 1)
	locked, free := c.issue("ann", nil), c.issue("ann", nil)
	hung := must(pgx.Connect(t.Context(), address))
	defer hung.Close(t.Context())
	must(hung.Exec(t.Context(), fmt.Sprintf(`BEGIN; SELECT 1 FROM issuer_threads WHERE id = '%s' FOR UPDATE`, locked.thread)))

	done := make(chan error, 1)
	go func() {
		_, err := bus.Call(t.Context(), c.bus, c.admin, api.UserLogout, &writv1.UserLogoutRequest{UserID: "ann"})
		done <- err
	}()
	for c.verify(free, "get", `{}`) != "revoked" {
		if len(done) > 0 {
			t.Fatalf("the logout returned %v while a thread was held", <-done)
		}
	}
	must(hung.Exec(t.Context(), "ROLLBACK"))
	if err := <-done; err != nil {
		t.Fatal(err)
	}
	c.expect("revoked", locked, "get", `{}`)
}

func TestIssuersSideBySideKeepToUsesAndLimits(t *testing.T) {
	c := newCluster(t, sqldb.Source{URL: pgtest.Database(t)}, 3)
	counted := c.issue("ann", new(int64(25)))
	var reads, payments atomic.Int64
	var callers sync.WaitGroup
	for range 8 {
		own := c.issue("bo", nil)
		callers.Go(func() {
			for range 8 {
				if c.verify(counted, "get", `{}`) == "ok" {
					reads.Add(1)
				}
				if c.verify(own, "pay", `{}`) == "ok" {
					payments.Add(1)
				}
			}
		})
	}
	callers.Wait()
	if reads.Load() != 25 || payments.Load() != 10 {
		t.Fatalf("%d reads of 25 and %d payments of 10 were allowed", reads.Load(), payments.Load())
	}
}

func TestABatchCostsTheSameRoundTripsWhateverItsSize(t *testing.T) {
	proxy := pgtest.NewProxy(t, pgtest.Database(t))
	c := newCluster(t, sqldb.Source{URL: proxy.URL}, 1)
	var tickets []held
	for i := range 40 {
		tickets = append(tickets, c.issue(fmt.Sprint("u", i), new(int64(99))))
	}
	keys := 0
	roundTrips := func(size int) (fewest int) {
		fewest = 1000
		for range 6 { // A connection's first use of a statement prepares it, and a count's first use makes it.
			request := &writv1.CommitRequest{Scope: c.admin.Scope}
			for i, h := range tickets[:size] {
				keys++
				request.Claims = append(request.Claims, &writv1.Claim{
					CapID: h.CapID, Caller: c.admin.LogName(), Reason: writv1.ReasonOK, AttemptID: "a", IdempotencyKey: writv1.IdempotencyKey(fmt.Sprint(keys)),
					Limits: []*writv1.LimitClaim{{CountID: writv1.CountID(fmt.Sprint(i)), MaxCalls: 99, Window: writv1.Hour}},
					Event:  must(writv1.EncodeBinary(writv1.NewEvent(writv1.EventDecision, c.admin, writv1.Now()))),
				})
			}
			for _, result := range must(bus.Ask(t.Context(), c.bus, bus.Commit, request)).Results {
				if result.GetReply().GetReason() != writv1.ReasonOK {
					t.Fatal(result)
				}
			}
			fewest = min(fewest, proxy.RoundTrips("issuer_idempotency_keys"))
		}
		return fewest
	}
	if one, many := roundTrips(1), roundTrips(len(tickets)); one != many || one == 0 || one > 12 {
		t.Fatalf("one claim takes %d round trips, and %d take %d", one, len(tickets), many)
	}
}

func TestWhatNeedsNoLedgerGoesOnWhileTheIssuerIsDown(t *testing.T) {
	c := newCluster(t, sqldb.Source{Dir: t.TempDir()}, 1)
	plain, counted := c.issue("ann", nil), c.issue("ann", new(int64(9)))
	c.expect("ok", plain, "get", `{}`)
	c.expect("ok", counted, "get", `{}`)
	c.issuers[0]()
	c.expect("ok", plain, "get", `{}`)
	c.expect("policy_denied", plain, "get", `{"secret":true}`)
	c.expect("policy_denied", counted, "get", `{"secret":true}`)
	c.expect("unavailable", counted, "get", `{}`)
	c.expect("unavailable", plain, "pay", `{}`)
}

// BenchmarkDistantDatabase gives counted checks a second with the database 5 ms away, there and back.
func BenchmarkDistantDatabase(b *testing.B) {
	for _, issuers := range []int{1, 2} {
		for _, callers := range []int{1, 64, 512} {
			b.Run(fmt.Sprintf("%d issuers, %d callers", issuers, callers), func(b *testing.B) {
				proxy := pgtest.NewProxy(b, pgtest.Database(b))
				c := newCluster(b, sqldb.Source{URL: proxy.URL}, issuers)
				tickets := make([]held, callers)
				var working sync.WaitGroup
				for i := range tickets {
					working.Go(func() {
						tickets[i] = c.issue("ann", new(int64(1e9)))
						c.verify(tickets[i], "get", `{}`)
					})
				}
				working.Wait()
				proxy.Delay(5 * time.Millisecond)
				var answered atomic.Int64
				began := time.Now()
				for _, h := range tickets {
					working.Go(func() {
						for time.Since(began) < 3*time.Second && c.verify(h, "get", `{}`) == "ok" {
							answered.Add(1)
						}
					})
				}
				working.Wait()
				b.ReportMetric(float64(answered.Load())/time.Since(began).Seconds(), "checks/s")
			})
		}
	}
}
