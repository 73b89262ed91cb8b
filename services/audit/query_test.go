package audit

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/writ/writ/internal/platform/sqldb"
	"github.com/writ/writ/internal/testing/pgtest"
	"github.com/writ/writ/pkg/auditlog"
	"github.com/writ/writ/proto/writv1"
)

// storedLog is the service's operations on a database, with nothing running in the background.
type storedLog struct {
	*Service
	t      testing.TB
	writer *writer
}

func newStoredLog(t testing.TB, source sqldb.Source) *storedLog {
	db := database(t, source)
	notary, err := newNotary(t.Context(), db, "")
	check(t, err)
	r := newRig(t, source)
	witness, err := openWitness(t.Context(), r.bus, r.journal, 0)
	check(t, err)
	return &storedLog{&Service{db: db, notary: notary, witness: witness}, t, newWriter(db)}
}

func (s *storedLog) put(events ...*writv1.Event) {
	s.t.Helper()
	check(s.t, s.writer.store(s.t.Context(), []*writv1.EventBatch{batchOf(acme, events...)}, writv1.Now()))
}

func (s *storedLog) search(ctx context.Context, q *writv1.AuditQueryRequest) (*writv1.AuditQueryReply, error) {
	return s.query(ctx, auditor, q)
}

func (s *storedLog) blocks(ctx context.Context, r *writv1.AuditReadRequest) (*writv1.AuditReadReply, error) {
	return s.read(ctx, auditor, r)
}

const epoch writv1.Time = 1_700_000_000_000_000

// hourly spaces events so that each begins a block, which makes many segments from few events.
func hourly(events []*writv1.Event) []*writv1.Event {
	for i, e := range events {
		e.Time = epoch.Add(writv1.Duration(i) * (blockSpan + 1))
	}
	return events
}

var awkwardUsers = []writv1.UserID{"u1", "u12", `a"b\c`, "周<&>\u2028", "line\nbreak\x7f"}

// mixedLog has sealed segments, full and short blocks, late events, and settlements before and after their allows.
func mixedLog(s *storedLog) (log []*writv1.Event) {
	random := rand.New(rand.NewPCG(1, 2))
	var settlements []*writv1.Event
	for i, now := 0, epoch; i < 2000; i++ {
		e := allow(random.IntN(200))
		if i > 600 && random.IntN(2) == 0 {
			now = now.Add(blockSpan + 1)
		}
		e.Time, e.UserID = now, awkwardUsers[random.IntN(len(awkwardUsers))]
		switch random.IntN(12) {
		case 0:
			e.Decision, e.Reason = writv1.Deny, writv1.ReasonDuplicate
		case 1:
			e.Time -= writv1.Time(random.Int64N(int64(20 * writv1.Day)))
		case 2:
			e.PresentedCapID, e.Resources = allow(random.IntN(200)).CapID, append(e.Resources, "order:7")
		case 3:
			e.Params = fmt.Appendf(nil, `{"decoy":%q}`, allow(random.IntN(200)).CapID)
		}
		if e.Decision == writv1.Allow && random.IntN(10) > 0 {
			settlements = append(settlements, &writv1.Event{EventID: writv1.NewEventID(), Kind: writv1.EventSettled, Time: now, DecisionID: e.DecisionID})
		}
		if random.IntN(100) == 0 {
			log, settlements = append(log, settlements...), nil
		}
		log = append(log, e)
	}
	for rest := log; len(rest) > 0; {
		n := min(len(rest), 1+random.IntN(150))
		s.put(rest[:n]...)
		rest = rest[n:]
	}
	for i, e := range log {
		e.Index = int64(i) // It raises no alert.
	}
	return log
}

func naive(log []*writv1.Event, q *writv1.AuditQueryRequest) (indexes []int64) {
	settled := map[writv1.DecisionID]bool{}
	for _, e := range log {
		settled[e.DecisionID] = settled[e.DecisionID] || e.Kind == writv1.EventSettled
	}
	for _, e := range log {
		if (q.CapID == "" || q.CapID == e.CapID || q.CapID == e.PresentedCapID) && (q.UserID == "" || q.UserID == e.UserID) &&
			(q.Resource == "" || slices.Contains(e.Resources, q.Resource)) && (q.Decision == "" || q.Decision == e.Decision) &&
			(q.DecisionID == "" || q.DecisionID == e.DecisionID) && e.Time >= q.Since && (q.Until == 0 || e.Time < q.Until) &&
			e.Index >= q.FromIndex && (!q.Unsettled || e.Decision == writv1.Allow && !settled[e.DecisionID]) {
			indexes = append(indexes, e.Index)
		}
	}
	if q.NewestFirst {
		slices.Reverse(indexes)
	}
	return indexes
}

