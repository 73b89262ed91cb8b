package learn

import (
	"regexp"
	"slices"
	"strings"

	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/internal/domain/sqlguard"
	"github.com/writ/writ/proto/writv1"
)

// supervisors takes an agent with may_delegate for a supervisor, and those who can call what it hands out for its workers.
func (d *doctor) supervisors() {
	agents := d.active.Agents()
	for _, name := range agents {
		supervisor := d.active.Agent(name)
		delegates := supervisor.Delegates()
		if len(delegates) == 0 {
			continue
		}
		d.checks[CheckSupervisor].Examined++
		workers := slices.DeleteFunc(slices.Clone(agents), func(other writv1.AgentName) bool {
			return other == name || !slices.ContainsFunc(delegates, d.active.Agent(other).MayCall)
		})
		for _, action := range supervisor.Calls() {
			if i := slices.IndexFunc(workers, func(w writv1.AgentName) bool { return d.active.Agent(w).MayCall(action) }); i >= 0 {
				found(d, CheckSupervisor, name, "%s is in its may_call, and in that of its worker %s", action, workers[i])
			}
		}
	}
}

var (
	nameWord = regexp.MustCompile(`\p{Lu}?\p{Ll}+|\p{Lu}+`)

	// destructiveVerbs mean harm wherever they stand in a name.
	destructiveVerbs = strings.Fields(`delete remove drop destroy purge wipe erase truncate terminate kill shred
		overwrite revoke deactivate uninstall shutdown rm rmdir unlink`)
	// moneyWords are also nouns, as in get_refund, so they count only in a name without a harmless verb.
	moneyWords    = strings.Fields(`pay payout refund transfer withdraw wire charge`)
	harmlessVerbs = strings.Fields(`get read list search find show view lookup query describe check status preview prepare draft count estimate quote fetch`)
)

// alarmingWord is empty for a name that looks harmless.
func alarmingWord(name string) string {
	words := nameWord.FindAllString(name, -1)
	for i := range words {
		words[i] = strings.ToLower(words[i])
	}
	harmless := slices.ContainsFunc(words, func(word string) bool { return slices.Contains(harmlessVerbs, word) })
	for _, word := range words {
		if slices.Contains(destructiveVerbs, word) || !harmless && slices.Contains(moneyWords, word) {
			return word
		}
	}
	return ""
}

// callable is the actions that some agent may call.
func (d *doctor) callable() set[writv1.Action] {
	actions := set[writv1.Action]{}
	for _, name := range d.active.Agents() {
		for _, action := range d.active.Agent(name).Calls() {
			actions[action] = true
		}
	}
	return actions
}

// unlimitedSpending looks for a budget that no limit counts for an agent that can spend it. A limit's when is not judged.
func (d *doctor) unlimitedSpending() {
	for _, action := range d.callable().sorted() {
		for _, budget := range d.active.Action(action).Spends {
			d.checks[CheckUnlimited].Examined++
			for _, agent := range d.active.Agents() {
				limits := func(l *policy.Limit) bool {
					return l.Budgets[budget] != "" && slices.Contains(l.Actions, action) && (len(l.Agents) == 0 || slices.Contains(l.Agents, agent))
				}
				if d.active.Agent(agent).MayCall(action) && !slices.ContainsFunc(d.active.Limits(), limits) {
					found(d, CheckUnlimited, action, "%s can spend %s with it, and no limit counts that", agent, budget)
				}
			}
		}
	}
}

// destructiveActions reads the names of actions and of their tools. What no agent may call can do no harm.
func (d *doctor) destructiveActions() {
	callable := d.callable()
	for _, tool := range d.active.Tools() {
		d.checks[CheckDestructive].Examined++
		// Every call of a tool is high-risk if its own action is. A SQL tool has none.
		if tool.Action != "" && d.active.Action(tool.Action).HighRisk {
			continue
		}
		for _, action := range tool.Actions {
			if !callable[action] || d.active.Action(action).HighRisk {
				continue
			}
			if word := alarmingWord(string(action)); word != "" {
				found(d, CheckDestructive, action, "its name says %q, and the tool %s takes it", word, tool.Name)
			} else if action == sqlguard.DDL {
				found(d, CheckDestructive, action, "it lets the tool %s drop tables", tool.Name)
			} else if word := alarmingWord(string(tool.Name)); word != "" && action == tool.Action {
				found(d, CheckDestructive, action, "the name of its tool %s says %q", tool.Name, word)
			}
		}
	}
}
