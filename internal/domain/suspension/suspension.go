// Package suspension finds the suspension that stops a call, in a time that does not grow with their number.
package suspension

import (
	"slices"
	"strings"

	"github.com/writ/writ/proto/writv1"
)

// Subject is who would do what. Whatever is left out matches no suspension.
type Subject struct {
	// Agents is the agent that acts, and those that derived its ticket.
	Agents []writv1.AgentName
	// Thread gives the user and the actor.
	Thread  *writv1.Thread
	Tools   []writv1.ToolName
	Actions []writv1.Action
}

// target has exactly one field set.
type target struct {
	agent  writv1.AgentName
	tool   writv1.ToolName
	action writv1.Action
	user   writv1.UserID
}

// Set is a scope's suspensions. The zero value has none.
type Set struct {
	// longest has, for each target, the suspension that ends last.
	longest map[target]*writv1.Suspension
}

// NewSet indexes some suspensions.
func NewSet(all ...*writv1.Suspension) Set {
	set := Set{longest: make(map[target]*writv1.Suspension, len(all))}
	for _, s := range all {
		of := target{s.Agent, s.Tool, s.Action, s.UserID}
		if other := set.longest[of]; other == nil || other.ExpiresAt != 0 && s.InForce(other.ExpiresAt) {
			set.longest[of] = s
		}
	}
	return set
}

// Empty reports whether Stops can be skipped.
func (s Set) Empty() bool { return len(s.longest) == 0 }

// Stops gives a suspension in force that matches the subject, or nil.
func (s Set) Stops(subject Subject, now writv1.Time) *writv1.Suspension {
	targets := append(make([]target, 0, 8), target{user: subject.Thread.GetUserID()}, target{user: subject.Thread.GetActorID()})
	for _, agent := range subject.Agents {
		targets = append(targets, target{agent: agent})
	}
	for _, tool := range subject.Tools {
		targets = append(targets, target{tool: tool})
	}
	for _, action := range subject.Actions {
		targets = append(targets, target{action: action})
	}
	for _, of := range targets {
		if found := s.longest[of]; found != nil && found.InForce(now) {
			return found
		}
	}
	return nil
}

// Derivers lists the agents that derived any ticket of a chain.
func Derivers(chain []*writv1.TicketRecord) (agents []writv1.AgentName) {
	for _, record := range chain {
		if by := record.Ticket.DerivedBy; by != "" && !slices.Contains(agents, by) {
			agents = append(agents, by)
		}
	}
	return agents
}

// Validate refuses a suspension that does not name exactly one thing. A wildcard would seem to stop much, and stop nothing.
func Validate(s *writv1.Suspension) error {
	named := slices.DeleteFunc([]string{string(s.Agent), string(s.Tool), string(s.Action), string(s.UserID)}, func(name string) bool { return name == "" })
	switch {
	case len(named) != 1:
		return writv1.InvalidRequest.Errorf("give exactly one of agent, tool, action and user_id")
	case named[0] == "*" || s.UserID == "" && strings.Contains(named[0], "*"):
		return writv1.InvalidRequest.Errorf("a suspension takes no wildcard: make one for each name")
	}
	return nil
}
