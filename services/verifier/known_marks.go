package verifier

import (
	"slices"
	"strings"
	"sync"

	"github.com/writ/writ/internal/domain/recent"
	"github.com/writ/writ/proto/writv1"
)

// maxKnownMarks bounds knownMarks. Forgetting one costs a request to the issuer.
const maxKnownMarks = 25_000

// knownMarks holds the marks that every verifier knows of, so that setting one again needs no ledger.
//
// Finding a mark on a thread is not enough, since its invalidation may still be on its way to another verifier. But the
// issuer answers a call that sets a mark only after that, and a mark is never removed.
type knownMarks struct {
	mu    sync.Mutex
	marks recent.Map[threadMark, struct{}]
}

type threadMark struct {
	thread writv1.RawID
	mark   writv1.Mark
}

// add takes the marks of an allow that the issuer has answered.
func (k *knownMarks) add(thread writv1.ThreadID, marks []writv1.Mark) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, mark := range marks {
		k.marks.Put(threadMark{thread.Raw(), writv1.Mark(strings.Clone(string(mark)))}, struct{}{})
	}
}

// hasAll reports whether setting the marks would tell nobody anything.
func (k *knownMarks) hasAll(thread *writv1.Thread, marks []writv1.Mark) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return !slices.ContainsFunc(marks, func(mark writv1.Mark) bool {
		_, known := k.marks.Get(threadMark{thread.ThreadID.Raw(), mark})
		return !known || !slices.Contains(thread.Marks, mark)
	})
}
