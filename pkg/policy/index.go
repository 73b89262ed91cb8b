package policy

import (
	"slices"

	"github.com/writ/writ/proto/writv1"
)

// index finds one action's rules by agent and purpose, so that rules about others cost a check nothing.
type index struct {
	buckets map[bucketKey][]*Rule
	// prefixes is the lengths of the purposes' prefixes, ascending.
	prefixes []int
}

// bucketKey has zero values for a rule about every agent or every purpose.
type bucketKey struct {
	agent   writv1.AgentName
	purpose purposePattern
}

// maxPairs keeps a rule with many agents and many purposes from multiplying. It is filed by purpose alone.
const maxPairs = 256

func (x *index) add(r *Rule) {
	agents, purposes := r.agents, r.purposes
	if len(agents) == 0 || len(purposes) > 1 && len(agents)*len(purposes) > maxPairs {
		agents = []writv1.AgentName{""}
	}
	if len(purposes) == 0 {
		purposes = []purposePattern{{}}
	}
	if x.buckets == nil {
		x.buckets = map[bucketKey][]*Rule{}
	}
	for _, purpose := range purposes {
		if i, known := slices.BinarySearch(x.prefixes, len(purpose.text)); purpose.prefix && !known {
			x.prefixes = slices.Insert(x.prefixes, i, len(purpose.text))
		}
		for _, agent := range agents {
			key := bucketKey{agent, purpose}
			x.buckets[key] = append(x.buckets[key], r)
		}
	}
}

// find appends, in the bundle's order, the rules about the agent and any of the purposes.
func (x *index) find(rules []*Rule, agent writv1.AgentName, purposes []writv1.Purpose) []*Rule {
	if x.buckets == nil {
		return rules
	}
	rules = x.collect(rules, agent, purposePattern{})
	for _, purpose := range purposes {
		if purpose == "" {
			continue
		}
		rules = x.collect(rules, agent, purposePattern{text: purpose})
		for _, length := range x.prefixes {
			if length > len(purpose) {
				break
			}
			rules = x.collect(rules, agent, purposePattern{purpose[:length], true})
		}
	}
	slices.SortFunc(rules, func(a, b *Rule) int { return a.order - b.order })
	return slices.Compact(rules)
}

func (x *index) collect(rules []*Rule, agent writv1.AgentName, purpose purposePattern) []*Rule {
	for _, r := range x.buckets[bucketKey{"", purpose}] {
		if _, listed := slices.BinarySearch(r.agents, agent); listed || len(r.agents) == 0 {
			rules = append(rules, r)
		}
	}
	return append(rules, x.buckets[bucketKey{agent, purpose}]...)
}
