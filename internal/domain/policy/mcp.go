package policy

import (
	"regexp"
	"slices"
	"strings"

	"github.com/writ/writ/internal/domain/yamldoc"
	"github.com/writ/writ/proto/writv1"
)

// Feature is a part of the Model Context Protocol other than tools. Each is closed unless an agent lists it.
type Feature string

// The features.
const (
	FeatureResources    Feature = "resources"
	FeaturePrompts      Feature = "prompts"
	FeatureCompletions  Feature = "completions"
	FeatureLogging      Feature = "logging"
	FeatureInstructions Feature = "instructions"
	FeatureElicitation  Feature = "elicitation"
	FeatureSampling     Feature = "sampling"
	FeatureRoots        Feature = "roots"
)

var features = []Feature{
	FeatureResources, FeaturePrompts, FeatureCompletions, FeatureLogging,
	FeatureInstructions, FeatureElicitation, FeatureSampling, FeatureRoots,
}

// Opens reports whether the agent may use a feature of the MCP server whose tools have the prefix.
func (a *Agent) Opens(prefix string, feature Feature) bool {
	return a != nil && slices.Contains(a.mcp, prefix+string(feature))
}

func loadFeatures(n yamldoc.Node) (opened []string) {
	for _, item := range orAbsent(n).Items() {
		text := item.Text()
		if feature := Feature(text[strings.LastIndexByte(text, '.')+1:]); !slices.Contains(features, feature) {
			yamldoc.Unknown(item, "MCP feature", feature, slices.Values(features))
		}
		opened = append(opened, text)
	}
	return opened
}

// Pin is the digest of how an MCP server described a tool when the policy was written.
type Pin string

var pinForm = regexp.MustCompile(`^v1:[0-9a-f]{64}$`)

func loadPin(n yamldoc.Node) Pin {
	text := n.Text()
	if !pinForm.MatchString(text) {
		n.Errorf("a pin is v1: and 64 hex digits, as writ mcp init writes it")
	}
	return Pin(text)
}

// Callable reports whether some call of the tool could be allowed, or put to a person, for the agent with these
// grants and this purpose. It is for listing tools, and errs towards yes: only a decision allows.
func (b *Bundle) Callable(t *Tool, agent writv1.AgentName, grants []*writv1.Grant, purpose writv1.Purpose) bool {
	// holds looks for a grant of the action with a pattern that begins with start, or for any if that is empty.
	holds := func(name writv1.Action, start string) bool {
		begins := func(p writv1.Pattern) bool { return strings.HasPrefix(string(p), start) }
		return b.agents[agent].MayCall(name) && b.actions[name].deniedBy == nil && slices.ContainsFunc(grants, func(g *writv1.Grant) bool {
			return (slices.Contains(g.Actions, name) || slices.Contains(g.Actions, b.actions[name].Requires)) &&
				(start == "" || slices.ContainsFunc(g.Resources, begins) || slices.ContainsFunc(g.Ask, begins))
		})
	}
	// A SQL tool has several actions of its own, and one is enough.
	return slices.ContainsFunc(t.own, func(own writv1.Action) bool {
		for _, template := range t.templates {
			optional := len(template.slots) == 1 && template.slots[0].optional
			if !optional && !holds(template.actions([]writv1.Action{own})[0], template.typeName+":") {
				return false
			}
		}
		return holds(own, "") && (b.actions[own].OtherwiseConfirm || b.hasAllowRule(own, agent, purpose))
	})
}

func (b *Bundle) hasAllowRule(action writv1.Action, agent writv1.AgentName, purpose writv1.Purpose) bool {
	return len(b.actions[action].allows.find(nil, nil, agent, []writv1.Purpose{purpose})) > 0
}

// HasAllowRule reports whether some allow rule is about the tool, the agent and the purpose.
func (b *Bundle) HasAllowRule(t *Tool, agent writv1.AgentName, purpose writv1.Purpose) bool {
	return slices.ContainsFunc(t.own, func(own writv1.Action) bool { return b.hasAllowRule(own, agent, purpose) })
}

// HasApprovers reports whether someone other than the thread's user may have to approve a call of the tool.
func (b *Bundle) HasApprovers(t *Tool) bool {
	return slices.ContainsFunc(t.Actions, func(name writv1.Action) bool { return len(b.actions[name].approvers) > 0 })
}
