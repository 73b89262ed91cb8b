package history

import (
	"hash/maphash"
	"sync"

	"github.com/writ/writ/proto/writv1"
)

// Fact is something that happens once and must be in the log once.
type Fact struct {
	Kind writv1.EventKind
	// ID is that of the decision, thread, ticket or approval.
	ID     string
	Reason writv1.Reason
}

// factOf gives the zero Fact for an event that may repeat.
func factOf(e *writv1.Event) Fact {
	switch e.Kind {
	case writv1.EventDecision:
		return Fact{e.Kind, string(e.DecisionID), e.Reason}
	case writv1.EventSettled:
		return Fact{Kind: e.Kind, ID: string(e.DecisionID)}
	case writv1.EventThreadOpened, writv1.EventThreadEnded:
		return Fact{Kind: e.Kind, ID: string(e.ThreadID)}
	case writv1.EventTicketIssued, writv1.EventTicketRevoked:
		return Fact{Kind: e.Kind, ID: string(e.CapID)}
	case writv1.EventSuspensionCreated, writv1.EventSuspensionLifted:
		return Fact{Kind: e.Kind, ID: string(e.SuspensionID)}
	case writv1.EventApprovalApproved, writv1.EventApprovalSupported: // No approval of the load needs more than two people.
		return Fact{Kind: e.Kind, ID: string(e.ApprovalID)}
	default:
		return Fact{}
	}
}

// Log holds what callers were told against the audit log. It is safe for concurrent use.
type Log struct {
	mu   sync.Mutex
	seed maphash.Seed
	// owed is what was answered and has not been seen.
	owed map[Fact]bool
	// seen holds hashes, since a long run has millions. A collision could only report a false double.
	seen map[uint64]bool
	next int64
}

// NewLog expects a log from its first event.
func NewLog() *Log {
	return &Log{seed: maphash.MakeSeed(), owed: map[Fact]bool{}, seen: map[uint64]bool{}}
}

// Answered notes a fact that a caller was told.
func (l *Log) Answered(fact Fact) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.seen[maphash.Comparable(l.seed, fact)] {
		l.owed[fact] = true
	}
}

// Next is the index of the event that See expects.
func (l *Log) Next() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.next
}

// See takes the log's next event.
func (l *Log) See(e *writv1.Event) (violations []Violation) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if e.Index != l.next {
		violations = append(violations, Violated(Record, "event %d came where event %d was due", e.Index, l.next))
	}
	l.next = e.Index + 1
	fact := factOf(e)
	if fact == (Fact{}) {
		fact = Fact{Kind: e.Kind, ID: string(e.EventID)}
	}
	hash := maphash.Comparable(l.seed, fact)
	if l.seen[hash] {
		violations = append(violations, Violated(Record, "%v is in the log again, as event %d", fact, e.Index))
	}
	l.seen[hash] = true
	delete(l.owed, fact)
	return violations
}

// Missing counts the answered facts that the log has not shown, and gives one of them.
func (l *Log) Missing() (count int, example Fact) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for example = range l.owed {
		break
	}
	return len(l.owed), example
}
