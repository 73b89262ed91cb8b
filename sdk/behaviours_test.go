package sdk

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/writ/writ/internal/testing/scripttest"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/writtest"
	"github.com/writ/writ/proto/writv1"
)

const (
	getOne    = `get_order {"order_id":"1"}`
	payTen    = `pay {"amount":10,"order_id":"1"}`
	refundOne = `refund {"amount":49.9,"order_id":"1"}`
	refundTwo = `refund {"amount":5,"order_id":"2"}`
)

// behaviours hold for every client and every adapter.
var behaviours = map[string]func(*agent){
	"an allowed call runs once and is settled": func(a *agent) {
		a.start("once", turn{payTen})
		a.ran(payTen)
		a.told("c1", "ran "+payTen)
		a.settled(writv1.OutcomeSucceeded)
	},
	"a denial is a short result and the run goes on": func(a *agent) {
		a.start("shop", turn{`get_order {"order_id":"3"}`}, turn{`get_order {"order_id":"sealed"}`}, turn{getOne})
		a.ran(getOne)
		a.told("c1", "resource_denied")
		a.told("c2", "policy_denied", "Ask the archive.")
		denials := a.Events(2, &writv1.AuditQueryRequest{ThreadID: a.last.Task, Decision: writv1.Deny})
		a.check(len(denials) == 2, "each denial is logged once")
	},
	"the tool gets the arguments that the policy changed": func(a *agent) {
		a.start("shop", turn{`search {"limit":500}`})
		a.ran(`search {"limit":10}`)
	},
	"numbers keep their digits, or the call is refused": func(a *agent) {
		a.start("shop", turn{`search {"limit":1,"price":0.30000000000000004}`})
		a.ran(`search {"limit":1,"price":0.30000000000000004}`)
		const large = `search {"limit":1,"price":9007199254740993}`
		a.start("shop", turn{large})
		if len(a.last.Ran) > 0 {
			a.ran(large)
		} else {
			a.told("c1", "more digits")
		}
	},
	"equal calls with two ids both run": func(a *agent) {
		a.start("shop", turn{payTen}, turn{payTen})
		a.ran(payTen, payTen)
	},
	"parallel calls share one budget": func(a *agent) {
		const pay = `pay {"amount":40,"order_id":"1"}`
		a.start("shop", turn{pay, pay, pay})
		a.ran(pay, pay)
		a.check(strings.Count(fmt.Sprint(a.last.Told), "budget_exceeded") == 1, "one call is over the budget")
	},
	"a tool's error is settled as failed": func(a *agent) {
		a.start("shop", turn{`get_order {"ending":"fail","order_id":"1"}`})
		a.settled(writv1.OutcomeFailed)
	},
	"a call that did not reach its tool gets its use back": func(a *agent) {
		a.start("once", turn{`get_order {"ending":"not_reached","order_id":"1"}`}, turn{getOne})
		a.settled(writv1.OutcomeNotReached, writv1.OutcomeSucceeded)
	},
	"an approved call runs once, in another process": func(a *agent) {
		a.start("shop", turn{refundOne}, turn{getOne})
		a.ran()
		a.approve(a.waiting(1)[0])
		a.resume()
		a.waiting(0)
		a.ran(refundOne, getOne)
		a.told("c1", "ran "+refundOne)
	},
	"one yes runs one of two equal calls": func(a *agent) {
		a.start("shop", turn{refundOne, refundOne})
		a.approve(a.last.Waiting[0])
		a.resume()
		a.ran(refundOne)
	},
	"resuming approves nothing": func(a *agent) {
		a.start("shop", turn{refundOne})
		asked := a.waiting(1)[0]
		a.resume()
		a.ran()
		a.check(a.waiting(1)[0] == asked, "the run waits for the same approval")
		a.approve(asked)
		a.resume()
		a.ran(refundOne)
	},
	"a call that paid beside a paused one keeps its result": func(a *agent) {
		const slow = `get_order {"ending":"slow","order_id":"1"}`
		a.start("shop", turn{payTen, refundOne, slow})
		a.ran(payTen, slow)
		a.approve(a.waiting(1)[0])
		a.resume()
		a.ran(refundOne)
		a.told("c1", "ran "+payTen)
		a.told("c2", "ran "+refundOne)
		a.told("c3", "ran "+slow)
	},
	"two parallel approvals are answered one at a time": func(a *agent) {
		a.start("shop", turn{refundOne, refundTwo})
		asked := a.waiting(2)
		a.approve(asked[0])
		a.resume()
		a.waiting(1)
		earlier := a.last.Ran
		a.approve(asked[1])
		a.resume()
		a.last.Ran = append(a.last.Ran, earlier...)
		a.ran(refundOne, refundTwo)
		a.told("c1", "ran "+refundOne)
		a.told("c2", "ran "+refundTwo)
	},
	"a rejection reaches the model and ends the task": func(a *agent) {
		a.start("shop", turn{payTen, refundOne}, turn{getOne})
		a.reject(a.waiting(1)[0])
		a.resume()
		a.waiting(0)
		a.ran()
		a.told("c1", "ran "+payTen)
		a.told("c2", "revoked")
		a.told("c3", "revoked")
	},
	"an outage runs nothing and names no host": func(a *agent) {
		a.breakWith(func(_ http.ResponseWriter, r request, _ func()) bool {
			if r.op == api.Verify.Name {
				panic(http.ErrAbortHandler)
			}
			return false
		})
		a.start("shop", turn{payTen})
		a.ran()
		a.told("c1", "unavailable")
		a.check(!strings.Contains(a.last.Told["c1"], "127.0.0.1"), "the model is not told the server's address")
	},
	"a lost answer is asked for again and spends once": func(a *agent) {
		a.breakWith(func(_ http.ResponseWriter, r request, forward func()) bool {
			if (r.op == api.Verify.Name || r.op == api.Settle.Name) && r.nth == 1 {
				forward()
				panic(http.ErrAbortHandler)
			}
			return false
		})
		a.start("once", turn{payTen})
		a.ran(payTen)
		tries := a.sent(api.Verify.Name)
		a.check(len(tries) == 2 && tries[0].AttemptID != "" && tries[0].AttemptID == tries[1].AttemptID, "two tries have one attempt id")
		a.settled(writv1.OutcomeSucceeded, writv1.OutcomeSucceeded)
	},
}