func TestQueriesAgreeWithAScanOfEveryEvent(t *testing.T) {
	pgtest.EachEngine(t, func(t *testing.T, source sqldb.Source) {
		s := newStoredLog(t, source)
		log := mixedLog(s)
		rapid.Check(t, func(r *rapid.T) {
			sometimes := func(name string) *writv1.Event {
				if rapid.IntRange(0, 2).Draw(r, "by "+name) == 0 {
					return log[rapid.IntRange(0, len(log)-1).Draw(r, name)]
				}
				return nil
			}
			q := &writv1.AuditQueryRequest{
				CapID: sometimes("cap").GetCapID(), UserID: sometimes("user").GetUserID(), Since: sometimes("since").GetTime(),
				FromIndex: sometimes("from").GetIndex(), NewestFirst: rapid.Bool().Draw(r, "newest first"), Limit: rapid.Int64Range(20, 1000).Draw(r, "limit"),
			}
			switch e := log[rapid.IntRange(0, len(log)-1).Draw(r, "like")]; rapid.IntRange(0, 5).Draw(r, "also") {
			case 0:
				q.Unsettled = true
			case 1:
				q.DecisionID = e.DecisionID
			case 2:
				q.Resource = "order:7"
			case 3:
				q.Decision = e.Decision
			case 4:
				q.Until = e.Time
			}
			want := naive(log, q)
			var got []int64
			for more := true; more; {
				page, err := s.search(t.Context(), q)
				if err != nil || len(page.Events) > int(q.Limit) {
					r.Fatalf("got %d events, %v", len(page.GetEvents()), err)
				}
				for _, e := range page.Events {
					got = append(got, e.Index)
				}
				q.Cursor, more = page.Cursor, page.Cursor != ""
			}
			if !slices.Equal(got, want) {
				r.Fatalf("%v: got %v, want %v", q, got, want)
			}
		})
		q := &writv1.AuditQueryRequest{Since: log[1500].Time, Until: log[3000].Time}
		var scanned []int64
		for e, err := range auditlog.Read(s.blocks).Events(t.Context(), q) {
			check(t, err)
			scanned = append(scanned, e.Index)
		}
		if want := naive(log, q); len(want) == 0 || !slices.Equal(scanned, want) {
			t.Errorf("a scan gave %d events, want %d", len(scanned), len(want))
		}
	})
}

func TestAPageIsBoundedInWorkAndInBytes(t *testing.T) {
	s := newStoredLog(t, sqldb.Source{Dir: t.TempDir()})
	// Every block holds both values, and only the last event has them together.
	events := allows(2 * (windowBlocks + 10))
	for i, e := range events {
		e.Time = epoch.Add(writv1.Duration(i/2) * (blockSpan + 1))
		if i%2 == 0 {
			e.Tool = "other"
		} else if i < len(events)-1 {
			e.AgentID = "other"
		}
	}
	s.put(events...)
	q := &writv1.AuditQueryRequest{Tool: "get_order", AgentID: "reception"}
	if page, err := s.search(t.Context(), q); err != nil || len(page.Events) > 0 || page.Cursor == "" {
		t.Errorf("the first page is %v, %v", page, err)
	}
	for _, q.NewestFirst = range []bool{false, true} {
		if got := all(t, s.search, q); len(got) != 1 || got[0].Index != int64(len(events)-1) {
			t.Errorf("all the pages hold %v", got)
		}
	}

	large := allows(10)
	for _, e := range large {
		e.Kind, e.Request = writv1.EventThreadOpened, strings.Repeat("x", 1<<20)
	}
	s.put(large...)
	q = &writv1.AuditQueryRequest{Kind: writv1.EventThreadOpened}
	if page, err := s.search(t.Context(), q); err != nil || len(page.Events) != 1 || len(all(t, s.search, q)) != len(large) {
		t.Errorf("the first page has %d large events, %v", len(page.GetEvents()), err)
	}
}

