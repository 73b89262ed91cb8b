package policy

import (
	"errors"
	"maps"
	"slices"
	"strconv"

	"cel.dev/cel-go/common/types"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/domain/yamldoc"
	"github.com/writ/writ/proto/writv1"
)

// Records gives an agent's track record with an action, or nil if it is not known. A nil Records knows none.
type Records func(writv1.AgentName, writv1.Action) *writv1.TrackRecord

// Of calls r, which may be nil.
func (r Records) Of(agent writv1.AgentName, action writv1.Action) *writv1.TrackRecord {
	if r == nil {
		return nil
	}
	return r(agent, action)
}

// errRecordUnknown is the one failure that makes a confirm rule ask a person, where any other makes it deny.
var errRecordUnknown = errors.New("the track record is not known, or not up to date")

// RecordCounts gives each count of a record under the name by which conditions read it.
func RecordCounts(r *writv1.TrackRecord) map[string]*int64 {
	return map[string]*int64{
		"succeeded": &r.Succeeded, "approved": &r.Approved, "users": &r.Users, "days": &r.Days,
		"failed": &r.Failed, "denied": &r.Denied, "rejected": &r.Rejected,
	}
}

// ReadsRecord reports whether any expression reads record. If none does, nobody need count it.
func (b *Bundle) ReadsRecord() bool { return b.readsRecord }

func (c *Call) record() any {
	r := c.Records.Of(c.Agent, c.Action)
	if r == nil {
		return types.WrapErr(errRecordUnknown)
	}
	object := jsonvalue.Object{}
	for name, count := range RecordCounts(r) {
		object[name] = jsonvalue.Number(strconv.FormatInt(*count, 10))
	}
	return object
}

func (l *loader) checkRecordRead(r placedRead, inApprovers bool) {
	l.readsRecord = true
	counts := RecordCounts(&writv1.TrackRecord{})
	switch {
	case inApprovers:
		l.report.Errorf(r.at, "an action's approvers cannot see record")
	case len(r.path) == 0 || counts[r.path[0]] == nil:
		name := ""
		if len(r.path) > 0 {
			name = r.path[0]
		}
		l.report.Errorf(r.at, "read one of record's counts, which are %v%s", slices.Sorted(maps.Keys(counts)), yamldoc.Suggest(name, maps.Keys(counts)))
	}
}
