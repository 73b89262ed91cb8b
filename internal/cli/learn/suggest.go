package learn

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/internal/domain/recent"
	"github.com/writ/writ/internal/domain/ticket"
	"github.com/writ/writ/proto/writv1"
)

// Suggestion is the least that would have allowed a period's allowed calls.
type Suggestion struct {
	// Format is the version of this report.
	Format int `json:"writ_suggestion"`
	// Calls counts the allowed calls that it rests on.
	Calls        int64          `json:"calls"`
	UnusedRights []UnusedRight  `json:"unused_rights"`
	UnusedRules  []UnusedRule   `json:"unused_rules"`
	UsedRules    []UsedRule     `json:"used_rules"`
	Tickets      []*TicketDraft `json:"tickets"`
	Tasks        []*TaskDraft   `json:"tasks"`
	// TasksFile is the one of Files that has them.
	TasksFile string `json:"tasks_file,omitzero"`
	// Files is the draft: the policy that was given, with less in it, and the tasks.
	Files map[string]string `json:"-"`
}

// UnusedRight is actions that an agent had and no allowed call needed.
type UnusedRight struct {
	Agent writv1.AgentName `json:"agent"`
	// In is may_call, may_delegate or tickets.
	In      string          `json:"in"`
	Actions []writv1.Action `json:"actions"`
}

// UnusedRule is an allow rule that matched no allowed call, or another rule that matched no call at all.
type UnusedRule struct {
	ID       writv1.RuleID `json:"id"`
	Effect   policy.Effect `json:"effect"`
	Position string        `json:"position"`
	// Removed is false for a rule that restricts: the draft would allow more without it.
	Removed bool `json:"removed"`
}

// UsedRule is what an allow rule without constraints was used for. Purposes is empty if some call had none.
type UsedRule struct {
	ID       writv1.RuleID      `json:"id"`
	Actions  []writv1.Action    `json:"actions"`
	Agents   []writv1.AgentName `json:"agents"`
	Purposes []writv1.Purpose   `json:"purposes"`
}

type set[T cmp.Ordered] map[T]bool

func (s set[T]) sorted() []T { return slices.Sorted(maps.Keys(s)) }

// right is an action in one of an agent's lists.
type right struct {
	agent  writv1.AgentName
	in     string
	action writv1.Action
}

const (
	inMayCall     = "may_call"
	inMayDelegate = "may_delegate"
	inTickets     = "tickets"
)

type ruleUse struct {
	actions  set[writv1.Action]
	agents   set[writv1.AgentName]
	purposes set[writv1.Purpose]
}

// usage is what the allowed calls needed.
type usage struct {
	bundle *policy.Bundle
	rules  map[writv1.RuleID]*policy.Rule
	calls  int64
	// rights is true for those that were used, and false for those that were only held.
	rights  map[right]bool
	matched set[writv1.RuleID]
	allowed map[writv1.RuleID]*ruleUse
	// unsure holds the actions of calls that could not be decided again or are not logged, whose rules must stay as they are.
	unsure  set[writv1.Action]
	tasks   map[task]*taskUse
	tickets recent.Map[ticketUseKey, *ticketUse]
}

// Suggest narrows a policy, given as its files, to what agents did in the period. The draft never allows a call
// that the policy does not, and a call that was denied or only asked for adds nothing to it.
func (p Past) Suggest(ctx context.Context, files map[string]string) (*Suggestion, error) {
	bundle, err := policy.Load(files)
	if err != nil {
		return nil, err
	}
	u := &usage{
		bundle: bundle, rules: map[writv1.RuleID]*policy.Rule{}, rights: map[right]bool{}, matched: set[writv1.RuleID]{},
		allowed: map[writv1.RuleID]*ruleUse{}, unsure: set[writv1.Action]{}, tasks: map[task]*taskUse{},
	}
	u.tickets.Size = 50_000
	for _, r := range bundle.Rules() {
		u.rules[r.ID] = r
	}
	if err := p.decideAgain(ctx, bundle, true, func(r *rerun, c *chunk) error {
		u.add(r, c.tickets)
		return nil
	}); err != nil {
		return nil, err
	}
	if u.calls == 0 {
		return nil, errors.New("the period has no allowed call that the active policy still allows, so there is nothing to draft from")
	}
	u.keepOffline()
	s := &Suggestion{Format: 1, Calls: u.calls, UnusedRights: u.unusedRights(), Tickets: u.ticketDrafts()}
	u.judgeRules(s)
	s.Tasks = u.taskDrafts(s.Tickets)
	s.Files, err = draft(files, s)
	return s, err
}

