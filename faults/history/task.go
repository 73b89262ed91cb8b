// Package history checks what callers saw against writ's promises. It does no I/O.
package history

import (
	"fmt"
	"strings"
	"time"

	"github.com/writ/writ/proto/writv1"
)

// Promise names what a violation broke.
type Promise string

// The promises.
const (
	Revocation Promise = "revocation"
	Counting   Promise = "counting"
	Approval   Promise = "approval"
	Record     Promise = "record"
	Recovery   Promise = "recovery"
)

// Violation is a broken promise.
type Violation struct {
	Promise Promise
	Detail  string
}

func (v Violation) Error() string { return string(v.Promise) + ": " + v.Detail }

// Violated makes a Violation.
func Violated(promise Promise, format string, args ...any) Violation {
	return Violation{promise, fmt.Sprintf(format, args...)}
}

// Kind is what an operation does.
type Kind string

// The kinds.
const (
	Verify Kind = "verify"
	// GiveBack settles an allow as not_reached.
	GiveBack Kind = "give back"
	// Revoke takes a ticket away by any means.
	Revoke  Kind = "revoke"
	Approve Kind = "approve"
)

// Ticket is one of a task's two.
type Ticket int

// The child is derived from the root.
const (
	Root Ticket = iota
	Child
)

// Op is one request, or a run of repeats of a request that is safe to repeat.
type Op struct {
	Kind   Kind
	Ticket Ticket
	// Call numbers a logical call, from 0 to 63 in a counted task. A repeat with the same attempt id has the same number.
	Call   int
	Amount int64
	// Began and Ended are on one monotonic clock.
	Began, Ended time.Duration
	// Answered is false if the operation may take effect at any time after it began, or never.
	Answered bool
	Reason   writv1.Reason
	Decision writv1.DecisionID
}

func (o Op) allowed() bool { return o.Kind == Verify && o.Answered && o.Reason == writv1.ReasonOK }

// Unlimited stands for a count or a budget that was left out.
const Unlimited = 1 << 40

// Task is all that happened in one thread.
type Task struct {
	Thread writv1.ThreadID
	// Uses is each ticket's count, and Budget what both may spend together.
	Uses   [2]int64
	Budget int64
	// Asks says that every call needs a person, who approves at most one.
	Asks bool
	Ops  []Op
}

// Counted reports whether the ledger has a part in every decision.
func (t *Task) Counted() bool { return t.Uses[Root] != Unlimited || t.Budget != Unlimited }

func (t *Task) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s, uses %v, budget %d", t.Thread, t.Uses, t.Budget)
	for _, op := range t.Ops {
		fmt.Fprintf(&text, "\n    %+v", op)
	}
	return text.String()
}

// Check gives the task's violations, and whether the search for an order came to an end.
func (t *Task) Check() (violations []Violation, conclusive bool) {
	for _, check := range []func() (Promise, string){t.revocation, t.counting, t.approval} {
		if promise, problem := check(); problem != "" {
			violations = append(violations, Violated(promise, "%s in %s", problem, t))
		}
	}
	if violations != nil || !t.Counted() {
		return violations, true
	}
	possible, conclusive := t.linearizable()
	if !possible {
		violations = append(violations, Violated(Counting, "no order of the operations explains their answers in %s", t))
	}
	return violations, conclusive
}

func (t *Task) revocation() (Promise, string) {
	for _, revoke := range t.Ops {
		for _, op := range t.Ops {
			if revoke.Kind == Revoke && revoke.Answered && op.allowed() && op.Ticket >= revoke.Ticket && op.Began > revoke.Ended {
				return Revocation, fmt.Sprintf("%s was allowed, and began %s after its revocation had returned", op.Decision, op.Began-revoke.Ended)
			}
		}
	}
	return Revocation, ""
}

func (t *Task) counting() (Promise, string) {
	free := map[writv1.DecisionID]bool{}
	for _, op := range t.Ops {
		if op.Kind == GiveBack {
			free[op.Decision] = true
		}
	}
	left := state{uses: t.Uses, budget: t.Budget}
	for _, op := range t.Ops {
		if op.allowed() && !free[op.Decision] {
			left, free[op.Decision] = left.draw(op, 1), true
		}
	}
	if left.uses[Root] < 0 || left.uses[Child] < 0 || left.budget < 0 {
		return Counting, fmt.Sprintf("the allows leave the uses at %v and the budget at %d", left.uses, left.budget)
	}
	return Counting, ""
}

func (t *Task) approval() (Promise, string) {
	if !t.Asks {
		return Approval, ""
	}
	asked, allows := time.Duration(1<<62), map[writv1.DecisionID]bool{}
	for _, op := range t.Ops {
		if op.Kind == Approve {
			asked = min(asked, op.Began)
		}
	}
	for _, op := range t.Ops {
		if !op.allowed() {
			continue
		}
		if allows[op.Decision] = true; op.Ended < asked {
			return Approval, fmt.Sprintf("%s was allowed before anyone approved", op.Decision)
		}
	}
	if len(allows) > 1 {
		return Approval, fmt.Sprintf("one approval ran %d times", len(allows))
	}
	return Approval, ""
}
