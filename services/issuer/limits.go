package issuer

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"

	"github.com/writ/writ/internal/domain/ledger"
	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/internal/platform/sqldb"
	"github.com/writ/writ/proto/writv1"
)

// A count's id is a digest, so counts spread evenly over a database's ranges. shard, the id's first digit, does the same
// for the index by expiry.
var (
	countColumns = []string{"id TEXT", "shard TEXT", "scope TEXT", "limit_id TEXT", "expires_at BIGINT", "record BYTEA"}
	countsByID   = sqldb.NewLookup(`SELECT id, record FROM issuer_limit_counts`, []string{"id"}, "")
	countRows    = sqldb.NewUpsert("issuer_limit_counts", countColumns,
		"ON CONFLICT (id) DO UPDATE SET scope = excluded.scope, limit_id = excluded.limit_id, expires_at = excluded.expires_at, record = excluded.record")
	// SQLite rewrites an index if a statement sets one of its columns, even to the value that it had.
	countRecords = sqldb.NewUpsert("issuer_limit_counts", countColumns, "ON CONFLICT (id) DO UPDATE SET record = excluded.record")
)

const countShards = "0123456789abcdef"

func countRow(id writv1.CountID, count *writv1.LimitCount, expires writv1.Time) []any {
	return []any{string(id), string(id[:1]), string(count.Scope), string(count.Limit), int64(expires), encode(count)}
}

// loadCounts locks and loads counts, but for those that another issuer holds.
func (u *unit) loadCounts(wanted []writv1.CountID) error {
	ids := distinct(unknown(u, nil, u.Counts, wanted...))
	held, err := u.records.lockCounts(ids, u.Now)
	if err != nil {
		return err
	}
	for _, id := range held {
		u.held[id], u.missing[id] = true, true
	}
	if u.Counts == nil && len(ids) > 0 {
		u.Counts = make(map[writv1.CountID]*writv1.LimitCount, len(ids))
	}
	ids = slices.DeleteFunc(ids, func(id string) bool { return u.held[id] })
	err = countsByID.Each(u.tx, [][]string{ids}, nil, into(u.Counts).scan)
	for _, id := range ids {
		if count := u.Counts[writv1.CountID(id)]; len(count.GetPeriods()) > 0 {
			u.storedExpiry[writv1.CountID(id)] = ledger.CountExpires(count)
		}
	}
	return err
}

func (u *unit) saveCounts() error {
	var whole, recordOnly [][]any
	for _, id := range slices.Sorted(maps.Keys(u.Changes.Counts)) {
		expires := ledger.CountExpires(u.Counts[id])
		row := countRow(id, u.Counts[id], expires)
		if stored, known := u.storedExpiry[id]; known && stored == expires {
			recordOnly = append(recordOnly, row)
		} else {
			whole = append(whole, row)
		}
	}
	if err := countRows.Defer(u.tx, whole); err != nil {
		return err
	}
	return countRecords.Defer(u.tx, recordOnly)
}

// dropExpiredCounts deletes the counts whose window has passed. One whose limit has since been given a longer window stays.
func (s *Service) dropExpiredCounts(ctx context.Context) error {
	for _, shard := range countShards {
		for more := true; more; {
			expired, windows, err := s.expiredCounts(ctx, string(shard))
			if err != nil {
				return err
			}
			if len(expired) == 0 {
				break
			}
			more = len(expired) == maxCallerWeight
			if err := s.ledger.writeThreads(ctx, needs{}, func(u *unit) error {
				dropped, err := u.dropCounts(expired, windows)
				more = more && dropped
				return err
			}); err != nil {
				return err
			}
		}
	}
	return nil
}

// expiredCounts gives some counts that are past their stored expiry, and for each its limit's present window, if any.
func (s *Service) expiredCounts(ctx context.Context, shard string) (ids []writv1.CountID, windows map[writv1.CountID]writv1.Duration, err error) {
	counts := map[writv1.CountID]*writv1.LimitCount{}
	err = s.ledger.read(ctx, func(u *unit) error {
		return u.tx.Each(`SELECT id, record FROM issuer_limit_counts WHERE shard = $1 AND expires_at <= $2 LIMIT $3`,
			[]any{shard, int64(u.Now), int64(maxCallerWeight)}, into(counts).scan)
	})
	windows, policies := map[writv1.CountID]writv1.Duration{}, map[writv1.Scope]*policy.Bundle{}
	for id, count := range counts {
		if count.Scope == "" { // It was never drawn on.
			continue
		}
		bundle, tried := policies[count.Scope]
		if !tried {
			bundle, _ = s.policy(count.Scope) // One scope's trouble must not keep the others' counts.
			policies[count.Scope] = bundle
		}
		if bundle == nil {
			windows[id] = policy.MaxWindow
		} else if limit := bundle.Limit(count.Limit); limit != nil {
			windows[id] = limit.Window
		}
	}
	return slices.Collect(maps.Keys(counts)), windows, err
}