func TestTheLastPageHasNoCursorAndABadRequestIsRefused(t *testing.T) {
	s := newStoredLog(t, sqldb.Source{Dir: t.TempDir()})
	s.put(allows(3)...)
	if page, err := s.search(t.Context(), &writv1.AuditQueryRequest{Limit: 3}); err != nil || page.Cursor != "" || page.LogSize != 3 {
		t.Errorf("got %v, %v", page, err)
	}
	for _, q := range []*writv1.AuditQueryRequest{{Limit: 1001}, {Cursor: "f"}, {Cursor: "f-1"}, {Cursor: "b2"}, {Unsettled: true, Decision: writv1.Deny}} {
		if _, err := s.search(t.Context(), q); !errors.Is(err, writv1.InvalidRequest) {
			t.Errorf("%v: got %v", q, err)
		}
	}
}

func TestStatsCountEachInterval(t *testing.T) {
	pgtest.EachEngine(t, func(t *testing.T, source sqldb.Source) {
		s, start := newStoredLog(t, source), floor(epoch, writv1.Hour)
		for i, minute := range []writv1.Duration{0, 0, 4, 11, 11, 15} {
			e := allow(i)
			if i == 4 {
				e = deny(i, writv1.ReasonRevoked)
			}
			e.Time = start.Add(minute * writv1.Minute)
			s.put(e)
		}
		reply, err := s.stats(t.Context(), auditor, &writv1.AuditStatsRequest{Since: start + 1, Until: start.Add(15 * writv1.Minute), Step: 5 * writv1.Minute})
		check(t, err)
		var got [][3]int64
		for _, c := range reply.Intervals {
			got = append(got, [3]int64{c.Allows, c.Denials, c.Alerts})
		}
		if want := [][3]int64{{3, 0, 0}, {}, {1, 1, 1}}; !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
		for _, bad := range []*writv1.AuditStatsRequest{{Step: writv1.Second}, {Since: 1, Step: writv1.Minute}, {Since: 2, Until: 1}, {Since: math.MinInt64, Until: math.MaxInt64}} {
			if _, err := s.stats(t.Context(), auditor, bad); !errors.Is(err, writv1.InvalidRequest) && !errors.Is(err, writv1.TooLarge) {
				t.Errorf("%v: got %v", bad, err)
			}
		}
	})
}

func TestAlertsAreTheSameHoweverOftenTheWriterRestarts(t *testing.T) {
	var logs [2][]string
	for restarts := range logs {
		s, random, now := newStoredLog(t, sqldb.Source{Dir: t.TempDir()}), rand.New(rand.NewPCG(3, 4)), epoch
		for i := range 600 {
			e := deny(random.IntN(8), []writv1.Reason{writv1.ReasonRevoked, writv1.ReasonPolicyDenied, writv1.ReasonExpired}[random.IntN(3)])
			now = now.Add(writv1.Duration(random.IntN(7)) * writv1.Second)
			e.EventID, e.Time, e.Tool = writv1.EventID(fmt.Sprint(i)), now, writv1.ToolName(fmt.Sprint(random.IntN(3)))
			if random.IntN(25) == 0 {
				e.Kind, e.Decision, e.Code = writv1.EventRequestRefused, "", writv1.WouldWiden
			}
			s.put(e)
			if restarts > 0 && i%7 == 0 {
				s.writer = newWriter(s.db)
			}
		}
		for _, e := range all(t, s.search, &writv1.AuditQueryRequest{Kind: writv1.EventAlert}) {
			logs[restarts] = append(logs[restarts], e.String())
		}
	}
	for _, kind := range []writv1.AlertKind{writv1.AlertWorkaround, writv1.AlertDenialBurst, writv1.AlertWidening, writv1.AlertRevokedUse} {
		if !strings.Contains(fmt.Sprint(logs[0]), string(kind)) {
			t.Errorf("the traffic raised no %s", kind)
		}
	}
	if !slices.Equal(logs[0], logs[1]) {
		t.Errorf("%d alerts without restarts differ from %d with", len(logs[0]), len(logs[1]))
	}
}
