package auditlog

import (
	"testing"

	"github.com/writ/writ/proto/writv1"
)

func FuzzShortcutsLoseNoMatchOfASearch(f *testing.F) {
	for _, seed := range [][2]string{{"9821", "9821"}, {"É", "e\u0301"}, {`"a b"`, "/x/A B"}, {"file:a*c", "aBc"}, {"*", ""}, {"k", "\u212a"}} {
		f.Add(seed[0], seed[1])
	}
	f.Fuzz(func(t *testing.T, search, value string) {
		e := &writv1.Event{Kind: writv1.EventDecision, Time: 1, Resources: []writv1.Resource{writv1.Resource("file:" + value)}}
		filter, line := NewFilter(&writv1.AuditQueryRequest{Search: search}), Line(e, nil)
		found, err := filter.Match(0, line)
		if err != nil || filter.Matches(e) != (found != nil) {
			t.Errorf("%q in %s: %v, %v", search, line, found, err)
		}
	})
}
