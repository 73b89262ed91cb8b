package ledger

import (
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"github.com/writ/writ/internal/domain/ticket"
	"github.com/writ/writ/proto/writv1"
)

type spending struct {
	at     writv1.Time
	amount int
	id     writv1.DecisionID
}

func sumSince(calls []spending, since writv1.Time) (count, amount int) {
	for _, call := range calls {
		if call.at >= since {
			count, amount = count+1, amount+call.amount
		}
	}
	return count, amount
}

func TestNoWindowHoldsMoreThanItsLimitAndRoomIsAtMostATenthLate(t *testing.T) {
	const window = 1000
	rapid.Check(t, func(t *rapid.T) {
		mostCalls, mostSpent := rapid.IntRange(1, 6).Draw(t, "calls"), rapid.IntRange(0, 40).Draw(t, "budget")
		limit := &writv1.LimitClaim{CountID: "c", Window: window, MaxCalls: int64(mostCalls), MaxBudgets: writv1.Budgets{"eur": whole(int64(mostSpent))}}
		thread := &writv1.Thread{ThreadID: writv1.NewThreadID()}
		chain := ticket.Chain{Thread: thread, Records: []*writv1.TicketRecord{{Ticket: &writv1.Ticket{CapID: writv1.NewCapID(), ThreadID: thread.ThreadID}}}}
		s, keys := NewState(1), 0
		s.KnowChain(chain)
		var allowed []spending
		try := func(amount int) *writv1.Event {
			keys++
			event := &writv1.Event{}
			if _, err := s.Commit(Setting{IDs: imaginedIDs}, &writv1.Claim{
				CapID: chain.Ticket().CapID, Reason: writv1.ReasonOK, IdempotencyKey: writv1.IdempotencyKey(strconv.Itoa(keys)),
				Spends: writv1.Budgets{"eur": whole(int64(amount))}, Limits: []*writv1.LimitClaim{limit},
			}, event); err != nil {
				t.Fatal(err)
			}
			if event.Reason == writv1.ReasonOK {
				allowed = append(allowed, spending{s.Now, amount, event.DecisionID})
			}
			return event
		}
		t.Repeat(map[string]func(*rapid.T){
			"wait": func(t *rapid.T) { s.Now += writv1.Time(rapid.IntRange(0, window/2).Draw(t, "time")) },
			"call": func(t *rapid.T) {
				amount := rapid.IntRange(0, 15).Draw(t, "amount")
				event := try(amount)
				if event.Reason == writv1.ReasonOK {
					if calls, spent := sumSince(allowed, s.Now-window); calls > mostCalls || spent > mostSpent {
						t.Fatalf("a window holds %d calls and %d eur", calls, spent)
					}
					return
				}
				if calls, spent := sumSince(allowed, s.Now-window-window/10); calls < mostCalls && spent+amount <= mostSpent {
					t.Fatalf("refused with only %d calls and %d eur in a window and a tenth", calls, spent)
				}
				if room := event.Limit.RoomAt; (room == 0) != (amount > mostSpent) {
					t.Fatalf("room returns at %d for %d eur", room, amount)
				} else if room != 0 && rapid.Bool().Draw(t, "come back") {
					s.Now = room
					if try(amount).Reason != writv1.ReasonOK {
						t.Fatal("there was no room when it was promised")
					}
				}
			},
			"give back": func(t *rapid.T) {
				if len(allowed) == 0 {
					t.Skip("nothing was allowed")
				}
				i := rapid.IntRange(0, len(allowed)-1).Draw(t, "call")
				if restored, err := s.Settle(writv1.Caller{}, chain, allowed[i].id, writv1.OutcomeNotReached); !restored {
					t.Fatal("nothing was given back:", err)
				}
				allowed = append(allowed[:i], allowed[i+1:]...)
			},
			"drop": func(*rapid.T) { s.DropExpiredCounts() },
			"": func(t *rapid.T) {
				if n := len(s.Counts["c"].GetPeriods()); n > periodsInWindow+2 {
					t.Fatalf("the count has %d periods", n)
				}
			},
		})
	})
}

func TestACountOutlivesItsWindowOnlyIfTheLimitNowHasALongerOne(t *testing.T) {
	s := NewState(1)
	s.count("a/b", &writv1.LimitClaim{CountID: "c", Window: 100}, nil)
	for _, step := range []struct {
		now    writv1.Time
		window writv1.Duration
		gone   bool
	}{{100, 0, false}, {200, 1000, false}, {1000, 0, false}, {1200, 1000, true}} {
		s.Now, s.Changes = step.now, Changes{}
		if got := s.Outlived("c", step.window); got != step.gone {
			t.Fatalf("%+v: got %t", step, got)
		}
	}
}
