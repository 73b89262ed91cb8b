package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
)

// node is a ticket in the reference model. It keeps only what was asked of it, and a call must pass every node
// up to the root, so the model cannot widen whatever writ's derivation does.
type node struct {
	held
	parent *node
	user   writv1.AgentName
	// covers holds "action resource" pairs. Nil was left out.
	covers  []string
	uses    *int
	budget  *int
	revoked bool
	// derivedBy is empty for a root.
	derivedBy writv1.AgentName
}

// suspensions holds the fields of each suspension in force.
type suspensions map[string]writv1.SuspensionID

func (s suspensions) stop(field string, name any) bool {
	return s[fmt.Sprintf("%q:%q", field, name)] != ""
}

var modelTargets = []string{
	`"agent":"desk"`, `"agent":"manager"`, `"tool":"get_book"`, `"action":"fines.waive"`, `"user_id":"ann"`, `"user_id":"bo"`,
}

// change lifts a suspension, or makes one.
func (s suspensions) change(d desk, t *rapid.T) {
	for _, target := range modelTargets {
		if id := s[target]; id != "" {
			d.lift(id)
			delete(s, target)
			return
		}
	}
	target := rapid.SampledFrom(modelTargets).Draw(t, "target")
	s[target] = d.suspend(target)
}

// modelLimits count each generated history apart, over all its threads.
const modelLimits = `limits:
  - {id: calls, actions: [books.read, fines.waive], per: [context.history], calls: 3, window: 1h}
  - {id: euros, actions: [fines.waive], per: [context.history, params.member], budgets: {eur: 5}, window: 1h}`

// allowedCall is all that the model keeps for limits: it adds up the whole history for each call.
type allowedCall struct {
	action writv1.Action
	id     string
	amount int
}

// overLimit reports whether the calls together pass one of modelLimits.
func overLimit(calls []allowedCall) bool {
	counted, waived := 0, map[string]int{}
	for _, call := range calls {
		if call.action != "books.reserve" {
			counted++
		}
		waived[call.id] += call.amount
		if counted > 3 || waived[call.id] > 5 {
			return true
		}
	}
	return false
}

func (n *node) any(test func(*node) bool) bool { return n != nil && (test(n) || n.parent.any(test)) }

var (
	modelCeilings = map[writv1.AgentName][]writv1.Action{"desk": {"books.read", "books.reserve"}, "cashier": {"books.read", "fines.waive"}}
	modelDelegate = map[writv1.AgentName][]writv1.Action{"desk": {"books.read"}, "manager": {"books.read", "fines.waive"}}
	modelTools    = map[writv1.Action]string{"books.read": "get_book", "books.reserve": "reserve_book", "fines.waive": "waive_fine"}
	modelActions  = []writv1.Action{"books.read", "books.reserve", "fines.waive"}
	modelAgents   = []writv1.AgentName{"desk", "cashier", "manager"}
	modelIDs      = []string{"1", "2", "sealed"}
)

func (n *node) decide(s suspensions, agent writv1.AgentName, action writv1.Action, id string, amount int) writv1.Reason {
	lacks := func(prefix string) func(*node) bool {
		return func(n *node) bool {
			return n.covers != nil && !slices.ContainsFunc(n.covers, func(c string) bool { return strings.HasPrefix(c, prefix) })
		}
	}
	switch {
	case n.any(func(n *node) bool { return n.revoked }):
		return writv1.ReasonRevoked
	case s.stop("agent", agent) || s.stop("tool", modelTools[action]) || s.stop("action", action) || s.stop("user_id", "ann"),
		n.any(func(n *node) bool { return s.stop("agent", n.derivedBy) }):
		return writv1.ReasonSuspended
	case n.any(func(n *node) bool { return n.uses != nil && *n.uses == 0 }):
		return writv1.ReasonExhausted
	case n.user != "*" && n.user != agent:
		return writv1.ReasonWrongAgent
	case !slices.Contains(modelCeilings[agent], action) || n.any(lacks(string(action)+" ")):
		return writv1.ReasonActionDenied
	case n.any(lacks(string(action) + " " + id)):
		return writv1.ReasonResourceDenied
	case action == "books.read" && id == "sealed":
		return writv1.ReasonPolicyDenied
	case n.any(func(n *node) bool { return n.budget != nil && *n.budget < amount }):
		return writv1.ReasonBudgetExceeded
	}
	return writv1.ReasonOK
}

func (n *node) spend(amount int) {
	for ; n != nil; n = n.parent {
		if n.uses != nil {
			*n.uses--
		}
		if n.budget != nil {
			*n.budget -= amount
		}
	}
}

// drawTerms fills a node and gives the same as the fields of a request.
func drawTerms(t *rapid.T, n *node, grants bool) (fields string) {
	if rapid.Bool().Draw(t, "counted") {
		n.uses = new(rapid.IntRange(1, 5).Draw(t, "uses"))
		fields += fmt.Sprintf(`,"uses":%d`, *n.uses)
	}
	if rapid.Bool().Draw(t, "budgeted") {
		n.budget = new(rapid.IntRange(0, 9).Draw(t, "budget"))
		fields += fmt.Sprintf(`,"budgets":{"eur":%d}`, *n.budget)
	}
	if !grants {
		return fields
	}
	var all []string
	for _, action := range rapid.SliceOfN(rapid.SampledFrom(modelActions), 1, 5).Draw(t, "actions") {
		id, kind := rapid.SampledFrom(append([]string{"*", "*"}, modelIDs...)).Draw(t, "id"), "book"
		if action == "fines.waive" {
			kind = "member"
		}
		all = append(all, fmt.Sprintf(`{"actions":[%q],"resources":["%s:%s"]}`, action, kind, id))
		for _, covered := range modelIDs {
			if id == "*" || id == covered {
				n.covers = append(n.covers, string(action)+" "+covered)
			}
		}
	}
	return fields + `,"grants":[` + strings.Join(all, ",") + "]"
}

