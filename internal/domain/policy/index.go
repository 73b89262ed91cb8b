package policy

import (
	"slices"

	"github.com/writ/writ/proto/writv1"
)

// index finds one action's rules by agent, by purpose, and by the text that their first condition compares with,
// so that rules about others cost a check nothing.
type index struct {
	buckets map[bucketKey]*bucket
	// prefixes is the lengths of the purposes' prefixes, ascending.
	prefixes []int
}

// bucketKey has zero values for a rule about every agent or every purpose.
type bucketKey struct {
	agent   writv1.AgentName
	purpose purposePattern
}

type bucket struct {
	rules     []*Rule
	selectors []*selector
}

// selector holds the rules whose first condition compares one value with texts, as user.team == "blue" does.
type selector struct {
	of     *read
	byText map[string][]*Rule
	all    []*Rule
	// hinted is the first that has a hint, which a denial carries even if its text is another.
	hinted []*Rule
}

// maxSelectors bounds the search for a rule's selector. Rules past it are simply evaluated.
const maxSelectors = 64

// add files a rule, which goes in that many buckets.
func (b *bucket) add(r *Rule, copies int) {
	if len(r.when) == 0 || r.when[0].compared == nil || copies > 1 && copies*len(r.when[0].texts) > maxPairs {
		b.rules = append(b.rules, r)
		return
	}
	first := r.when[0]
	i := slices.IndexFunc(b.selectors, func(s *selector) bool {
		return s.of.root == first.compared.root && slices.Equal(s.of.path, first.compared.path)
	})
	if i < 0 {
		i = len(b.selectors)
		if i == maxSelectors {
			b.rules = append(b.rules, r)
			return
		}
		b.selectors = append(b.selectors, &selector{of: first.compared, byText: map[string][]*Rule{}})
	}
	s := b.selectors[i]
	s.all = append(s.all, r)
	for _, text := range first.texts {
		s.byText[text] = append(s.byText[text], r)
	}
	if r.Effect == EffectAllow && r.Hint != "" && s.hinted == nil {
		s.hinted = []*Rule{r}
	}
}

// candidates appends the rules whose first condition is not known to be false. A trace shows them all.
func (b *bucket) candidates(rules []*Rule, call *Call) []*Rule {
	if b == nil {
		return rules
	}
	rules = append(rules, b.rules...)
	for _, s := range b.selectors {
		if call != nil && call.Trace == nil {
			v, _ := call.lookUp(s.of)
			if text, ok := v.(string); ok {
				rules = append(append(rules, s.byText[text]...), s.hinted...)
				continue
			}
		}
		rules = append(rules, s.all...)
	}
	return rules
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
		x.buckets = map[bucketKey]*bucket{}
	}
	for _, purpose := range purposes {
		if i, known := slices.BinarySearch(x.prefixes, len(purpose.text)); purpose.prefix && !known {
			x.prefixes = slices.Insert(x.prefixes, i, len(purpose.text))
		}
		for _, agent := range agents {
			key := bucketKey{agent, purpose}
			if x.buckets[key] == nil {
				x.buckets[key] = &bucket{}
			}
			x.buckets[key].add(r, len(agents)*len(purposes))
		}
	}
}

// find appends, in the bundle's order, the rules about the agent and any of the purposes. Given a call, it
// may leave out those that cannot match it.
func (x *index) find(rules []*Rule, call *Call, agent writv1.AgentName, purposes []writv1.Purpose) []*Rule {
	if x.buckets == nil {
		return rules
	}
	rules = x.collect(rules, call, agent, purposePattern{})
	for _, purpose := range purposes {
		if purpose == "" {
			continue
		}
		rules = x.collect(rules, call, agent, purposePattern{text: purpose})
		for _, length := range x.prefixes {
			if length > len(purpose) {
				break
			}
			rules = x.collect(rules, call, agent, purposePattern{purpose[:length], true})
		}
	}
	rules = slices.DeleteFunc(rules, func(r *Rule) bool {
		_, listed := slices.BinarySearch(r.agents, agent)
		return !listed && len(r.agents) > 0
	})
	slices.SortFunc(rules, func(a, b *Rule) int { return a.order - b.order })
	return slices.Compact(rules)
}

func (x *index) collect(rules []*Rule, call *Call, agent writv1.AgentName, purpose purposePattern) []*Rule {
	rules = x.buckets[bucketKey{"", purpose}].candidates(rules, call)
	return x.buckets[bucketKey{agent, purpose}].candidates(rules, call)
}
