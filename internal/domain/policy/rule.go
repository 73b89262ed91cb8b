package policy

import (
	"maps"
	"slices"
	"strings"

	"github.com/writ/writ/internal/domain/yamldoc"
	"github.com/writ/writ/proto/writv1"
)

// Effect is what a rule does when it matches.
type Effect string

// The effects.
const (
	EffectAllow   Effect = "allow"
	EffectConfirm Effect = "confirm"
	EffectDeny    Effect = "deny"
)

// Rule is one entry of the rules section.
type Rule struct {
	ID          writv1.RuleID
	Description string
	Effect      Effect
	Hint        string
	Position    yamldoc.Position

	order   int
	actions []writv1.Action
	// agents is sorted. It and purposes are empty for a rule that is about all.
	agents      []writv1.AgentName
	purposes    []purposePattern
	when        []*expression
	constraints []*constraint
	// approvers and people are a confirm rule's.
	approvers []*expression
	people    int64
}

// purposePattern is a purpose, or the start of several.
type purposePattern struct {
	text   writv1.Purpose
	prefix bool
}

func (p purposePattern) matches(purpose writv1.Purpose) bool {
	return purpose != "" && (purpose == p.text || p.prefix && strings.HasPrefix(string(purpose), string(p.text)))
}

func (l *loader) loadRules(nodes []yamldoc.Node) {
	ids := map[writv1.RuleID]yamldoc.Position{}
	purposes := slices.Sorted(maps.Keys(l.purposes))
	for _, n := range nodes {
		fields := n.Fields("id", "description", "effect", "actions", "purposes", "agents", "when", "constrain", "hint", "approvers", "people")
		id := fields.Need("id")
		r := &Rule{
			ID: writv1.RuleID(id.Text()), Description: fields.Get("description").Text(), Hint: fields.Get("hint").Text(),
			Effect:   Effect(fields.Need("effect").Choice("effect", string(EffectAllow), string(EffectConfirm), string(EffectDeny))),
			Position: n.Position(), order: len(l.rules),
			agents: allDeclared(fields.Get("agents").SomeItems(), "agent", l.agents),
			when:   l.conditions(fields.Get("when")),
		}
		r.actions = l.matchActions(fields.Need("actions").SomeItems(), r.Effect != EffectAllow)
		ruleName.check(id, "rule", string(r.ID))
		if at, twice := ids[r.ID]; twice {
			id.Errorf("the rule %.80q is defined twice; it is also at %s", r.ID, at)
		}
		ids[r.ID] = r.Position
		for _, item := range fields.Get("purposes").SomeItems() {
			r.purposes = append(r.purposes, l.loadPurposePattern(item, purposes))
		}
		// A template's own action brings in that action's deny and confirm rules, but not its allow rules.
		tools := l.toolsOf(r.actions, r.Effect != EffectAllow)
		if r.Effect == EffectConfirm || r.Effect == EffectDeny {
			fields.Get("constrain").Errorf("only an allow rule can constrain arguments")
		}
		for _, entry := range fields.Get("constrain").Entries() {
			r.constraints = append(r.constraints, l.loadConstraint(r, entry, tools))
		}
		l.loadConsent(r, fields, tools)
		l.rules = append(l.rules, r)
		if len(r.actions) > 0 { // Otherwise the fault is in its actions, and every argument would look wrong.
			l.afterCompile = append(l.afterCompile, func() { l.checkRule(r, tools) })
		}
		if r.Effect == EffectDeny && len(r.agents)+len(r.purposes)+len(r.when) == 0 {
			for _, name := range r.actions {
				l.actions[name].deniedBy = r
			}
		}
	}
}

// matchActions reads a list of actions in which a trailing * matches a prefix. A bare * is for what only restricts.
func (l *loader) matchActions(items []yamldoc.Node, restricts bool) (names []writv1.Action) {
	for _, item := range items {
		start, wild := strings.CutSuffix(item.Text(), "*")
		if !wild {
			names = append(names, allDeclared([]yamldoc.Node{item}, "action", l.actions)...)
			continue
		}
		before := len(names)
		for name := range l.actions {
			if strings.HasPrefix(string(name), start) {
				names = append(names, name)
			}
		}
		if start == "" && !restricts {
			item.Errorf("only a deny or confirm rule may be about every action; name the actions, or their start as in mail.*")
		} else if len(names) == before {
			item.Errorf("no action begins with %.80q", start)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (l *loader) loadPurposePattern(n yamldoc.Node, sorted []writv1.Purpose) purposePattern {
	start, prefix := strings.CutSuffix(n.Text(), "*")
	pattern := purposePattern{writv1.Purpose(start), prefix}
	if !prefix {
		declared(n, "purpose", l.purposes)
	} else if i, _ := slices.BinarySearch(sorted, pattern.text); i == len(sorted) || !pattern.matches(sorted[i]) {
		n.Errorf("no purpose begins with %.80q", start)
	}
	return pattern
}

// checkRule finishes a rule once its expressions are compiled.
func (l *loader) checkRule(r *Rule, tools *toolSet) {
	l.checkConditions(r.when, tools, false)
	l.refuseUnfitValues(r)
	for _, c := range r.constraints {
		if c.set != nil {
			l.checkReads([]*expression{c.set}, tools, false)
		}
		for _, match := range c.rows {
			l.checkReads([]*expression{match.value}, tools, false)
		}
	}
	l.warnIfDead(r, tools)
	for _, name := range r.actions {
		if r.Effect == EffectAllow {
			l.actions[name].allows.add(r)
		} else {
			l.actions[name].restrictions.add(r)
		}
	}
}