// dropCounts reports whether it dealt with all of them.
func (u *unit) dropCounts(ids []writv1.CountID, windows map[writv1.CountID]writv1.Duration) (all bool, err error) {
	if err := u.loadCounts(ids); err != nil {
		return false, err
	}
	for _, id := range ids {
		if u.Counts[id] != nil && u.Outlived(id, windows[id]) {
			if err := u.tx.Defer(`DELETE FROM issuer_limit_counts WHERE id = $1`, string(id)); err != nil {
				return false, err
			}
		}
	}
	return !anyIn(u.held, ids), nil
}

// limitCounts serves policy.explain.
func (s *Service) limitCounts(ctx context.Context, request *writv1.LimitCountsRequest) (*writv1.LimitCountsReply, error) {
	reply := &writv1.LimitCountsReply{}
	return reply, s.ledger.read(ctx, func(u *unit) error {
		reply.Reset()
		err := u.loadCounts(request.CountIDs)
		for _, id := range request.CountIDs {
			reply.Counts = append(reply.Counts, cmp.Or(u.Counts[id], &writv1.LimitCount{}))
		}
		return err
	})
}

// maxCountsScanned bounds the work for one page of limit.usage.
const maxCountsScanned = 10 * maxPage

func (s *Service) limitUsage(ctx context.Context, caller writv1.Caller, request *writv1.LimitUsageRequest) (*writv1.LimitUsageReply, error) {
	bundle, err := s.policy(caller.Scope)
	if err != nil {
		return nil, err
	}
	only := bundle.Limit(request.Limit)
	switch {
	case request.Limit != "" && only == nil:
		return nil, writv1.NotFound.Errorf("the active policy has no limit %.100q", request.Limit)
	case request.Per != nil && only == nil:
		return nil, writv1.InvalidRequest.Errorf("per needs limit")
	case request.Per != nil && len(request.Per) != len(only.Per()):
		return nil, writv1.InvalidRequest.Errorf("the limit %s is counted per %v, so per needs %d values", only.ID, only.Per(), len(only.Per()))
	}
	reply := &writv1.LimitUsageReply{}
	return reply, s.ledger.read(ctx, func(u *unit) error {
		reply.Reset()
		if request.Per != nil {
			claim := only.Claim(caller.Scope, request.Per)
			err := u.loadCounts([]writv1.CountID{claim.CountID})
			reply.Counts = []*writv1.LimitUsage{ledger.Usage(u.Counts[claim.CountID], claim, u.Now)}
			return err
		}
		query, args := `SELECT id, record FROM issuer_limit_counts WHERE scope = $1 AND id > $2 ORDER BY id LIMIT $3`, []any{string(caller.Scope), request.Cursor, int64(maxCountsScanned)}
		scanned := 0
		return u.tx.Each(query, args, visitor(func(id string, record []byte) error {
			if len(reply.Counts) == maxPage {
				return nil
			}
			count := &writv1.LimitCount{}
			if err := writv1.DecodeBinary(record, count); err != nil {
				return err
			}
			if limit := bundle.Limit(count.Limit); limit != nil && limit.Owns(count) && (only == nil || only == limit) {
				terms := limit.Terms()
				terms.Per = count.Per
				if usage := ledger.Usage(count, terms, u.Now); usage.Calls > 0 && percentUsed(usage) >= float64(request.MinPercent) {
					reply.Counts = append(reply.Counts, usage)
				}
			}
			scanned++
			if scanned == maxCountsScanned || len(reply.Counts) == maxPage {
				reply.Cursor = id
			}
			return nil
		}).scan)
	})
}

// percentUsed is of whichever of a limit's bounds is nearest. It only filters a list, so it may round.
func percentUsed(usage *writv1.LimitUsage) (percent float64) {
	if usage.MaxCalls > 0 {
		percent = 100 * float64(usage.Calls) / float64(usage.MaxCalls)
	}
	for name, most := range usage.MaxBudgets {
		spent, _ := strconv.ParseFloat(string(usage.Spent[name]), 64)
		total, _ := strconv.ParseFloat(string(most), 64)
		if total == 0 {
			return 100
		}
		percent = max(percent, 100*spent/total)
	}
	return percent
}