// transportBehaviours hold for each client. An adapter adds nothing to them.
var transportBehaviours = map[string]func(*agent){
	"a time-out is settled as unknown": func(a *agent) {
		a.start("shop", turn{`get_order {"ending":"timeout","order_id":"1"}`})
		a.settled(writv1.OutcomeUnknown)
	},
	"a redirect is not followed": func(a *agent) {
		a.breakWith(func(w http.ResponseWriter, r request, _ func()) bool {
			if r.op == api.Verify.Name {
				w.Header().Set("Location", "/elsewhere")
				w.WriteHeader(http.StatusTemporaryRedirect)
			}
			return r.op == api.Verify.Name
		})
		a.start("shop", turn{payTen})
		a.ran()
		a.check(len(a.sent("elsewhere")) == 0, "the ticket goes nowhere else")
	},
	"an answer that is not writ's allows nothing": func(a *agent) {
		for _, body := range []string{`{}`, `<html>Sign in</html>`, `{"decision":"maybe","reason":"ok"}`} {
			a.breakWith(func(w http.ResponseWriter, r request, _ func()) bool {
				if r.op == api.Verify.Name {
					fmt.Fprint(w, body)
				}
				return r.op == api.Verify.Name
			})
			a.start("shop", turn{payTen})
			a.settled()
		}
	},
	"an overloaded scope is not asked again": func(a *agent) {
		a.breakWith(func(w http.ResponseWriter, r request, _ func()) bool {
			if r.op == api.Verify.Name {
				http.Error(w, `{"error":{"code":"overloaded","message":"later"}}`, http.StatusTooManyRequests)
			}
			return r.op == api.Verify.Name
		})
		a.start("shop", turn{payTen})
		a.told("c1", "overloaded")
		a.check(len(a.sent(api.Verify.Name)) == 1, "writ is asked once")
	},
	"a task that the policy lacks does not start": func(a *agent) {
		a.start("unheard_of", turn{payTen})
		a.check(strings.Contains(a.last.Error, "invalid_request") && len(a.sent(api.Verify.Name)) == 0, "the run fails before any call")
	},
}

