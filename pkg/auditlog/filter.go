package auditlog

import (
	"bytes"
	"cmp"
	"fmt"
	"math"

	"github.com/cespare/xxhash/v2"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/writ/writ/proto/writv1"
)

// field is something that events can be searched by. The numbers go into stored keys, so new ones are added last.
type field uint32

const (
	byEvent field = iota
	byDecisionID
	byApproval
	byCap
	byThread
	byResource
	byApprover
	byUser
	byAlert
	byPurpose
	byTool
	byAction
	byAgent
	byOutcome
	byReason
	byDecision
	byKind
	// byWord holds the other spellings of the fields above; see eachWord.
	byWord
)

type term struct {
	field field
	value string
}

// key is a term's stored hash. Keys collide, so they only narrow a search.
func (t term) key() uint32 { return uint32(xxhash.Sum64String(t.value)) + uint32(t.field)*0x9e3779b9 }

func eachTerm(e *writv1.Event, visit func(term)) {
	for f, value := range [byWord]string{
		byEvent: string(e.EventID), byDecisionID: string(e.DecisionID), byApproval: string(e.ApprovalID),
		byCap: string(e.CapID), byThread: string(e.ThreadID), byApprover: string(e.ApproverID), byUser: string(e.UserID),
		byAlert: string(e.Alert), byPurpose: string(e.Purpose), byTool: string(e.Tool), byAction: string(e.Action),
		byAgent: string(e.AgentID), byOutcome: string(e.Outcome), byReason: string(e.Reason),
		byDecision: string(e.Decision), byKind: string(e.Kind),
	} {
		if value != "" {
			visit(term{field(f), value})
		}
	}
	if e.PresentedCapID != "" {
		visit(term{byCap, string(e.PresentedCapID)})
	}
	for _, resource := range e.Resources {
		visit(term{byResource, string(resource)})
	}
}

// EachKey visits the keys under which an event can be found.
func EachKey(e *writv1.Event, visit func(uint32)) {
	eachTerm(e, func(t term) {
		visit(t.key())
		t.eachWord(func(text string) { visit(term{byWord, text}.key()) })
	})
}

// WordsKey marks a block whose keys cover searches by word. Blocks of the first release lack it.
var WordsKey = term{byWord, "\x00"}.key()

// Filter is the part of a query that each event meets or does not meet by itself.
type Filter struct {
	// Since and Until bound an event's time, and From and To its index. The upper bounds are exclusive.
	Since, Until writv1.Time
	From, To     int64

	terms []term
	// needles are the terms' values as JSON spells them. A line that lacks one need not be decoded.
	needles [][]byte
	// words are the search, and wordNeedles their needles in a line that is in lower case.
	words       []word
	wordNeedles [][]byte
}

// NewFilter takes a query's conditions. It ignores the order, the limit, the cursor and unsettled.
func NewFilter(q *writv1.AuditQueryRequest) *Filter {
	f := &Filter{Since: q.Since, Until: q.Until, From: q.FromIndex, To: cmp.Or(q.BeforeIndex, math.MaxInt64), words: searchWords(q.Search)}
	for _, w := range f.words {
		f.wordNeedles = append(f.wordNeedles, w.needle())
	}
	if f.Since == 0 {
		f.Since = math.MinInt64
	}
	if f.Until == 0 {
		f.Until = math.MaxInt64
	}
	like := &writv1.Event{
		EventID: q.EventID, DecisionID: q.DecisionID, ApprovalID: q.ApprovalID, CapID: q.CapID, ThreadID: q.ThreadID,
		ApproverID: q.ApproverID, UserID: q.UserID, Alert: q.Alert, Purpose: q.Purpose, Tool: q.Tool, Action: q.Action,
		AgentID: q.AgentID, Outcome: q.Outcome, Reason: q.Reason, Decision: q.Decision, Kind: q.Kind,
	}
	if q.Resource != "" {
		like.Resources = []writv1.Resource{q.Resource}
	}
	eachTerm(like, func(t term) {
		needle, _ := jsontext.AppendQuote(nil, t.value) // Text that is not UTF-8 matches no event.
		// A search is fastest when its first byte is rare, and a quotation mark is not.
		f.terms, f.needles = append(f.terms, t), append(f.needles, needle[1:])
	})
	return f
}

// Keys lists the keys that every matching event has.
func (f *Filter) Keys() []uint32 {
	keys := make([]uint32, len(f.terms))
	for i, t := range f.terms {
		keys[i] = t.key()
	}
	return keys
}

// WordKeys lists, for words of the search, the keys of which every matching event has at least one.
func (f *Filter) WordKeys() (keys [][]uint32) {
	for _, w := range f.words {
		if some := w.keys(); some != nil {
			keys = append(keys, some)
		}
	}
	return keys
}

// Matches reports whether the event meets every condition.
func (f *Filter) Matches(e *writv1.Event) bool {
	for _, want := range f.terms {
		found := false
		eachTerm(e, func(t term) { found = found || t == want })
		if !found {
			return false
		}
	}
	for _, w := range f.words {
		if !w.foundIn(e) {
			return false
		}
	}
	return f.Since <= e.Time && e.Time < f.Until && f.From <= e.Index && e.Index < f.To
}

// Match decodes a line if it meets every condition, and otherwise gives nil.
func (f *Filter) Match(index int64, line []byte) (*writv1.Event, error) {
	if index < f.From || index >= f.To || !containsAll(line, f.needles) {
		return nil, nil
	}
	if len(f.words) > 0 {
		var buffer [2048]byte
		if !containsAll(lower(line, buffer[:]), f.wordNeedles) {
			return nil, nil
		}
	}
	e := &writv1.Event{}
	if err := writv1.DecodeJSON(line, e); err != nil {
		return nil, fmt.Errorf("%w at event %d: %w", ErrDamaged, index, err)
	}
	if !f.Matches(e) {
		return nil, nil
	}
	return e, nil
}

func containsAll(line []byte, needles [][]byte) bool {
	for _, needle := range needles {
		if !bytes.Contains(line, needle) {
			return false
		}
	}
	return true
}
