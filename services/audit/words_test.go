package audit

import (
	"encoding/binary"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/writ/writ/internal/platform/sqldb"
	"github.com/writ/writ/internal/testing/pgtest"
	"github.com/writ/writ/pkg/auditlog"
	"github.com/writ/writ/proto/writv1"
)

func TestSearchTakesWhatPeopleType(t *testing.T) {
	pgtest.EachEngine(t, func(t *testing.T, source sqldb.Source) {
		s, log := newStoredLog(t, source), hourly(allows(segmentBlocks+20))
		const sealed, unsealed = 7, segmentBlocks + 9
		for _, i := range []int{sealed, unsealed} {
			log[i].AgentID, log[i].UserID = "Billing", "Zoe\u0308"
			log[i].Resources = []writv1.Resource{"invoice:9821", "file:/srv/Q3 budget.xlsx", "mailbox:lee@corp.example"}
		}
		s.put(log...)
		both := []int64{sealed, unsealed}
		for search, want := range map[string][]int64{
			"9821": both, "#9821": both, " 9821, ": both, "INVOICE:9821": both, "invoice:*": both, "invoice:98*": both, "billing": both, "BILLING": both,
			"zoë": both, `"q3 budget.xlsx"`: both, "“/srv/q3 budget.xlsx”": both, "*@Corp.example": both, "@corp.example": both, "l*e@corp.example": both, "*821": both, "bill*g 9821 allow": both,
			string(log[sealed].EventID): {sealed}, strings.ToUpper(string(log[unsealed].CapID)): {unsealed}, "order:12": {12}, "12": {12},
			"982": nil, "e@corp.example": nil, "billing deny": nil, "order:9821": nil,
		} {
			var got []int64
			for _, e := range all(t, s.search, &writv1.AuditQueryRequest{Search: search}) {
				got = append(got, e.Index)
			}
			if !slices.Equal(got, want) {
				t.Errorf("%q found %v, not %v", search, got, want)
			}
		}
		stats, err := s.stats(t.Context(), auditor, &writv1.AuditStatsRequest{
			Since: epoch, Until: epoch.Add(30 * writv1.Day), Step: 365 * writv1.Day, Filter: &writv1.AuditQueryRequest{Search: "billing"},
		})
		check(t, err)
		if stats.Intervals[0].Allows != 2 || stats.Partial {
			t.Errorf("the count is %v", stats)
		}
		// The first interval begins before the period, and a filter's count must not.
		late := floor(log[len(log)-3].Time, writv1.Minute)
		stats, err = s.stats(t.Context(), auditor, &writv1.AuditStatsRequest{
			Since: late, Until: late.Add(writv1.Day), Step: 365 * writv1.Day, Filter: &writv1.AuditQueryRequest{Kind: writv1.EventDecision, Since: late},
		})
		check(t, err)
		if stats.Intervals[0].Allows != 3 {
			t.Errorf("the count is %v", stats)
		}
		if _, err := s.search(t.Context(), &writv1.AuditQueryRequest{Search: strings.Repeat("a ", 9)}); !errors.Is(err, writv1.TooLarge) {
			t.Errorf("nine words gave %v", err)
		}
	})
}

func TestBlocksWithoutKeysForWordsAreSearchedToo(t *testing.T) {
	s := newStoredLog(t, sqldb.Source{Dir: t.TempDir()})
	s.put(allow(9821))
	var exact []byte
	for _, key := range auditlog.NewFilter(&writv1.AuditQueryRequest{Decision: writv1.Allow}).Keys() {
		exact = binary.BigEndian.AppendUint32(exact, key)
	}
	check(t, s.db.Write(t.Context(), func(tx *sqldb.Tx) error { return tx.Exec(`UPDATE audit_keys SET packed = $1`, exact) }))
	s.put(allow(9821))
	if got := all(t, s.search, &writv1.AuditQueryRequest{Search: "9821", Decision: writv1.Allow}); len(got) != 2 {
		t.Errorf("the search found %v", got)
	}
}

func TestAPageSaysWhereTheNextBeginsInEitherDirection(t *testing.T) {
	s := newStoredLog(t, sqldb.Source{Dir: t.TempDir()})
	s.put(allows(30)...)
	older, err := s.search(t.Context(), &writv1.AuditQueryRequest{NewestFirst: true, BeforeIndex: 20, Limit: 5})
	check(t, err)
	newer, err := s.search(t.Context(), &writv1.AuditQueryRequest{FromIndex: older.NextIndex, Limit: 5})
	check(t, err)
	slices.Reverse(older.Events)
	if older.Events[0].Index != 15 || newer.Events[0].Index != 15 || newer.NextIndex != 20 {
		t.Errorf("the pages are %v and %v", older, newer)
	}
}