// taskBehaviours are the job of the Python and TypeScript packages. In Go they are the application's.
var taskBehaviours = map[string]func(*agent){
	"a task ends with its run, unless that has paused": func(a *agent) {
		a.start("shop", turn{refundOne})
		a.check(!a.thread().Ended, "a paused task is open")
		a.approve(a.waiting(1)[0])
		a.resume()
		a.check(a.thread().Ended, "a finished task has ended")
	},
	"a ticket that expired during the pause is renewed, and its uses are not": func(a *agent) {
		a.start("brief", turn{payTen}, turn{refundOne}, turn{getOne})
		a.approve(a.waiting(1)[0])
		root := writtest.Do(a.Writ, a.App(), api.TicketList, &writv1.TicketListRequest{ThreadID: a.last.Task}).Tickets[0]
		time.Sleep(time.Until(root.ExpiresAt.Std()))
		a.resume()
		a.ran(refundOne)
		a.told("c3", "exhausted")
	},
	"an approval that has lapsed is asked for again": func(a *agent) {
		a.start("shop", turn{refundOne})
		first := a.waiting(1)[0]
		writtest.Do(a.Writ, a.App(), api.ApprovalWithdraw, &writv1.ApprovalWithdrawRequest{ApprovalID: first})
		a.resume()
		a.check(a.waiting(1)[0] != first, "there is a new approval")
		a.approve(a.last.Waiting[0])
		a.resume()
		a.ran(refundOne)
	},
	"another user cannot resume a task": func(a *agent) {
		a.start("shop", turn{refundOne})
		a.approve(a.waiting(1)[0])
		a.order.User = "eve"
		a.resume()
		a.check(strings.Contains(a.last.Error, "forbidden"), "the run is refused")
		a.order.User = "sam"
		a.resume()
		a.ran(refundOne)
	},
	"the approver sees the tool host's labels": func(a *agent) {
		a.start("shop", turn{refundOne})
		approval := writtest.Do(a.Writ, a.App(), api.ApprovalGet, &writv1.ApprovalGetRequest{ApprovalID: a.waiting(1)[0]})
		a.check(approval.Labels["order:1"] == "Order no. 1", "the approval has the label")
	},
}

func TestGoClient(t *testing.T) {
	t.Parallel()
	process := goDriver(t)
	behave(t, "go", [2]driver{process, process}, behaviours, transportBehaviours)
}

func TestPythonClients(t *testing.T) {
	testPackage(t, python(t), "tests/driver.py", []string{"plain", "plain-async"}, []string{"tool-node", "tool-node-async", "create-agent", "openai-agents"})
}

func TestTypeScriptClients(t *testing.T) {
	testPackage(t, typeScript(t), "test/driver.js", []string{"plain"}, []string{"ai6", "ai7", "tool-node", "create-agent", "openai-agents"})
}

func testPackage(t *testing.T, project scripttest.Project, script string, plain, adapters []string) {
	t.Parallel()
	processes := [2]driver{startDriver(t, project, script), startDriver(t, project, script)}
	for _, name := range plain {
		t.Run(name, func(t *testing.T) { behave(t, name, processes, behaviours, taskBehaviours, transportBehaviours) })
	}
	for _, name := range adapters {
		t.Run(name, func(t *testing.T) { behave(t, name, processes, behaviours, taskBehaviours) })
	}
}

func behave(t *testing.T, client string, processes [2]driver, lists ...map[string]func(*agent)) {
	for _, list := range lists {
		for name, behaviour := range list {
			t.Run(name, func(t *testing.T) { behaviour(newAgent(t, client, processes)) })
		}
	}
}
