package policytest

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/internal/domain/yamldoc"
	"github.com/writ/writ/proto/writv1"
)

func parseRecord(n yamldoc.Node) *writv1.TrackRecord {
	record := &writv1.TrackRecord{}
	counts := policy.RecordCounts(record)
	names := slices.Sorted(maps.Keys(counts))
	fields := n.Fields(names...)
	for _, name := range names {
		count, err := strconv.ParseInt(string(cmp.Or(fields.Get(name).Number(), "0")), 10, 64)
		*counts[name] = count
		if err != nil || count < 0 {
			fields.Get(name).Errorf("%s must be a whole number that is not negative", name)
		}
	}
	return record
}

// everyRecord gives every agent the same record with every action. Left out, it is a newcomer's.
func everyRecord(record *writv1.TrackRecord) policy.Records {
	record = cmp.Or(record, &writv1.TrackRecord{})
	return func(writv1.AgentName, writv1.Action) *writv1.TrackRecord { return record }
}

// Recorded knows only the track record that a decision's event holds.
func Recorded(decision *writv1.Event) policy.Records {
	return func(_ writv1.AgentName, action writv1.Action) *writv1.TrackRecord {
		if action != decision.Action {
			return nil
		}
		return decision.Record
	}
}