// delegated adds a node above n that has only what the deriver may hand out.
func (n *node) delegated(by writv1.AgentName) {
	n.parent = &node{parent: n.parent, covers: []string{}}
	for _, action := range modelDelegate[by] {
		for _, id := range modelIDs {
			n.parent.covers = append(n.parent.covers, string(action)+" "+id)
		}
	}
}

// drawRoot issues a ticket in a new thread of a history.
func drawRoot(d desk, t *rapid.T, history int) *node {
	root := &node{user: rapid.SampledFrom([]writv1.AgentName{"*", "manager"}).Draw(t, "holder")}
	terms := drawTerms(t, root, true)
	if root.user != "*" {
		terms += `,"holder":"manager"`
	}
	root.held = d.issueIn(d.open(fmt.Sprintf(`%s,"context":{"history":%d}`, ann, history)), "*", terms[1:])
	return root
}

func TestTheVerifierAgreesWithANaiveModel(t *testing.T) {
	run(t, func(d desk) {
		app, host, agents := d.App(), d.ToolHost(), map[writv1.AgentName]*client.Client{}
		for _, name := range modelAgents {
			agents[name] = d.Agent(name)
		}
		d.addPolicy(modelLimits)
		seen, history := map[writv1.Reason]int{}, 0
		rapid.Check(d.t, func(t *rapid.T) {
			history++
			nodes, inForce, allowed := []*node{drawRoot(d, t, history)}, suspensions{}, []allowedCall{}
			defer func() {
				for _, id := range inForce {
					d.lift(id)
				}
			}()
			pick := func() *node { return nodes[len(nodes)-1-rapid.IntRange(0, len(nodes)-1).Draw(t, "ticket")] }
			for range 25 {
				n, by := pick(), rapid.SampledFrom(modelAgents).Draw(t, "agent")
				if n.user != "*" && rapid.IntRange(0, 5).Draw(t, "honesty") < 5 {
					by = n.user
				}
				switch step := rapid.IntRange(0, 30).Draw(t, "step"); {
				case step == 29:
					do(d, app, api.TicketRevoke, `"cap_id":%q`, n.CapID)
					n.revoked = true
				case step == 14 || step == 15:
					nodes = append(nodes, drawRoot(d, t, history))
				case step == 26 || step == 27:
					inForce.change(d, t)
				case step%3 == 1 || n.user == "manager" && step%3 == 2:
					child := &node{parent: n, held: n.held, user: n.user, derivedBy: by}
					terms := drawTerms(t, child, rapid.Bool().Draw(t, "regranted"))
					if rapid.Bool().Draw(t, "renamed") {
						child.user = rapid.SampledFrom(modelAgents[:2]).Draw(t, "for")
						terms += fmt.Sprintf(`,"agent":%q`, child.user)
					}
					var err error
					if child.IssuedTicket, err = try(d, agents[by], api.TicketDerive, "%s%s", n.ref(), terms); err != nil {
						continue
					}
					if inForce.stop("agent", by) {
						t.Fatalf("%s derived while it was suspended", by)
					}
					if n.user != "*" && (n.user != by || (n.user != "manager" && child.user != n.user)) {
						t.Fatalf("%s derived for %s from a ticket of %s", by, child.user, n.user)
					}
					if child.user != by && child.user != "*" {
						child.delegated(by)
					}
					nodes = append(nodes, child)
				default:
					action, id, amount := rapid.SampledFrom(modelActions).Draw(t, "action"), rapid.SampledFrom(modelIDs).Draw(t, "id"), 0
					params := fmt.Sprintf(`{"book":%q}`, id)
					if action == "fines.waive" {
						amount = rapid.IntRange(1, 6).Draw(t, "amount")
						params = fmt.Sprintf(`{"member":%q,"amount":%d}`, id, amount)
					}
					for range rapid.IntRange(1, 4).Draw(t, "times") { // Few calls are allowed, and it takes several to reach a limit.
						want, withThis := n.decide(inForce, by, action, id, amount), append(slices.Clip(allowed), allowedCall{action, id, amount})
						if want == writv1.ReasonOK && overLimit(withThis) {
							want = writv1.ReasonLimitExceeded
						}
						got := do(d, host, api.Verify, "%s", n.by(by).call(modelTools[action], params)).Reason
						seen[got]++
						if got != want {
							t.Fatalf("%s calling %s %s got %s, and the model says %s", by, action, params, got, want)
						}
						if got != writv1.ReasonOK {
							break
						}
						n.spend(amount)
						allowed = withThis
					}
				}
			}
		})
		d.t.Log(seen)
		if seen[writv1.ReasonOK] == 0 || seen[writv1.ReasonSuspended] == 0 || seen[writv1.ReasonLimitExceeded] == 0 || len(seen) < 5 {
			d.t.Errorf("the generated calls reached too few answers: %v", seen)
		}
	})
}
