package policy_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/internal/platform/sqldb"
	"github.com/writ/writ/internal/server/stack"
	"github.com/writ/writ/internal/testing/leaktest"
	"github.com/writ/writ/internal/testing/pgtest"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/pkg/writtest"
	"github.com/writ/writ/proto/writv1"
)

func TestMain(m *testing.M) { leaktest.Exit(pgtest.Main(m)) }

// library lends up to the given number of days.
func library(days int) string {
	return fmt.Sprintf(`
resources: {book: id}
actions: {lend: {}, browse: {}}
agents: {clerk: {may_call: [lend, browse]}}
tools:
  lend: {action: lend, resources: ["book:{id}"], params: {properties: {id: {}, days: {}, pin: {writeOnly: true}}}}
  browse: {action: browse, marks: [browsed]}
rules:
  - {id: browse, effect: allow, actions: [browse]}
  - {id: lend, effect: allow, actions: [lend], when: ["user.member", "params.days <= %d"]}
  - {id: pin, effect: deny, actions: [lend], when: ["has(params.pin)", "params.pin != '1234'"]}
  - {id: ask, effect: confirm, actions: [lend], when: "'browsed' in marks"}
`, days)
}

func files(text string) map[string]string { return map[string]string{"policy.yaml": text} }

var (
	member = client.Object{"id": "ada", "member": true}
	terms  = client.Terms{Agent: "clerk", Grants: client.Grants{client.Allow("lend", "book:1"), client.Allow("browse")}}
)

func lend(w *writtest.Writ, ticket client.Ticket, days int) *writv1.VerifyReply {
	return w.Verify("clerk", ticket, client.Call{Tool: "lend", Params: client.Object{"id": 1, "days": days}})
}

