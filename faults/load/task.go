package load

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/writ/writ/faults/history"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
)

// A task's calls come in waves that race each other. A wave does not wait for the one before it, so calls go on
// while a process hangs. The last wave follows the revocation's answer at once.
const (
	waves       = 3
	callsInWave = 8
	// An uncounted check is cheap, and only its race with the revocation can go wrong, so those waves are larger.
	uncountedFactor = 4
	wavePause       = 400 * time.Millisecond
	threadLife      = 2 * writv1.Minute
)

type task struct {
	*Load
	ctx     context.Context
	random  *rand.Rand
	user    writv1.UserID
	tickets [2]*writv1.IssuedTicket
	calls   int

	pending  sync.WaitGroup
	approval sync.Once
	mu       sync.Mutex
	seen     history.Task
}

// play runs one task. It gives nil if the thread or its tickets could not be had.
func play(ctx context.Context, l *Load, n uint64, random *rand.Rand) *history.Task {
	t := &task{Load: l, ctx: ctx, random: random, user: writv1.UserID("u" + strconv.FormatUint(n, 10))}
	t.seen = history.Task{Uses: [2]int64{history.Unlimited, history.Unlimited}, Budget: history.Unlimited}
	if !t.open() {
		return nil
	}
	for range waves {
		t.wave()
		time.Sleep(wavePause/2 + time.Duration(random.Int64N(int64(wavePause))))
	}
	t.revoke()
	t.wave()
	t.pending.Wait()
	return &t.seen
}

// once sends a request once. An answer that no correct server gives is a violation.
func once[Req, Rep proto.Message](t *task, pool Pool, op api.Op[Req, Rep], request Req, expected ...error) (reply Rep, answered bool, err error) {
	began := time.Now()
	reply, err = client.Do(t.ctx, pool.Any(), op, request)
	if t.unanswered(op.Name, time.Since(began), err) {
		return reply, false, err
	}
	for _, code := range append(expected, nil) {
		if errors.Is(err, code) {
			return reply, true, err
		}
	}
	t.Report(history.Violated(history.Recovery, "%s in %s failed with %v", op.Name, t.seen.Thread, err))
	return reply, false, err
}

// insist repeats a request that is safe to repeat.
func insist[Req, Rep proto.Message](t *task, pool Pool, op api.Op[Req, Rep], request Req, expected ...error) (answered bool, err error) {
	for try := range 4 {
		time.Sleep(time.Duration(try) * 200 * time.Millisecond)
		if _, answered, err = once(t, pool, op, request, expected...); answered {
			break
		}
	}
	return answered, err
}

func (t *task) open() bool {
	open := &writv1.ThreadOpenRequest{User: fmt.Appendf(nil, `{"id":%q}`, t.user), TTL: threadLife}
	issue := &writv1.TicketIssueRequest{Agent: agent, Grants: client.Grants{client.Allow("pay", "account:a")}}
	derive := &writv1.TicketDeriveRequest{}
	switch kind := t.random.IntN(10); {
	case kind < 2:
		t.seen.Uses = [2]int64{1 + t.random.Int64N(16), 1 + t.random.Int64N(8)}
		t.seen.Uses[history.Child] = min(t.seen.Uses[history.Root], t.seen.Uses[history.Child])
		issue.Uses, derive.Uses = new(t.seen.Uses[history.Root]), new(t.seen.Uses[history.Child])
	case kind < 4:
		t.seen.Budget = 10 + t.random.Int64N(80)
		*[]*writv1.Budgets{&open.Budgets, &issue.Budgets}[kind%2] = writv1.Budgets{"usd": writv1.Amount(strconv.FormatInt(t.seen.Budget, 10))}
	case kind < 5:
		t.seen.Asks, issue.Grants = true, client.Grants{client.Ask("pay", "account:a")}
	}
	thread, ok, _ := once(t, t.Apps, api.ThreadOpen, open)
	if !ok {
		return false
	}
	t.seen.Thread, issue.ThreadID = thread.ThreadID, thread.ThreadID
	t.log.Answered(history.Fact{Kind: writv1.EventThreadOpened, ID: string(thread.ThreadID)})
	root, ok, _ := once(t, t.Apps, api.TicketIssue, issue)
	if !ok {
		return false
	}
	t.log.Answered(history.Fact{Kind: writv1.EventTicketIssued, ID: string(root.CapID)})
	derive.CapID, derive.CapToken = root.CapID, root.CapToken
	child, ok, _ := once(t, t.Agents, api.TicketDerive, derive)
	if ok {
		t.log.Answered(history.Fact{Kind: writv1.EventTicketIssued, ID: string(child.CapID)})
	}
	t.tickets = [2]*writv1.IssuedTicket{root, child}
	return ok
}

// record times an operation, which fills in its own outcome.
func (t *task) record(op history.Op, run func(*history.Op)) history.Op {
	op.Began = time.Since(t.start)
	run(&op)
	op.Ended = time.Since(t.start)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.seen.Ops = append(t.seen.Ops, op)
	return op
}

