package load

import (
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/writ/writ/faults/history"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

// delivery is what happens between a tool host and writ, besides the faults. The zero value adds nothing.
type delivery int

const (
	// answerLost has the host send its attempt again although writ has answered.
	answerLost delivery = iota + 1
	// impatient has it send the attempt again while the first is under way.
	impatient
)

func (t *task) wave() {
	factor := uncountedFactor
	if t.seen.InLedger() {
		factor = 1
	}
	for range factor * callsInWave {
		op := history.Op{Kind: history.Verify, Ticket: history.Ticket(t.random.IntN(2)), Call: t.calls, Amount: 1 + t.random.Int64N(9)}
		t.calls++
		if t.seen.People > 0 {
			op.Amount = 1 // An approval binds the arguments.
		}
		outcome := map[int]writv1.Outcome{0: writv1.OutcomeSucceeded, 1: writv1.OutcomeNotReached}[t.random.IntN(4*factor)]
		op.Keyed = t.seen.Counted() && (outcome == writv1.OutcomeNotReached || t.random.IntN(3) == 0)
		how := map[int]delivery{0: answerLost, 1: impatient}[t.random.IntN(10*factor)]
		t.pending.Go(func() { t.call(op, how, outcome) })
	}
}

// call is one execution by a tool host, which settles an allow if it has an outcome.
func (t *task) call(op history.Op, how delivery, outcome writv1.Outcome) {
	request := Payment(t.tickets[op.Ticket], op.Amount)
	request.Tool, request.AttemptID = t.tool, writv1.NewAttemptID()
	if op.Keyed {
		request.IdempotencyKey = writv1.IdempotencyKey("call-" + strconv.Itoa(op.Call))
	}
	replies := t.attempt(op, request, how)
	allowed := slices.IndexFunc(replies, func(reply *writv1.VerifyReply) bool { return reply.GetDecision() == writv1.Allow })
	if allowed < 0 {
		if id := replies[len(replies)-1].GetApprovalID(); id != "" {
			t.approval.Do(func() { t.approve(id) })
		}
		return
	}
	op.Decision = replies[allowed].DecisionID
	settle := func(op *history.Op) { op.Answered = t.settle(op.Decision, outcome) }
	switch {
	case outcome == writv1.OutcomeNotReached && op.Keyed:
		op.Kind = history.GiveBack
		t.record(op, settle)
	case outcome == writv1.OutcomeSucceeded && slices.Contains(replies, nil): // Only a try that may still arrive can tell.
		op.Kind = history.Settle
		t.record(op, settle)
	case outcome == writv1.OutcomeSucceeded:
		settle(&op)
	}
}

// attempt gives the reply to each try, or nil for one that had none.
func (t *task) attempt(op history.Op, request *writv1.VerifyRequest, how delivery) []*writv1.VerifyReply {
	if how == impatient {
		replies := make([]*writv1.VerifyReply, 2)
		var both sync.WaitGroup
		for i := range replies {
			both.Go(func() { replies[i] = t.verify(op, request) })
		}
		both.Wait()
		return replies
	}
	replies := []*writv1.VerifyReply{t.verify(op, request)}
	if replies[0] == nil || how == answerLost {
		replies = append(replies, t.verify(op, request))
	}
	return replies
}

func (t *task) verify(op history.Op, request *writv1.VerifyRequest) (reply *writv1.VerifyReply) {
	op = t.record(op, func(op *history.Op) {
		reply, op.Answered, _ = once(t, t.Hosts, api.Verify, request)
		op.Reason, op.Decision = reply.GetReason(), reply.GetDecisionID()
	})
	if !op.Answered {
		return nil
	}
	t.log.Answered(history.Fact{Kind: writv1.EventDecision, ID: string(op.Decision), Reason: op.Reason})
	t.decided(t.kind, op.Reason)
	return reply
}

func (t *task) settle(id writv1.DecisionID, outcome writv1.Outcome) bool {
	_, answered, _ := insist(t, t.Hosts, api.Settle, &writv1.SettleRequest{DecisionID: id, Outcome: outcome}, writv1.AlreadyDecided)
	if answered {
		t.log.Answered(history.Fact{Kind: writv1.EventSettled, ID: string(id)})
	}
	return answered
}

// approve has each person click twice at once. The second person comes a wave later, so that calls meet a single yes.
func (t *task) approve(id writv1.ApprovalID) {
	for i, approver := range []writv1.UserID{t.user, "second-clerk"}[:t.seen.People] {
		for range 2 {
			t.pending.Go(func() {
				time.Sleep(time.Duration(i) * 3 * wavePause / 2)
				t.click(id, approver)
			})
		}
	}
}

func (t *task) click(id writv1.ApprovalID, approver writv1.UserID) {
	request := &writv1.ApprovalApproveRequest{ApprovalID: id, Approver: person(approver)}
	t.record(history.Op{Kind: history.Approve, Person: approver}, func(op *history.Op) {
		reply, answered, err := insist(t, t.Apps, api.ApprovalApprove, request, writv1.AlreadyDecided, writv1.Expired)
		op.Answered = answered
		switch {
		case err != nil:
		case reply.PeopleNeeded > 0:
			t.log.Answered(history.Fact{Kind: writv1.EventApprovalSupported, ID: string(id)})
		default:
			t.log.Answered(history.Fact{Kind: writv1.EventApprovalApproved, ID: string(id)})
		}
	})
}
