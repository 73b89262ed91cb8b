package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/writ/writ/internal/platform/sqldb"
	"github.com/writ/writ/internal/server/stack"
	"github.com/writ/writ/internal/testing/pgtest"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/pkg/writtest"
	"github.com/writ/writ/proto/writv1"
)

func (d desk) suspend(fields string) writv1.SuspensionID {
	d.t.Helper()
	return do(d, d.Auditor(), api.SuspensionCreate, `"reason":"It is looping.",%s`, fields).SuspensionID
}

func (d desk) lift(id writv1.SuspensionID) {
	d.t.Helper()
	equal(d, "the error of lifting", d.Admin().Lift(d.t.Context(), id), nil)
}

func TestASuspensionStopsWhatItNamesAndSpendsNothing(t *testing.T) {
	run(t, func(d desk) {
		there := d.otherScope()
		bystander, elsewhere := d.issueIn(d.open(`"user":{"id":"bo"}`), "cashier", waivers), there.issue("desk", oneBook)
		for _, target := range []string{`"agent":"desk"`, `"tool":"get_book"`, `"action":"books.read"`, `"user_id":"ann"`, `"user_id":"staff"`} {
			h := d.issueIn(d.open(ann+`,"actor":{"id":"staff"}`), "desk", oneBook+`,"uses":2`)
			d.expect(writv1.ReasonOK, h, "get_book", bookOne, `"idempotency_key":"k"`)
			id := d.suspend(target)
			d.expect(writv1.ReasonSuspended, h, "get_book", bookOne)
			stopped := d.expect(writv1.ReasonSuspended, h, "get_book", bookOne, `"idempotency_key":"k"`)
			d.expect(writv1.ReasonOK, bystander, "waive_fine", fiveEuro)
			there.expect(writv1.ReasonOK, elsewhere, "get_book", bookOne)
			refused(there, writv1.NotFound, there.Admin(), api.SuspensionLift, `"suspension_id":%q`, id)
			d.lift(id)
			d.lift(id)
			d.expect(writv1.ReasonOK, h, "get_book", bookOne)
			d.expect(writv1.ReasonExhausted, h, "get_book", bookOne)

			equal(d, "the decision's suspension", d.Events(1, &writv1.AuditQueryRequest{DecisionID: stopped.DecisionID})[0].SuspensionID, id)
			equal(d, "the explanation", do(d, d.Auditor(), api.PolicyExplain, `"decision_id":%q`, stopped.DecisionID).Reason, writv1.ReasonSuspended)
		}
		equal(d, "the lifts in the log", len(d.Events(5, &writv1.AuditQueryRequest{Kind: writv1.EventSuspensionLifted})), 5)
		first := d.Events(5, &writv1.AuditQueryRequest{Kind: writv1.EventSuspensionCreated})[0]
		equal(d, "the first record", fmt.Sprint(first.AgentID, ": ", first.Detail), "desk: It is looping.")
	})
}

func TestASuspendedAgentsTicketsStopAndItNeitherDerivesNorAsks(t *testing.T) {
	run(t, func(d desk) {
		root := d.issue("*", `"holder":"manager",`+anyBook).by("manager")
		child := d.derive(root, `,"agent":"desk"`).by("desk")
		grandchild, asking := d.derive(child, ""), d.issue("desk", askBooks)
		d.expect(writv1.ReasonOK, grandchild, "get_book", bookOne)
		id := d.suspend(`"agent":"manager"`)
		d.expect(writv1.ReasonSuspended, grandchild, "get_book", bookOne)
		equal(d, "whether the ticket is shown as suspended", do(d, d.App(), api.TicketGet, `"cap_id":%q`, grandchild.CapID).Suspended, true)
		refused(d, writv1.Forbidden, d.Agent("manager"), api.TicketDerive, `%s,"agent":"desk"`, root.ref())
		d.lift(id)

		d.suspend(`"agent":"desk"`)
		d.expect(writv1.ReasonSuspended, asking, "get_book", bookOne)
		refused(d, writv1.Forbidden, d.Agent("desk"), api.ApprovalRequest, `%s,%s,"uses":1,"description":"Read one."`, asking.ref(), oneBook)
		equal(d, "a hypothetical call", do(d, d.Auditor(), api.PolicyExplain, `"agent":"desk","tool":"search"`).Reason, writv1.ReasonSuspended)
		do(d, d.App(), api.TicketRevoke, `"cap_id":%q`, asking.CapID)
		d.expect(writv1.ReasonRevoked, asking, "get_book", bookOne)
	})
}

const copier = `
resources: {file: id}
actions: {files.read: {offline: true}, files.write: {}, files.list: {offline: true}}
agents: {desk: {may_call: [files.read, files.write, files.list]}}
tools:
  list: {action: files.list, params: {type: object}}
  read: {action: files.read, resources: ["file:{from}"], params: {type: object, required: [from], properties: {from: {type: string}}}}
  copy:
    action: files.write
    resources: ["file:{to}", {action: files.read, resource: "file:{from?}"}]
    params: {type: object, required: [to], properties: {from: {type: string}, to: {type: string}}}
rules: [{id: open, effect: allow, actions: [files.read, files.write, files.list]}]
`

func TestASuspensionMatchesASecondActionAndBarsExports(t *testing.T) {
	run(t, func(d desk) {
		d.Push(writtest.Policy(copier))
		h := d.issue("desk", `"grants":[{"actions":["files.read","files.write"],"resources":["file:*"]},{"actions":["files.list"]}]`)
		id := d.suspend(`"action":"files.read"`)
		d.expect(writv1.ReasonSuspended, h, "copy", `{"from":"a","to":"b"}`)
		d.expect(writv1.ReasonOK, h, "copy", `{"to":"b"}`)
		do(d, d.Agent("desk"), api.TicketExport, `%s,"action":"files.list"`, h.ref())
		d.lift(id)
		for _, target := range []string{`"agent":"desk"`, `"tool":"list"`, `"action":"files.list"`, `"user_id":"ann"`} {
			id := d.suspend(target)
			refused(d, writv1.Forbidden, d.Agent("desk"), api.TicketExport, `%s,"action":"files.list"`, h.ref())
			d.lift(id)
		}
	})
}

