package audit

import (
	"cmp"
	"context"
	"database/sql"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/writ/writ/pkg/auditlog"
	"github.com/writ/writ/proto/writv1"
)

const (
	defaultIntervals = 120
	maxIntervals     = 2000
	// countedEvents and countedBlocks bound a count with a filter.
	countedEvents = 10_000
	countedBlocks = 256
)

// minuteCounts counts events by the start of their minute.
type minuteCounts map[writv1.Time]*writv1.AuditInterval

func floor(t writv1.Time, step writv1.Duration) writv1.Time {
	return t - (t%writv1.Time(step)+writv1.Time(step))%writv1.Time(step)
}

func (m minuteCounts) add(e *writv1.Event) {
	if e.Kind != writv1.EventDecision && e.Kind != writv1.EventAlert {
		return
	}
	start := floor(e.Time, writv1.Minute)
	counts := m[start]
	if counts == nil {
		counts = &writv1.AuditInterval{}
		m[start] = counts
	}
	switch {
	case e.Kind == writv1.EventAlert:
		counts.Alerts++
	case e.Decision == writv1.Allow:
		counts.Allows++
	case e.Decision == writv1.Confirm:
		counts.Confirms++
	default:
		counts.Denials++
	}
}

func (m minuteCounts) save(l *scopeLog) error {
	for _, start := range slices.Sorted(maps.Keys(m)) {
		c := m[start]
		if err := l.tx.Exec(`INSERT INTO audit_counts (scope, start, allows, denials, confirms, alerts) VALUES ($1, $2, $3, $4, $5, $6)
			ON CONFLICT (scope, start) DO UPDATE SET allows = audit_counts.allows + excluded.allows, denials = audit_counts.denials + excluded.denials,
			confirms = audit_counts.confirms + excluded.confirms, alerts = audit_counts.alerts + excluded.alerts`,
			l.args(int64(start), c.Allows, c.Denials, c.Confirms, c.Alerts)...); err != nil {
			return err
		}
	}
	return nil
}

func (s *Service) stats(ctx context.Context, caller writv1.Caller, r *writv1.AuditStatsRequest) (*writv1.AuditStatsReply, error) {
	if err := auditlog.CheckSearch(r.Filter.GetSearch()); err != nil {
		return nil, err
	}
	if r.Filter.GetUnsettled() {
		return nil, writv1.InvalidRequest.Errorf("a count cannot be filtered by unsettled")
	}
	until := cmp.Or(r.Until, writv1.Now())
	since := cmp.Or(r.Since, until.Add(-writv1.Hour))
	period := writv1.Duration(until - since)
	if since >= until || period <= 0 {
		return nil, writv1.InvalidRequest.Errorf("since must be before until")
	}
	step := cmp.Or(r.Step, (period/(defaultIntervals-1)/writv1.Minute+1)*writv1.Minute)
	if step%writv1.Minute != 0 {
		return nil, writv1.InvalidRequest.Errorf("step must be a whole number of minutes")
	}
	since = floor(since, step)
	intervals := int64(until-since-1)/int64(step) + 1
	if intervals > maxIntervals || intervals < 1 {
		return nil, writv1.TooLarge.Errorf("the period has %d intervals of %s and the limit is %d: use a longer step", intervals, step, maxIntervals)
	}
	return readLog(ctx, s.db, caller.Scope, func(l *scopeLog) (*writv1.AuditStatsReply, error) {
		reply := &writv1.AuditStatsReply{Step: step}
		for i := range writv1.Duration(intervals) {
			reply.Intervals = append(reply.Intervals, &writv1.AuditInterval{Start: since.Add(i * step)})
		}
		add := func(start writv1.Time, c *writv1.AuditInterval) {
			sum := reply.Intervals[int64(start-since)/int64(step)]
			sum.Allows, sum.Denials, sum.Confirms, sum.Alerts = sum.Allows+c.Allows, sum.Denials+c.Denials, sum.Confirms+c.Confirms, sum.Alerts+c.Alerts
		}
		if r.Filter == nil {
			return reply, l.storedCounts(since, until, add)
		}
		filter, counts := auditlog.NewFilter(r.Filter), minuteCounts{}
		filter.Since, filter.Until = max(filter.Since, since), min(filter.Until, until)
		if countedByMinute(r.Filter) {
			return reply, l.storedCounts(filter.Since, filter.Until, func(start writv1.Time, c *writv1.AuditInterval) {
				add(start, only(r.Filter.Decision, c))
			})
		}
		events, more, err := l.find(search{filter: filter, backward: true, maxEvents: countedEvents, maxBytes: historyBytes, maxBlocks: countedBlocks})
		for _, e := range events {
			counts.add(e)
		}
		for start, c := range counts {
			add(start, c)
		}
		reply.Partial = more
		return reply, err
	})
}

// countedByMinute reports whether the stored counts answer a filter, which they do completely at any size.
func countedByMinute(q *writv1.AuditQueryRequest) bool {
	bare := &writv1.AuditQueryRequest{
		Kind: writv1.EventDecision, Decision: q.Decision, Since: floor(q.Since, writv1.Minute), Until: floor(q.Until, writv1.Minute),
	}
	return proto.Equal(q, bare)
}

// only keeps the count of one decision, or if none is given, of all three.
func only(decision writv1.Decision, c *writv1.AuditInterval) *writv1.AuditInterval {
	switch decision {
	case writv1.Allow:
		return &writv1.AuditInterval{Allows: c.Allows}
	case writv1.Deny:
		return &writv1.AuditInterval{Denials: c.Denials}
	case writv1.Confirm:
		return &writv1.AuditInterval{Confirms: c.Confirms}
	}
	return &writv1.AuditInterval{Allows: c.Allows, Denials: c.Denials, Confirms: c.Confirms}
}

func (l *scopeLog) storedCounts(since, until writv1.Time, add func(writv1.Time, *writv1.AuditInterval)) error {
	var c writv1.AuditInterval
	return l.tx.Each(`SELECT start, allows, denials, confirms, alerts FROM audit_counts WHERE scope = $1 AND start >= $2 AND start < $3`,
		l.args(int64(since), int64(until)), func(rows *sql.Rows) error {
			if err := rows.Scan(&c.Start, &c.Allows, &c.Denials, &c.Confirms, &c.Alerts); err != nil {
				return err
			}
			add(c.Start, &c)
			return nil
		})
}
