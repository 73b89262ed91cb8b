package policy

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/domain/resource"
	"github.com/writ/writ/internal/domain/yamldoc"
	"github.com/writ/writ/proto/writv1"
)

// patternTemplate computes a ticket's patterns, as "doc:/home/{user.id}/**" does. Only its author writes wildcards.
type patternTemplate struct{ *template }

// templateFacts are what a patternTemplate may read.
var templateFacts = []string{"params", "user", "context"}

// maxTemplateValues bounds the list that fills a template. No ticket holds more patterns.
const maxTemplateValues = 1024

func (l *loader) loadPatternTemplates(t *Task, n yamldoc.Node) (all []*patternTemplate) {
	for _, item := range n.SomeItems() {
		parsed, err := parseTemplate(item.Text())
		if err != nil {
			item.Errorf("%v", err)
			continue
		}
		p := &patternTemplate{parsed}
		l.checkPatternTemplate(t, p, item)
		all = append(all, p)
	}
	return all
}

func (l *loader) checkPatternTemplate(t *Task, p *patternTemplate, at yamldoc.Node) {
	for _, slot := range p.slots {
		if !slices.Contains(templateFacts, slot.path[0]) || len(slot.path) == 1 {
			at.Errorf("a task's template reads params, user or context, as {params.order_id} does, and not {%s}", slot.path)
		} else if slot.path[0] == "params" {
			l.checkTaskParam(t, at.Position(), slot.path[1:])
		}
	}
	declaredType, known := l.types[p.typeName]
	if !known {
		at.Errorf("the resource type %.80q is not declared", p.typeName)
		return
	}
	if err := resource.CheckWritten(strings.Join(p.literals, "x")); err != nil && declaredType.Kind == resource.Path {
		at.Errorf("%v", err)
	}
	// What a mail address or a host needs around a value depends on the value.
	if len(p.slots) > 0 && (declaredType.Kind == resource.Email || declaredType.Kind == resource.Host) {
		return
	}
	if _, err := l.types.Pattern(writv1.Pattern(p.typeName + ":" + strings.Join(p.literals, "x"))); err != nil {
		remedy := ""
		if len(p.slots) > 0 {
			remedy = " (x stands for a value, which fills exactly one segment of a path)"
		}
		at.Errorf("%s%s", writv1.AsFailure(err).Message, remedy)
	}
}

// patterns gives one normalised pattern, or one for each item of a list, or none for an optional value that is absent.
func (p *patternTemplate) patterns(types resource.Types, facts jsonvalue.Object) ([]writv1.Pattern, error) {
	texts := []string{p.typeName + ":" + p.literals[0]}
	for i, slot := range p.slots {
		values, err := slot.from(nil, facts)
		switch {
		case err != nil:
			return nil, err
		case len(values) > maxTemplateValues:
			return nil, writv1.TooLarge.Errorf("%s has %d items and the limit is %d", slot.path, len(values), maxTemplateValues)
		case len(values) > 1 && len(texts) > 1:
			return nil, fmt.Errorf("%s is a second list in one template", slot.path)
		}
		var longer []string
		for _, v := range values {
			value, err := p.value(i, types[p.typeName], v)
			if err != nil {
				return nil, fmt.Errorf("%s %w", slot.path, err)
			}
			for _, start := range texts {
				longer = append(longer, start+value+p.literals[i+1])
			}
		}
		texts = longer
	}
	patterns := make([]writv1.Pattern, len(texts))
	for i, text := range texts {
		var err error
		if patterns[i], err = types.Pattern(writv1.Pattern(text)); err != nil {
			return nil, err
		}
	}
	return patterns, nil
}

// maxValueBytes bounds one value, as a request's patterns are bounded.
const maxValueBytes = 4096

// value spells what fills slot i, so that it stands for itself in a pattern.
func (p *patternTemplate) value(i int, t resource.Type, v any) (string, error) {
	text, isText := v.(string)
	if number, isNumber := v.(jsonvalue.Number); isNumber && !strings.ContainsAny(string(number), ".eE") {
		text, isText = string(number), true
	}
	after := p.literals[i+1]
	switch {
	case !isText:
		return "", errors.New("must be text or an integer")
	case text == "" || strings.Trim(text, "*") == "" || strings.ContainsRune(text, 0) || len(text) > maxValueBytes:
		return "", fmt.Errorf("may not be empty or *, hold a NUL character or be longer than %d bytes", maxValueBytes)
	case i+1 < len(p.slots) && strings.Index(text+after, after) < len(text):
		// Otherwise a/b with c, and a with b/c, would be one resource.
		return "", fmt.Errorf("may not hold the separator %q", after)
	}
	switch t.Kind {
	case resource.Path:
		drive := resource.IsWindowsPath(p.literals[0], t.Base) && strings.Contains(text, ":")
		if text == "." || text == ".." || strings.ContainsAny(text, `/\*`) || drive {
			return "", errors.New(`fills one segment of a path, so it may not be . or .., name a drive, or hold *, / or \`)
		}
	case resource.Host, resource.Email:
		if t.Kind == resource.Host && p.literals[i]+after == "" && strings.Contains(text, "://") {
			host, err := resource.ParseHost(text, "")
			if err != nil {
				return "", fmt.Errorf("is not a URL that a ticket can name: %w", err)
			}
			return host, nil
		}
		if strings.Contains(text, "*") {
			return "", errors.New("may not hold *")
		}
	case resource.ID, resource.Text:
	}
	return text, nil
}