// keepOffline takes every right to an offline action for used, since the log does not have its calls.
func (u *usage) keepOffline() {
	for _, agent := range u.bundle.Agents() {
		ceiling := u.bundle.Agent(agent)
		for in, actions := range map[string][]writv1.Action{inMayCall: ceiling.Calls(), inMayDelegate: ceiling.Delegates(), inTickets: ceiling.Calls()} {
			for _, action := range actions {
				if u.bundle.Action(action).Offline {
					u.rights[right{agent, in, action}], u.unsure[action] = true, true
				}
			}
		}
	}
}

func (u *usage) add(r *rerun, tickets map[writv1.CapID]*writv1.Ticket) {
	for _, id := range r.verdict.Rules {
		u.matched[id] = true
	}
	tool := u.bundle.Tool(r.Tool)
	if r.Decision != writv1.Allow || tool == nil || r.gap == "" && r.verdict.Reason.Decision() == writv1.Deny {
		return
	}
	u.calls++
	needs, shown := r.verdict.Needs, tickets[presented(r.Event)]
	if r.gap != "" {
		needs = recordedNeeds(r.Event, tool)
		for _, need := range needs {
			u.unsure[need.Action] = true
		}
		for _, id := range r.Rules {
			u.matched[id] = true
		}
	}
	for _, need := range needs {
		u.use(r.AgentID, need.Action, shown, tickets)
	}
	for _, id := range r.verdict.Rules {
		if u.allowed[id] == nil {
			u.allowed[id] = &ruleUse{set[writv1.Action]{}, set[writv1.AgentName]{}, set[writv1.Purpose]{}}
		}
		use := u.allowed[id]
		use.agents[r.AgentID], use.purposes[r.Purpose] = true, true
		for _, need := range needs {
			if u.rules[id].Covers(need.Action) {
				use.actions[need.Action] = true
			}
		}
	}
	if shown != nil {
		u.addToTask(r.Event, needs, shown)
	}
}

// recordedNeeds is all that a call may have needed, where its arguments do not tell.
func recordedNeeds(e *writv1.Event, tool *policy.Tool) (needs []policy.Need) {
	for _, action := range tool.Actions {
		for _, resource := range e.Resources {
			needs = append(needs, policy.Need{Action: action, Resource: resource})
		}
		if len(e.Resources) == 0 {
			needs = append(needs, policy.Need{Action: action})
		}
	}
	return needs
}

// use notes each right through which an action reached an agent.
func (u *usage) use(agent writv1.AgentName, action writv1.Action, shown *writv1.Ticket, tickets map[writv1.CapID]*writv1.Ticket) {
	held := []writv1.Action{action}
	if requires := u.bundle.Action(action).Requires; requires != "" && (shown == nil || ticket.Holds(shown.Grants, requires)) {
		held = append(held, requires)
	}
	for _, name := range held {
		u.rights[right{agent, inMayCall, name}], u.rights[right{agent, inTickets, name}] = true, true
		for t, depth := shown, 0; t.GetOrigin() == writv1.OriginDerived && depth <= ticket.MaxDepth; t, depth = tickets[t.Parent], depth+1 {
			if t.DerivedBy != ticket.User(t) {
				u.rights[right{t.DerivedBy, inMayDelegate, name}] = true
			}
		}
	}
}

func (u *usage) unusedRights() (unused []UnusedRight) {
	onTickets := map[writv1.AgentName][]writv1.Action{}
	for r := range u.rights {
		if r.in == inTickets {
			onTickets[r.agent] = append(onTickets[r.agent], r.action)
		}
	}
	for _, agent := range u.bundle.Agents() {
		ceiling := u.bundle.Agent(agent)
		for _, had := range []UnusedRight{{agent, inMayCall, ceiling.Calls()}, {agent, inMayDelegate, ceiling.Delegates()}, {agent, inTickets, onTickets[agent]}} {
			had.Actions = slices.DeleteFunc(had.Actions, func(action writv1.Action) bool { return u.rights[right{agent, had.In, action}] })
			slices.Sort(had.Actions)
			if len(had.Actions) > 0 {
				unused = append(unused, had)
			}
		}
	}
	return unused
}

// judgeRules narrows only allow rules without constraints. Any other rule takes something away, so where it
// no longer applied, more would be allowed.
func (u *usage) judgeRules(s *Suggestion) {
	unsure := u.unsure.sorted()
	for _, r := range u.bundle.Rules() {
		onlyGrants, use := r.Effect == policy.EffectAllow && !r.Constrains(), u.allowed[r.ID]
		switch {
		case r.Effect == policy.EffectAllow && slices.ContainsFunc(unsure, r.Covers):
		case use == nil && r.Effect == policy.EffectAllow, !u.matched[r.ID]:
			s.UnusedRules = append(s.UnusedRules, UnusedRule{r.ID, r.Effect, r.Position.String(), onlyGrants})
		case onlyGrants:
			if use.purposes[""] {
				use.purposes = nil
			}
			s.UsedRules = append(s.UsedRules, UsedRule{r.ID, use.actions.sorted(), use.agents.sorted(), use.purposes.sorted()})
		}
	}
}