func (t *task) wave() {
	factor := uncountedFactor
	if t.seen.Counted() || t.seen.Asks {
		factor = 1
	}
	for range factor * callsInWave {
		op := history.Op{Kind: history.Verify, Ticket: history.Ticket(t.random.IntN(2)), Call: t.calls, Amount: 1 + t.random.Int64N(9)}
		if t.calls++; t.seen.Asks {
			op.Amount = 1 // An approval binds the arguments.
		}
		outcome := map[int]writv1.Outcome{0: writv1.OutcomeSucceeded, 1: writv1.OutcomeNotReached}[t.random.IntN(4*factor)]
		t.pending.Go(func() { t.call(op, outcome) })
	}
}

// call is one execution by a tool host, which settles an allow if it has an outcome.
func (t *task) call(op history.Op, outcome writv1.Outcome) {
	request, tries := Payment(t.tickets[op.Ticket], op.Amount), 1
	if t.seen.Counted() {
		request.IdempotencyKey, request.AttemptID, tries = writv1.IdempotencyKey("call-"+strconv.Itoa(op.Call)), writv1.NewAttemptID(), 2
	}
	var reply *writv1.VerifyReply
	for ; tries > 0 && !op.Answered; tries-- {
		op = t.record(op, func(op *history.Op) {
			reply, op.Answered, _ = once(t, t.Hosts, api.Verify, request)
			op.Reason, op.Decision = reply.GetReason(), reply.GetDecisionID()
		})
	}
	if !op.Answered {
		return
	}
	t.log.Answered(history.Fact{Kind: writv1.EventDecision, ID: string(op.Decision), Reason: op.Reason})
	switch {
	case reply.Decision == writv1.Confirm:
		t.approval.Do(func() {
			for range 2 { // Two clicks at once.
				t.pending.Go(func() { t.approve(reply.ApprovalID) })
			}
		})
	case reply.Decision == writv1.Allow && outcome == writv1.OutcomeNotReached && request.IdempotencyKey != "":
		op.Kind = history.GiveBack
		t.record(op, func(op *history.Op) { op.Answered = t.settle(op.Decision, outcome) })
	case reply.Decision == writv1.Allow && outcome == writv1.OutcomeSucceeded:
		t.settle(op.Decision, outcome)
	}
}

func (t *task) settle(id writv1.DecisionID, outcome writv1.Outcome) bool {
	answered, _ := insist(t, t.Hosts, api.Settle, &writv1.SettleRequest{DecisionID: id, Outcome: outcome}, writv1.AlreadyDecided)
	if answered {
		t.log.Answered(history.Fact{Kind: writv1.EventSettled, ID: string(id)})
	}
	return answered
}

func (t *task) approve(id writv1.ApprovalID) {
	request := &writv1.ApprovalApproveRequest{ApprovalID: id, Approver: fmt.Appendf(nil, `{"id":%q}`, t.user)}
	t.record(history.Op{Kind: history.Approve}, func(op *history.Op) {
		var err error
		if op.Answered, err = insist(t, t.Apps, api.ApprovalApprove, request, writv1.AlreadyDecided, writv1.Expired); err == nil {
			t.log.Answered(history.Fact{Kind: writv1.EventApprovalApproved, ID: string(id)})
		}
	})
}

func (t *task) revoke() {
	t.record(history.Op{Kind: history.Revoke}, func(op *history.Op) {
		fact := history.Fact{Kind: writv1.EventThreadEnded, ID: string(t.seen.Thread)}
		ways := 4
		if !t.seen.Counted() && !t.seen.Asks { // The search for an order knows only what the ledger decides.
			ways++
		}
		switch way := t.random.IntN(ways); way {
		case 0, 1:
			op.Ticket = history.Ticket(way)
			fact = history.Fact{Kind: writv1.EventTicketRevoked, ID: string(t.tickets[way].CapID)}
			op.Answered, _ = insist(t, t.Apps, api.TicketRevoke, &writv1.TicketRevokeRequest{CapID: t.tickets[way].CapID})
		case 2:
			op.Answered, _ = insist(t, t.Apps, api.ThreadEnd, &writv1.ThreadRequest{ThreadID: t.seen.Thread})
		case 3:
			op.Answered, _ = insist(t, t.Apps, api.UserLogout, &writv1.UserLogoutRequest{UserID: t.user})
		default:
			var made *writv1.SuspensionCreateReply
			request := &writv1.SuspensionCreateRequest{UserID: t.user, Reason: "a fault run", TTL: threadLife}
			made, op.Answered, _ = once(t, t.Admins, api.SuspensionCreate, request)
			fact = history.Fact{Kind: writv1.EventSuspensionCreated, ID: string(made.GetSuspensionID())}
		}
		if op.Answered {
			t.log.Answered(fact)
		}
	})
}
