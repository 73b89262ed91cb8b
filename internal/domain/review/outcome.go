package review

import (
	"maps"
	"slices"

	"github.com/writ/writ/proto/writv1"
)

// Outcome is where an approval stands.
type Outcome struct {
	// State is the approval's, except that a yes of which some is still usable counts as approved.
	State writv1.ApprovalState
	Title string
	Says  []Sentence
}

// OutcomeOf says what was answered, and what that did.
func OutcomeOf(a *writv1.Approval) Outcome {
	switch {
	case a.State == writv1.ApprovalPending && len(a.ApprovedBy) > 0:
		needed := counted(a.People-int64(len(a.ApprovedBy)), "more person", "more people")
		return Outcome{a.State, "Waiting", []Sentence{Say("Approved by {}. Nothing runs without the yes of {}.", list(a.ApprovedBy), needed)}}
	case a.State == writv1.ApprovalPending:
		return Outcome{a.State, "Waiting", []Sentence{Deciders(a)}}
	case a.State == writv1.ApprovalRejected:
		return rejected(a)
	case a.State == writv1.ApprovalApproved || Stands(a):
		return approved(a)
	}
	return ended(a)
}

// Stands reports whether a plan or "more" still covers calls.
func Stands(a *writv1.Approval) bool {
	return a.Standing.GetState() == writv1.TicketLive && !a.Standing.Lapsed
}

// Deciders says who may answer, and nothing about the call.
func Deciders(a *writv1.Approval) Sentence {
	if len(a.Approvers) == 0 {
		return Say("Only the user for whom the agent is working can decide it.")
	}
	return Say("It needs the yes of {} for whom this holds: {}.", counted(max(a.People, 1), "person", "people"), list(a.Approvers))
}

// EndsThread reports whether a rejection ends the whole task.
func EndsThread(a *writv1.Approval) bool { return a.OnReject != writv1.RejectDeniesCall }

// OffersMore reports whether a yes can take in further calls like this one.
func OffersMore(a *writv1.Approval) bool {
	return a.Risk != writv1.RiskHigh && a.Plan == nil && a.People <= 1
}

func rejected(a *writv1.Approval) Outcome {
	o := Outcome{a.State, "Rejected", []Sentence{Say("Rejected by {} on {}.", a.ApproverID, a.DecidedAt)}}
	if EndsThread(a) {
		o.Says = append(o.Says, Say("The whole task has ended: its agents can make no more calls, and its other requests are closed."))
	} else {
		o.Says = append(o.Says, Say("Only this was refused. The task goes on, and cannot ask for the same again."))
	}
	if a.Reason != "" {
		o.Says = append(o.Says, Say("The reason, for the log and the application: {}", a.Reason))
	}
	return o
}

func approvers(a *writv1.Approval) Sentence {
	if len(a.ApprovedBy) == 0 {
		return Say("{}", a.ApproverID)
	}
	return list(a.ApprovedBy)
}

func approved(a *writv1.Approval) Outcome {
	o := Outcome{writv1.ApprovalApproved, "Approved", []Sentence{Say("Approved by {} on {}.", approvers(a), a.DecidedAt)}}
	switch {
	case a.CoveredBy != "":
		o.Says = []Sentence{Say("It needed no answer of its own: a plan or “more” that {} approved covers it.", approvers(a))}
	case a.Plan == nil && a.State == writv1.ApprovalApproved:
		o.Says = append(o.Says, Say("The yes covers this call once, with exactly these arguments."))
	}
	if a.Standing != nil {
		o.Says = append(o.Says, standing(a)...)
	}
	return o
}

func standing(a *writv1.Approval) []Sentence {
	s := a.Standing
	says := []Sentence{Say("It also covers {} like it, for {}.", counted(s.Uses, "more call", "more calls"), s.TTL)}
	if a.Plan != nil {
		says[0] = Say("It covers up to {}, for {}.", counted(s.Uses, "call", "calls"), s.TTL)
	}
	if s.ExpiresAt.Add(writv1.Second) < a.DecidedAt.Add(s.TTL) {
		says = append(says, Say("That time was cut short to {}, when the task itself ends.", s.ExpiresAt))
	}
	return append(says, Left(s))
}

// Left says what remains of a plan or "more".
func Left(s *writv1.Standing) Sentence {
	used := Say("{} of {} used.", s.Uses-s.UsesLeft, s.Uses)
	switch {
	case s.State == writv1.TicketExhausted:
		return Say("It is used up.")
	case s.State == writv1.TicketRevoked:
		return Say("{} The rest was withdrawn, or ended with its ticket or task.", used)
	case s.State == writv1.TicketExpired:
		return Say("{} Its time has run out.", used)
	case s.Lapsed:
		return Say("{} It covers nothing more, because the task has since been marked or had a related denial.", used)
	}
	left := []Sentence{Say("{} of {}", s.UsesLeft, counted(s.Uses, "call", "calls"))}
	for _, name := range slices.Sorted(maps.Keys(s.BudgetsLeft)) {
		left = append(left, Say("{} {}", s.BudgetsLeft[name], name))
	}
	return Say("{} left, until {}.", list(left), s.ExpiresAt)
}

func ended(a *writv1.Approval) Outcome {
	title, why := "Expired", "Its time ran out, or its ticket was revoked."
	switch a.Ended {
	case writv1.EndedUnanswered:
		why = "Nobody decided in time, so it did not run."
	case writv1.EndedUnused:
		title, why = "Not used", "The agent did not make the call in time."
	case writv1.EndedRevoked:
		title, why = "Closed", "The ticket that asked was revoked."
	case writv1.EndedWithThread:
		title, why = "Closed", "The task ended: it was finished or stopped, or another of its requests was rejected."
	case writv1.EndedWithdrawn:
		title, why = "Withdrawn", "It was withdrawn, and covers no further call."
	case writv1.EndedRan:
		title, why = "Already ran", "The call ran without this answer, as it does under a plan."
	}
	o := Outcome{a.State, title, []Sentence{Say(why)}}
	if a.DecidedAt != 0 && a.ApproverID != "" {
		o.Says = append(o.Says, Say("{} had approved it on {}.", approvers(a), a.DecidedAt))
	}
	if a.Standing != nil {
		o.Says = append(o.Says, standing(a)...)
	}
	return o
}