// start runs a writ on the given database.
func start(t *testing.T, source sqldb.Source, retention time.Duration) *writtest.Writ {
	server, err := stack.Start(t.Context(), stack.Config{Data: t.TempDir(), Database: source.URL, Retention: retention, Log: zerolog.Nop()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	t.Setenv("WRIT_TEST_SERVER", server.HTTPURL)
	t.Setenv("WRIT_TEST_NATS", server.NATSURL)
	t.Setenv("WRIT_TEST_TOKEN", server.AdminToken.Reveal())
	return writtest.Start(t, nil)
}

// versions lists them two to a page, with * on the active one and ~ on the shadow.
func versions(w *writtest.Writ) string {
	var all []string
	for request := (&writv1.PolicyListRequest{Limit: 2}); ; {
		page := writtest.Do(w, w.Admin(), api.PolicyList, request)
		for _, v := range page.Versions {
			all = append(all, fmt.Sprint(v.Version, map[bool]string{true: "*"}[v.Active], map[bool]string{true: "~"}[v.Shadow]))
		}
		if request.Cursor = page.Cursor; page.Cursor == "" {
			return strings.Join(all, " ")
		}
	}
}

func expectVersions(t *testing.T, w *writtest.Writ, want string) {
	t.Helper()
	if got := versions(w); got != want {
		t.Errorf("the versions are %q, want %q", got, want)
	}
}

func TestVersionsAreKeptAndRolledBack(t *testing.T) {
	pgtest.EachEngine(t, func(t *testing.T, source sqldb.Source) {
		w := start(t, source, 0)
		for _, days := range []int{7, 14, 14, 21} {
			w.Push(writtest.Policy(library(days)))
		}
		if _, err := client.Do(t.Context(), w.Admin(), api.PolicyPush, &writv1.PolicyPushRequest{Files: files("rulez: []")}); !errors.Is(err, writv1.InvalidRequest) {
			t.Errorf("a bad bundle: %v", err)
		}
		expectVersions(t, w, "3* 2 1")
		expectVersions(t, w.NewScope(t, nil), "")
		if got := writtest.Do(w, w.Admin(), api.PolicyGet, &writv1.PolicyGetRequest{Version: 2}); got.Files["policy.yaml"] != library(14) {
			t.Errorf("version 2 is %v", got)
		}

		ticket := w.Issue(member, terms)
		for _, days := range []int{21, 14} {
			before := lend(w, ticket, days).Reason
			writtest.Do(w, w.Admin(), api.PolicyRollback, &writv1.Empty{})
			if after := lend(w, ticket, days).Reason; before != writv1.ReasonOK || after != writv1.ReasonPolicyDenied {
				t.Errorf("%d days: %s before the rollback and %s after", days, before, after)
			}
		}
		if _, err := client.Do(t.Context(), w.Admin(), api.PolicyRollback, &writv1.Empty{}); !errors.Is(err, writv1.NotFound) {
			t.Errorf("a rollback past the first version: %v", err)
		}
		writtest.Do(w, w.Admin(), api.PolicyActivate, &writv1.PolicyActivateRequest{Version: 3})
		writtest.Do(w, w.Admin(), api.PolicyRollback, &writv1.Empty{})
		var activated []writv1.PolicyVersion
		for _, event := range w.Events(7, &writv1.AuditQueryRequest{Kind: writv1.EventPolicyActivated}) {
			activated = append(activated, event.PolicyVersion)
		}
		if fmt.Sprint(activated) != "[1 2 3 2 1 3 1]" {
			t.Errorf("the log has %v", activated)
		}
	})
}

func TestAShadowIsRecordedAndHasNoEffect(t *testing.T) {
	w := writtest.Start(t, writtest.Policy(library(14)))
	ticket := w.Issue(member, terms)
	for _, wrong := range []*writv1.PolicyShadowRequest{{}, {Version: 1}, {Files: files(library(14))}, {Files: files("x: 1")}, {Version: 1, Stop: true}} {
		if _, err := client.Do(t.Context(), w.Admin(), api.PolicyShadow, wrong); !errors.Is(err, writv1.InvalidRequest) {
			t.Errorf("%v: %v", wrong, err)
		}
	}
	shadowOf := func(days int) writv1.Reason {
		reply := lend(w, ticket, days)
		if reply.Reason != writv1.ReasonOK {
			t.Fatal(reply)
		}
		return w.Events(1, &writv1.AuditQueryRequest{DecisionID: reply.DecisionID})[0].Shadow.GetReason()
	}
	writtest.Do(w, w.Admin(), api.PolicyShadow, &writv1.PolicyShadowRequest{Files: files(library(7))})
	expectVersions(t, w, "2~ 1*")
	if shadowOf(5) != "" || shadowOf(10) != writv1.ReasonPolicyDenied {
		t.Error("the log does not have just the disagreement")
	}
	if writtest.Do(w, w.Admin(), api.PolicyShadow, &writv1.PolicyShadowRequest{Stop: true}); shadowOf(10) != "" {
		t.Error("the shadow went on")
	}
	writtest.Do(w, w.Admin(), api.PolicyShadow, &writv1.PolicyShadowRequest{Version: 2})
	w.Push(writtest.Policy(library(7)))
	expectVersions(t, w, "2* 1")
}

func TestTheLogSaysWhoStartedAndEndedEachShadow(t *testing.T) {
	w := writtest.Start(t, writtest.Policy(library(14)))
	kim := w.Connect(w.Token(writv1.RoleAdmin, "kim"))
	// A request that changes nothing is not recorded.
	for _, request := range []*writv1.PolicyShadowRequest{
		{Stop: true}, {Files: files(library(7))}, {Version: 2}, {Files: files(library(3))}, {Stop: true}, {Version: 2},
	} {
		writtest.Do(w, kim, api.PolicyShadow, request)
	}
	writtest.Do(w, kim, api.PolicyActivate, &writv1.PolicyActivateRequest{Version: 2})
	w.Events(2, &writv1.AuditQueryRequest{Kind: writv1.EventPolicyActivated})

	digests := map[writv1.PolicyVersion]writv1.Digest{2: policy.Digest(files(library(7))), 3: policy.Digest(files(library(3)))}
	var got []string
	for _, e := range w.Events(1, &writv1.AuditQueryRequest{}) {
		if e.Caller != "admin/kim" {
			continue
		}
		if got = append(got, fmt.Sprint(e.Kind, " ", e.PolicyVersion)); e.Digest != digests[e.PolicyVersion] {
			t.Errorf("the digest is wrong in %v", e)
		}
	}
	const want = "[shadow_started 2 shadow_ended 2 shadow_started 3 shadow_ended 3 shadow_started 2 shadow_ended 2 policy_activated 2]"
	if fmt.Sprint(got) != want {
		t.Errorf("the log has %v, want %s", got, want)
	}
}

func TestRetentionKeepsWhatIsInForceAndTheHighestVersion(t *testing.T) {
	pgtest.EachEngine(t, func(t *testing.T, source sqldb.Source) {
		w := start(t, source, 2*time.Second)
		for days := range 5 {
			w.Push(writtest.Policy(library(days)))
			if days == 1 {
				writtest.Do(w, w.Admin(), api.PolicyShadow, &writv1.PolicyShadowRequest{Version: 1})
			}
		}
		writtest.Do(w, w.Admin(), api.PolicyRollback, &writv1.Empty{})
		for deadline := time.Now().Add(time.Minute); len(versions(w)) > len("5 4* 1~") && time.Now().Before(deadline); {
			time.Sleep(50 * time.Millisecond)
		}
		expectVersions(t, w, "5 4* 1~")
	})
}
