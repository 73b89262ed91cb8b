package policy

import (
	"github.com/writ/writ/internal/domain/resource"
	"github.com/writ/writ/internal/domain/yamldoc"
	"github.com/writ/writ/proto/writv1"
)

// How long a person has to answer, and how long their approval lasts, unless the action says otherwise.
const (
	DefaultWait      = 15 * writv1.Minute
	DefaultUseWithin = 2 * writv1.Minute
)

func (l *loader) loadPurposes(entries []yamldoc.Entry) {
	for _, entry := range entries {
		fields := orAbsent(entry.Value).Fields("description", "legal_basis")
		l.declared = append(l.declared, &writv1.DeclaredPurpose{
			Purpose: writv1.Purpose(entry.Name), Description: fields.Get("description").Text(), LegalBasis: fields.Get("legal_basis").Text(),
		})
		l.purposes[writv1.Purpose(entry.Name)] = true
	}
}

func (l *loader) loadTypes(entries []yamldoc.Entry) {
	for _, entry := range entries {
		var t resource.Type
		kind := entry.Value
		if entry.Value.IsMapping() {
			fields := entry.Value.Fields("kind", "base", "default_scheme", "local", "otherwise", "description")
			fields.Get("description").Text()
			kind, t.Base, t.DefaultScheme = fields.Need("kind"), fields.Get("base").Text(), fields.Get("default_scheme").Text()
			t.Remote = fields.Get("local").Present() && !fields.Get("local").Bool()
			if otherwise := fields.Get("otherwise"); otherwise.Present() {
				t.Otherwise = otherwise.Text()
				l.afterCompile = append(l.afterCompile, func() { l.checkOtherwise(otherwise) })
			}
		}
		t.Kind = resource.Kind(kind.Choice("kind", t.Kind.Values()...))
		if err := t.Validate(); err != nil && t.Kind != "" {
			entry.Value.Errorf("%s", writv1.AsFailure(err).Message)
		}
		l.types[entry.Name] = t
	}
}

func (l *loader) loadActions(entries []yamldoc.Entry) {
	for _, entry := range entries {
		name := writv1.Action(entry.Name)
		l.actions[name] = &Action{Name: name, Wait: DefaultWait, UseWithin: DefaultUseWithin}
	}
	for _, entry := range entries {
		l.loadAction(l.actions[writv1.Action(entry.Name)], orAbsent(entry.Value))
	}
}

func (l *loader) loadAction(a *Action, n yamldoc.Node) {
	fields := n.Fields("description", "risk", "warning", "requires", "approvers", "approval", "otherwise", "related", "offline")
	fields.Get("description").Text()
	a.HighRisk = fields.Get("risk").Choice("risk", writv1.Risk("").Values()...) == string(writv1.RiskHigh)
	a.Warning = fields.Get("warning").Text()
	a.OtherwiseConfirm = fields.Get("otherwise").Choice("choice", "confirm", "deny") == "confirm"

	a.Requires, _ = declared(fields.Get("requires"), "action", l.actions)
	if a.Requires == a.Name {
		fields.Get("requires").Errorf("an action cannot require itself")
	} else if !fields.Get("risk").Present() || fields.Get("risk").Text() == string(writv1.RiskNormal) {
		fields.Get("requires").Errorf("requires has a meaning only with risk: high")
	}
	a.Offline = fields.Get("offline").Bool()
	if a.Offline && a.HighRisk {
		fields.Get("offline").Errorf("a high-risk action needs a person every time, so it cannot be offline")
	}

	approval := fields.Get("approval").Fields("wait", "use_within", "people")
	approval.Get("wait").Into(&a.Wait)
	approval.Get("use_within").Into(&a.UseWithin)

	a.Related = allDeclared(fields.Get("related").Items(), "action", l.actions)
	for _, related := range a.Related {
		l.actions[related].watchable = true
	}
	a.approvers = l.conditions(fields.Get("approvers"))
	a.people = loadPeople(approval.Get("people"), a.approvers)
	l.afterCompile = append(l.afterCompile, func() { l.checkConditions(a.approvers, l.toolsOf([]writv1.Action{a.Name}, true), true) })
}

func (l *loader) loadAgents(entries []yamldoc.Entry) {
	for _, entry := range entries {
		fields := orAbsent(entry.Value).Fields("description", "may_call", "may_delegate", "mcp")
		fields.Get("description").Text()
		agent := &Agent{call: l.actionSet(fields.Get("may_call")), delegate: l.actionSet(fields.Get("may_delegate"))}
		agent.mcp = loadFeatures(fields.Get("mcp"))
		for action := range agent.call {
			l.actions[action].callable = true
		}
		l.agents[writv1.AgentName(entry.Name)] = agent
	}
}

func (l *loader) actionSet(n yamldoc.Node) map[writv1.Action]bool {
	set := map[writv1.Action]bool{}
	for _, action := range allDeclared(orAbsent(n).Items(), "action", l.actions) {
		set[action] = true
	}
	return set
}
