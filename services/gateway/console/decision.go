package console

import (
	"errors"
	"slices"
	"strings"

	"github.com/writ/writ/internal/domain/mask"
	"github.com/writ/writ/internal/domain/review"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

var reasonSentences = map[writv1.Reason]string{
	writv1.ReasonOK:               "The call was allowed.",
	writv1.ReasonApprovalRequired: "The call was put to a person.",
	writv1.ReasonUnknownTicket:    "There is no such ticket, or its secret was wrong.",
	writv1.ReasonRevoked:          "The ticket had been revoked, or its thread had ended.",
	writv1.ReasonSuspended:        "A suspension stopped the call.",
	writv1.ReasonDuplicate:        "A call with the same idempotency key had been allowed before.",
	writv1.ReasonExhausted:        "The ticket, or one that it came from, had no uses left.",
	writv1.ReasonExpired:          "The ticket had expired.",
	writv1.ReasonWrongAgent:       "The ticket is for another agent.",
	writv1.ReasonUnknownTool:      "The policy has no such tool.",
	writv1.ReasonActionDenied:     "The action is outside the ticket, or outside what this agent may ever do.",
	writv1.ReasonInvalidParams:    "The arguments did not fit the tool.",
	writv1.ReasonIntentMismatch:   "The agent's account of the call differed from the call.",
	writv1.ReasonResourceDenied:   "The ticket does not cover what the call touches.",
	writv1.ReasonPurposeDenied:    "The ticket is not for this purpose.",
	writv1.ReasonPolicyDenied:     "The policy denied the call.",
	writv1.ReasonBudgetExceeded:   "The call would have spent more than was left of a budget.",
	writv1.ReasonHostRefused:      "The tool host refused the call by itself.",
	writv1.ReasonLimitExceeded:    "The call would have gone past a limit.",
}

type decisionView struct {
	*writv1.Event
	// Says is what the log recorded, in words.
	Says    []review.Sentence
	Settled *writv1.Event
	// Explanation is an evaluation made now. It has a failure in place of steps that could mislead.
	Explanation panel[*writv1.Explanation]
}

func decisionPage(v *visit) (_ *page, err error) {
	id, view := writv1.DecisionID(v.r.PathValue("id")), decisionView{}
	if view.Event, err = v.first(&writv1.AuditQueryRequest{DecisionID: id, Kind: writv1.EventDecision}); err != nil {
		return nil, err
	}
	loading := &panels{visit: v}
	defer loading.Wait()
	fill(loading, &view.Explanation, func(v *visit) (*writv1.Explanation, error) {
		explanation, err := call(v, writv1.RoleAuditor, api.PolicyExplain, &writv1.PolicyExplainRequest{DecisionID: id})
		if err != nil {
			return nil, err
		}
		return explanation, disagreement(view.Event, explanation)
	})
	view.Settled, err = v.first(&writv1.AuditQueryRequest{DecisionID: id, Kind: writv1.EventSettled})
	if err != nil && !errors.Is(err, writv1.NotFound) {
		return nil, err
	}
	view.Says, err = v.recorded(view.Event)
	return &page{template: "decision", Title: "Decision", Section: "decisions", Data: &view}, err
}

// recorded words a decision from the log alone.
func (v *visit) recorded(e *writv1.Event) ([]review.Sentence, error) {
	says := []review.Sentence{review.Say(reasonSentences[e.Reason])}
	if e.Detail != "" {
		says = append(says, review.Say("{}", sentence(e.Detail)))
	}
	if l := e.Limit; l != nil {
		says = append(says, limitUsed(l))
	}
	if len(e.Asked) > 0 {
		says = append(says, review.Say("Its tool host was told to ask the user first. The log does not have the answer."))
	}
	answers, err := v.answersTo(e)
	for _, answer := range answers {
		said := review.Say("{} approved it on {}.", answer.ApproverID, answer.Time)
		switch {
		case answer.Kind == writv1.EventApprovalRejected && e.Decision == writv1.Deny:
			says[0] = review.Say("A person had rejected this same call earlier in the thread.")
			fallthrough
		case answer.Kind == writv1.EventApprovalRejected:
			said = review.Say("{} rejected it on {}.", answer.ApproverID, answer.Time)
		case answer.Tool == "":
			said = review.Say("{} approved a plan that covers it, on {}.", answer.ApproverID, answer.Time)
		case e.Decision == writv1.Allow && answer.Kind == writv1.EventApprovalApproved && answer.CapID != e.CapID:
			continue // One click issues a ticket for the call and one for more.
		}
		if answer.Comment != "" {
			said = review.Say("{} Their reason: {}", said, answer.Comment)
		}
		if answer.Detail != "" && answer.Tool != "" {
			said = review.Say("{} ({})", said, answer.Detail)
		}
		says = append(says, said)
	}
	return says, err
}

func limitUsed(l *writv1.LimitUsage) review.Sentence {
	fullest := fullestOf(l)
	said := review.Say("{} of the {} {} that the limit {} allows in {} were used", fullest.Used, fullest.Most, fullest.Unit, l.Limit, l.Window)
	if len(l.Per) > 0 {
		return review.Say("{} for {}.", said, strings.Join(l.Per, ", "))
	}
	return review.Say("{}.", said)
}

// mostAnswers bounds the approvals' events that one decision is compared with.
const mostAnswers = 20

// answersTo finds what people said to the call, oldest first.
func (v *visit) answersTo(e *writv1.Event) ([]*writv1.Event, error) {
	if e.Reason == writv1.ReasonPolicyDenied {
		return v.rejectionOf(e)
	}
	if e.ApprovalID == "" || e.Decision == writv1.Deny {
		return nil, nil
	}
	var answers []*writv1.Event
	for _, kind := range []writv1.EventKind{writv1.EventApprovalRejected, writv1.EventApprovalApproved, writv1.EventApprovalSupported} {
		some, err := v.latest(&writv1.AuditQueryRequest{ApprovalID: e.ApprovalID, Kind: kind}, mostAnswers)
		if err != nil {
			return nil, err
		}
		answers = append(answers, some...)
	}
	slices.Reverse(answers)
	return answers, nil
}

func (v *visit) rejectionOf(e *writv1.Event) ([]*writv1.Event, error) {
	rejections, err := v.latest(&writv1.AuditQueryRequest{ThreadID: e.ThreadID, Kind: writv1.EventApprovalRejected, Tool: e.Tool, Until: e.Time + 1}, mostAnswers)
	for _, rejection := range rejections {
		asked, err := v.first(&writv1.AuditQueryRequest{ApprovalID: rejection.ApprovalID, Decision: writv1.Confirm})
		if err != nil && !errors.Is(err, writv1.NotFound) {
			return nil, err
		}
		if asked != nil && asked.AgentID == e.AgentID && slices.Equal(asked.Rules, e.Rules) && sameArguments(asked.Params, e.Params) {
			return []*writv1.Event{rejection}, nil
		}
	}
	return nil, err
}

// disagreement says why an evaluation made now cannot stand for the one that was recorded.
func disagreement(e *writv1.Event, again *writv1.Explanation) error {
	var matched []writv1.RuleID
	for _, step := range again.Steps {
		if step.Rule != "" && step.Argument == "" && step.Passed {
			matched = append(matched, step.Rule)
		}
	}
	sameRules := !slices.ContainsFunc(e.Rules, func(id writv1.RuleID) bool { return !slices.Contains(matched, id) })
	unreadable := e.Reason == writv1.ReasonInvalidParams && mask.Incomplete(e.Params)
	if again.Reason == e.Reason && sameRules && !unreadable {
		return nil
	}
	cause := "it depended on something that the log does not hold, such as a rejection, a suspension or a count"
	if mask.Incomplete(e.Params) || slices.ContainsFunc(again.Notes, func(note string) bool { return strings.Contains(note, "masks") }) {
		cause = "the log masks or shortens some of what it depended on"
	}
	return writv1.Unavailable.Errorf("this decision cannot be evaluated again, because %s", cause)
}
