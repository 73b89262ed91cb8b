package audit

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strconv"

	"github.com/writ/writ/internal/platform/journal"
	"github.com/writ/writ/internal/platform/sqldb"
	"github.com/writ/writ/pkg/auditlog"
	"github.com/writ/writ/proto/writv1"
)

// What bounds a page. A page always has room for one event or one block, whatever its size.
const (
	defaultPage = 100
	pageBytes   = 2 << 20
	pageBlocks  = 2048
	// wordBlocks is smaller, since words that the index cannot find are looked for in every line.
	wordBlocks = 256
)

// readLog runs fn on one snapshot of a scope's log.
func readLog[T any](ctx context.Context, db *sqldb.DB, scope writv1.Scope, fn func(*scopeLog) (T, error)) (result T, err error) {
	err = db.Read(ctx, func(tx *sqldb.Tx) error {
		l, err := openLog(tx, scope)
		if err == nil {
			result, err = fn(l)
		}
		return err
	})
	return result, err
}

// search is a walk over the events that a filter matches.
type search struct {
	filter   *auditlog.Filter
	backward bool
	// maxEvents, maxBytes and maxBlocks bound the walk. Zero is no bound.
	maxEvents, maxBytes, maxBlocks int
}

// find gives the matches within the search's bounds. If there may be more, it narrows the filter to them.
func (l *scopeLog) find(s search) (events []*writv1.Event, more bool, err error) {
	type numbered struct {
		index int64
		line  []byte
	}
	var text []byte
	var lines []numbered
	var blocks, bytes int
	s.filter.To = min(s.filter.To, l.size()) // No checkpoint covers a line that a block holds beyond this.
	rest := *s.filter
	done, err := l.eachBlock(s.filter, s.backward, func(b *writv1.AuditBlock) (bool, error) {
		blocks++
		if blocks > cmp.Or(s.maxBlocks, math.MaxInt) {
			return false, nil
		}
		var err error
		if text, err = auditlog.Text(b, text); err != nil {
			return false, err
		}
		lines = lines[:0]
		for index, line := range auditlog.Lines(b, text) {
			lines = append(lines, numbered{index, line})
		}
		if s.backward {
			slices.Reverse(lines)
		}
		for _, n := range lines {
			e, err := s.filter.Match(n.index, n.line)
			if err != nil {
				return false, err
			}
			if e != nil {
				bytes += len(n.line)
				if len(events) > 0 && (len(events) == s.maxEvents || bytes > cmp.Or(s.maxBytes, math.MaxInt)) {
					return false, nil
				}
				events = append(events, e)
			}
			skip(&rest, n.index, s.backward)
		}
		return true, nil
	})
	*s.filter = rest
	return events, !done, err
}

// skip narrows a filter to what lies beyond an event.
func skip(f *auditlog.Filter, index int64, backward bool) {
	if backward {
		f.To = min(f.To, index)
	} else {
		f.From = max(f.From, index+1)
	}
}

// first gives the oldest event that a query matches, or nil.
func (l *scopeLog) first(q *writv1.AuditQueryRequest) (*writv1.Event, error) {
	events, _, err := l.find(search{filter: auditlog.NewFilter(q), maxEvents: 1})
	if len(events) == 0 {
		return nil, err
	}
	return events[0], err
}

func (s *Service) query(ctx context.Context, caller writv1.Caller, q *writv1.AuditQueryRequest) (*writv1.AuditQueryReply, error) {
	if q.Limit > auditlog.MaxPage {
		return nil, writv1.InvalidRequest.Errorf("limit is %d and a page holds up to %d events: follow the cursor for more", q.Limit, auditlog.MaxPage)
	}
	if q.Unsettled && cmp.Or(q.Decision, writv1.Allow) != writv1.Allow || q.Unsettled && cmp.Or(q.Kind, writv1.EventDecision) != writv1.EventDecision {
		return nil, writv1.InvalidRequest.Errorf("unsettled finds allows, so it cannot go with another decision or kind")
	}
	if err := auditlog.CheckSearch(q.Search); err != nil {
		return nil, err
	}
	if q.Unsettled {
		q.Kind, q.Decision = writv1.EventDecision, writv1.Allow
	}
	return readLog(ctx, s.db, caller.Scope, func(l *scopeLog) (*writv1.AuditQueryReply, error) {
		page := search{filter: auditlog.NewFilter(q), backward: q.NewestFirst, maxEvents: int(cmp.Or(q.Limit, defaultPage)), maxBytes: pageBytes, maxBlocks: pageBlocks}
		if q.Search != "" {
			page.maxBlocks = wordBlocks
		}
		if err := page.resume(q.Cursor); err != nil {
			return nil, err
		}
		find := l.find
		if q.Unsettled {
			find = l.findUnsettled
		}
		events, more, err := find(page)
		reply := &writv1.AuditQueryReply{Events: events, LogSize: l.size()}
		if more {
			reply.Cursor, reply.NextIndex = page.cursor(), page.bound()
		}
		return reply, err
	})
}

// bound is where what is left begins.
func (s search) bound() int64 {
	if s.backward {
		return s.filter.To
	}
	return s.filter.From
}

// A cursor is a direction and the bound of what is left.
func (s search) cursor() string {
	if s.backward {
		return "b" + strconv.FormatInt(s.filter.To, 10)
	}
	return "f" + strconv.FormatInt(s.filter.From, 10)
}

func (s search) resume(cursor string) error {
	if cursor == "" {
		return nil
	}
	bound, err := strconv.ParseUint(cursor[1:], 10, 63)
	if err != nil || cursor[0] != s.cursor()[0] {
		return writv1.InvalidRequest.Errorf("the cursor %.40q did not come from a query in this order", cursor)
	}
	if s.backward {
		s.filter.To = min(s.filter.To, int64(bound))
	} else {
		s.filter.From = max(s.filter.From, int64(bound))
	}
	return nil
}

func (s *Service) read(ctx context.Context, caller writv1.Caller, r *writv1.AuditReadRequest) (*writv1.AuditReadReply, error) {
	if r.Current {
		if err := journal.Drained(ctx, s.bus, caller.Scope); err != nil {
			return nil, err
		}
	}
	return readLog(ctx, s.db, caller.Scope, func(l *scopeLog) (*writv1.AuditReadReply, error) { return l.read(r, pageBytes) })
}

func (l *scopeLog) read(r *writv1.AuditReadRequest, maxBytes int) (*writv1.AuditReadReply, error) {
	reply, bytes := &writv1.AuditReadReply{LogSize: l.size()}, 0
	filter := auditlog.NewFilter(&writv1.AuditQueryRequest{FromIndex: r.FromIndex, Since: r.Since, Until: r.Until})
	_, err := l.eachBlock(filter, false, func(b *writv1.AuditBlock) (bool, error) {
		bytes += len(b.Lines) + len(b.Prints) + len(b.Before)
		if len(reply.Blocks) > 0 && bytes > maxBytes {
			reply.NextIndex = b.First
			return false, nil
		}
		reply.Blocks = append(reply.Blocks, b)
		return true, nil
	})
	return reply, err
}