func TestASuspensionNamesOneThingAndOnlyAnAdminLiftsIt(t *testing.T) {
	run(t, func(d desk) {
		for _, fields := range []string{`"reason":"x"`, `"agent":"desk"`, `"agent":"desk","tool":"search","reason":"x"`, `"agent":"*","reason":"x"`, `"action":"books.*","reason":"x"`} {
			refused(d, writv1.InvalidRequest, d.Auditor(), api.SuspensionCreate, "%s", fields)
		}
		refused(d, writv1.Forbidden, d.App(), api.SuspensionCreate, `"agent":"desk","reason":"x"`)
		misspelt := do(d, d.Auditor(), api.SuspensionCreate, `"agent":"dsek","reason":"x"`)
		equal(d, "whether it warns", strings.Contains(misspelt.Warning, "dsek"), true)
		refused(d, writv1.Forbidden, d.Auditor(), api.SuspensionLift, `"suspension_id":%q`, misspelt.SuspensionID)
	})
}

func TestASuspensionOutlastsARestartAndAPushButNotItsTTL(t *testing.T) {
	t.Parallel()
	pgtest.EachEngine(t, func(t *testing.T, source sqldb.Source) {
		config := stack.Config{Data: t.TempDir(), Database: source.URL}
		server, d := start(t, config)
		stopped, paused, scope := d.issue("desk", oneBook), d.issue("cashier", waivers), d.Scope
		id, err := d.Auditor().Suspend(t.Context(), client.Suspension{Agent: "desk", Reason: "It is looping."})
		equal(d, "the error", err, nil)
		brief := do(d, d.Auditor(), api.SuspensionCreate, `"agent":"cashier","reason":"x","ttl":"1s"`)
		if reason := do(d, d.ToolHost(), api.Verify, "%s", paused.call("waive_fine", fiveEuro)).Reason; writv1.Now() < brief.ExpiresAt {
			equal(d, "the reason within the ttl", reason, writv1.ReasonSuspended)
		}
		time.Sleep(time.Until(brief.ExpiresAt.Std()))
		d.expect(writv1.ReasonOK, paused, "waive_fine", fiveEuro)
		server.Close()

		server, _ = start(t, config)
		d.Writ = writtest.Attach(t, server.HTTPURL, server.NATSURL, server.AdminToken, nil)
		d.Scope = scope
		d.Push(library)
		d.expect(writv1.ReasonSuspended, stopped, "get_book", bookOne)
		listed := do(d, d.Auditor(), api.SuspensionList, "").Suspensions
		equal(d, "whether only the lasting one is listed", len(listed) == 1 && listed[0].SuspensionID == id, true)
	})
}

func TestLiveThreadsAreFoundByUserAgentAndTask(t *testing.T) {
	run(t, func(d desk) {
		anns, acted := d.issue("desk", oneBook).thread, d.issueIn(d.open(`"user":{"id":"bo"},"actor":{"id":"ann"}`), "cashier", waivers).thread
		started := do(d, d.TaskApp("kiosk", "chat"), api.TaskStart, `"task":"chat","user":{"id":"cy"}`).ThreadID
		handed := d.issueIn(d.open(`"user":{"id":"bo"}`), "desk", oneBook)
		do(d, d.App(), api.TicketHandoff, `"cap_id":%q,"task":"settle_fines"`, handed.CapID)
		do(d, d.App(), api.ThreadEnd, `"thread_id":%q`, d.issue("desk", oneBook).thread)
		d.otherScope().issue("desk", oneBook)

		list := func(c *client.Client, filter string) (ids []writv1.ThreadID) {
			for page := do(d, c, api.ThreadList, `"limit":1%s`, filter); ; page = do(d, c, api.ThreadList, `"limit":1,"cursor":%q%s`, page.Cursor, filter) {
				for _, thread := range page.Threads {
					ids = append(ids, thread.ThreadID)
				}
				if page.Cursor == "" {
					return ids
				}
			}
		}
		for filter, want := range map[string][]writv1.ThreadID{
			``:                                  {anns, acted, started, handed.thread},
			`,"user_id":"ann"`:                  {anns, acted},
			`,"agent":"desk"`:                   {anns, started},
			`,"task":"chat"`:                    {started},
			`,"task":"settle_fines"`:            {handed.thread},
			`,"user_id":"bo","agent":"cashier"`: {acted, handed.thread},
		} {
			equal(d, "the threads for "+filter, fmt.Sprint(list(d.Auditor(), filter)), fmt.Sprint(want))
		}
		equal(d, "what a task's credential sees", fmt.Sprint(list(d.TaskApp("kiosk", "chat"), "")), fmt.Sprint([]writv1.ThreadID{started}))
	})
}

func TestOnlyTheAdminOfAllScopesListsThem(t *testing.T) {
	run(t, func(d desk) {
		other := d.otherScope()
		scopes := do(d, d.Connect(d.AdminToken()), api.ScopeList, "").Scopes
		equal(d, "whether both are listed", slices.Contains(scopes, d.Scope) && slices.Contains(scopes, other.Scope), true)
		refused(d, writv1.Forbidden, d.Connect(d.Token(writv1.RoleAdmin, "ops")), api.ScopeList, "")
	})
}
