package policy

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/domain/resource"
	"github.com/writ/writ/proto/writv1"
)

// template computes resources from arguments, as "repo:{owner}/{name}" does.
type template struct {
	// other holds the action that the resources need in place of the call's own, if there is one.
	other    []writv1.Action
	typeName string
	// literals surround the slots, so there is one more of them.
	literals []string
	slots    []collection
	// mustFit is set if a value may not fall back on its type's "otherwise".
	mustFit bool
}

func parseTemplate(text string) (*template, error) {
	typeName, rest, ok := strings.Cut(text, ":")
	if !ok || rest == "" {
		return nil, fmt.Errorf("%.80q is not a template such as order:{order_id}", text)
	}
	t := &template{typeName: typeName}
	for {
		literal, after, opened := strings.Cut(rest, "{")
		name, after, closed := strings.Cut(after, "}")
		if strings.Contains(literal, "}") || opened && !closed {
			return nil, fmt.Errorf("the braces of %.80q do not match", text)
		}
		t.literals = append(t.literals, literal)
		if !opened {
			break
		}
		if literal == "" && len(t.slots) > 0 {
			return nil, errors.New("two arguments in a template need a separator, such as /")
		}
		name, optional := strings.CutSuffix(name, "?")
		path, err := parseArgument(name)
		if err != nil {
			return nil, err
		}
		t.slots, rest = append(t.slots, collection{path: path, optional: optional}), after
	}
	for i := range t.slots {
		if slot := &t.slots[i]; len(t.slots) > 1 {
			if slot.optional {
				return nil, errors.New("an optional argument must be the only one in its template")
			}
			// Arguments of one list pair up item by item, so each item must give exactly one value.
			slot.whole = len(slot.path.list()) > 0
		}
	}
	return t, nil
}

func (t *template) actions(own []writv1.Action) []writv1.Action {
	if t.other != nil {
		return t.other
	}
	return own
}

// expand appends what a call with these actions and arguments needs.
func (t *template) expand(needs []Need, own []writv1.Action, types resource.Types, params jsonvalue.Object) ([]Need, error) {
	var buffer [4]string
	texts, err := t.fill(buffer[:0], types[t.typeName].Kind, params)
	if err != nil {
		return nil, err
	}
	for _, text := range texts {
		res, err := t.resource(types, text)
		if err != nil {
			return nil, fmt.Errorf("%s: %s", t.arguments(), writv1.AsFailure(err).Message)
		}
		for _, action := range t.actions(own) {
			needs = append(needs, Need{action, res})
		}
	}
	return needs, nil
}

// arguments names what fills the template.
func (t *template) arguments() string {
	names := make([]string, len(t.slots))
	for i, slot := range t.slots {
		names[i] = slot.path.String()
	}
	return cmp.Or(strings.Join(names, " with "), t.literals[0])
}

// maxRepeated bounds how much text a template may repeat for the items of a list.
const maxRepeated = 16 << 20

func (t *template) fill(texts []string, kind resource.Kind, params jsonvalue.Object) ([]string, error) {
	texts = append(texts, t.literals[0])
	var listed argument
	for i := range t.slots {
		var buffer [4]any
		slot := &t.slots[i]
		values, err := slot.from(buffer[:0], params)
		if err != nil || len(values) == 0 {
			return nil, err
		}
		switch {
		case len(values) == 1:
		case len(texts) == 1:
			for listed = slot.path.list(); len(texts) < len(values); {
				texts = append(texts, texts[0])
			}
		case len(listed) == 0 || !slices.Equal(listed, slot.path.list()):
			return nil, fmt.Errorf("%s is a second list in one template", slot.path)
		}
		size := 0
		for j := range texts {
			value, err := t.text(i, kind, values[min(j, len(values)-1)])
			if err != nil {
				return nil, err
			}
			texts[j] += value + t.literals[i+1]
			size += len(texts[j])
			if size > maxRepeated {
				return nil, fmt.Errorf("the call's resources come to more than %d MiB", maxRepeated>>20)
			}
		}
	}
	return texts, nil
}

// text is one value of slot i.
func (t *template) text(i int, kind resource.Kind, v any) (string, error) {
	path, after := t.slots[i].path, t.literals[i+1]
	alone := len(t.slots) == 1 && t.literals[0] == "" && after == ""
	text, ok := v.(string)
	if number, isNumber := v.(jsonvalue.Number); isNumber {
		text = t.slots[i].integerText(number)
		ok = !strings.ContainsAny(text, ".eE") && (!alone || kind == resource.ID || kind == resource.Text)
	}
	switch {
	case !ok:
		return "", fmt.Errorf("%s must be text, or an integer for an id", path)
	case !alone && (text == "" || text == "*"):
		return "", fmt.Errorf("%s may not be empty or *", path)
	case kind == resource.Path && t.followsFolder(i) && strings.ContainsAny(text[:1], `/\~`):
		// Python and Node, asked to resolve an absolute path in a folder, leave the folder out.
		return "", fmt.Errorf("%s follows a folder, so it may not start with a separator or ~", path)
	case kind == resource.Path && (after == "/" || after == `\`):
		// However a path is divided, it names the same file.
	case i+1 < len(t.slots) && strings.Index(text+after, after) < len(text):
		// Otherwise a/b with c, and a with b/c, would be one resource.
		return "", fmt.Errorf("%s may not hold the separator %q", path, after)
	}
	return text, nil
}

func (t *template) followsFolder(slot int) bool {
	before := t.literals[slot]
	return (strings.HasSuffix(before, "/") || strings.HasSuffix(before, `\`)) && (slot > 0 || before != "/")
}

// integerText spells a number as the id that a tool reads in it. A double holds 7.0 exactly, but not every large number.
func (c *collection) integerText(number jsonvalue.Number) string {
	if number == "-0" || c.integer && strings.ContainsAny(string(number), ".eE") {
		if whole, err := decimal(number).Int64(); err == nil && -exactIntegers < whole && whole < exactIntegers {
			return strconv.FormatInt(whole, 10)
		}
	}
	return string(number)
}
