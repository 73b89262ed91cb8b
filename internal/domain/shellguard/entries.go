package shellguard

import (
	"maps"
	"slices"
	"strings"

	"github.com/writ/writ/internal/domain/yamldoc"
	"github.com/writ/writ/proto/writv1"
)

// loadProgram reads an entry of the catalog. Its options and commands are added to those of base, and its other keys replace base's.
func loadProgram(n yamldoc.Node, base *program) *program {
	p := &program{options: map[string]*option{}, commands: map[string]*program{}}
	if base != nil {
		*p = *base
		p.options, p.commands = maps.Clone(base.options), maps.Clone(base.commands)
	}
	fields := n.Fields("does", "operands", "default", "flags", "options", "other_options", "ignores_environment", "uses_directory", "commands")
	if does := fields.Get("does"); does.Present() {
		p.does = yamldoc.Texts[writv1.Action](does.Items())
	}
	if operands := fields.Get("operands"); operands.Present() {
		p.operands = loadOperands(operands)
	}
	if fallback := fields.Get("default"); fallback.Present() {
		p.fallback = fallback.Text()
	}
	if other := fields.Get("other_options"); other.Present() {
		choice := other.Choice("treatment of other options", "unknown", "argument", "operand")
		p.otherOptions, p.noOptions = choice == "argument", choice == "operand"
	}
	if inert := fields.Get("ignores_environment"); inert.Present() {
		p.inert = inert.Bool()
	}
	if uses := fields.Get("uses_directory"); uses.Present() {
		p.usesDirectory = uses.Bool()
	}
	p.addOptions(fields.Get("flags"), fields.Get("flags").Text(), option{})
	for _, entry := range fields.Get("options").Entries() {
		p.addOptions(entry.Key, entry.Name, loadOption(entry.Value))
	}
	for _, entry := range fields.Get("commands").Entries() {
		for name := range strings.FieldsSeq(entry.Name) {
			p.commands[name] = loadProgram(entry.Value, p.commands[name])
		}
	}
	return p
}

func (p *program) addOptions(at yamldoc.Node, names string, o option) {
	for name := range strings.FieldsSeq(names) {
		each := o
		name, optional := strings.CutSuffix(name, "=")
		each.attachedOnly = each.attachedOnly || optional
		if each.attachedOnly && each.value == "" {
			each.value = roleText
		}
		if len(name) < 2 || name[0] != '-' {
			at.Errorf("%.40q is not an option: it must begin with a dash", name)
		}
		p.options[name] = &each
	}
}

func loadOption(n yamldoc.Node) (o option) {
	if !n.IsMapping() {
		o.value = loadRole(n, n.Text())
		if o.value == roleUnknown {
			return option{unknown: true, value: roleArgument, attachedOnly: true}
		}
		return o
	}
	fields := n.Fields("value", "does", "operands", "changes")
	if value := fields.Get("value"); value.Present() {
		o.value = loadRole(value, value.Text())
	}
	o.does = yamldoc.Texts[writv1.Action](fields.Get("does").Items())
	if operands := fields.Get("operands"); operands.Present() {
		o.operands = loadOperands(operands)
	}
	for _, entry := range fields.Get("changes").Entries() {
		if o.changes == nil {
			o.changes = map[role]role{}
		}
		o.changes[loadRole(entry.Key, entry.Name)] = loadRole(entry.Value, entry.Value.Text())
	}
	return o
}

func loadOperands(n yamldoc.Node) []operand {
	operands := []operand{}
	for _, item := range n.Items() {
		name, repeats := strings.CutSuffix(item.Text(), "...")
		if repeats && slices.ContainsFunc(operands, func(o operand) bool { return o.repeats }) {
			item.Errorf("only one operand may repeat")
		}
		operands = append(operands, operand{loadRole(item, name), repeats})
	}
	return operands
}

func loadRole(at yamldoc.Node, name string) role {
	if !slices.Contains(roles, role(name)) {
		yamldoc.Unknown(at, "role", role(name), slices.Values(roles))
	}
	return role(name)
}
