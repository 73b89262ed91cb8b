package audit

import (
	"github.com/writ/writ/pkg/auditlog"
	"github.com/writ/writ/proto/writv1"
)

// What bounds the work for one page of unsettled allows.
const (
	pageAllows  = 4096
	pageLookups = 256
)

// findUnsettled is find for a filter that matches allows, keeping those that no event settles. Most calls are
// settled soon, so it reads the settlements near the allows first, and looks up only the allows that remain.
func (l *scopeLog) findUnsettled(s search) (events []*writv1.Event, more bool, err error) {
	wide, whole := s, *s.filter
	wide.maxEvents = pageAllows
	allows, more, err := l.find(wide)
	if err != nil || len(allows) == 0 {
		return nil, more, err
	}
	near := auditlog.NewFilter(&writv1.AuditQueryRequest{Kind: writv1.EventSettled})
	ends := [2]int64{allows[0].Index, allows[len(allows)-1].Index}
	near.From, near.To = min(ends[0], ends[1]), max(ends[0], ends[1])+blockEvents
	settlements, _, err := l.find(search{filter: near, backward: s.backward, maxEvents: 2 * pageAllows, maxBlocks: pageBlocks})
	if err != nil {
		return nil, false, err
	}
	settled := map[writv1.DecisionID]bool{}
	for _, e := range settlements {
		settled[e.DecisionID] = true
	}
	lookups := 0
	for _, allow := range allows {
		if !settled[allow.DecisionID] {
			lookups++
			if lookups > pageLookups || len(events) == s.maxEvents {
				*s.filter = whole
				return events, true, nil
			}
			settlement, err := l.first(&writv1.AuditQueryRequest{DecisionID: allow.DecisionID, Kind: writv1.EventSettled})
			if err != nil {
				return nil, false, err
			}
			if settlement == nil {
				events = append(events, allow)
			}
		}
		skip(&whole, allow.Index, s.backward)
	}
	return events, more, nil
}
