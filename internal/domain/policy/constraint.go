package policy

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/domain/yamldoc"
)

// constraint is what one allow rule asks of one argument.
type constraint struct {
	rule     *Rule
	path     argument
	set      *expression
	prefix   string
	min, max jsonvalue.Number
	// maxLength is negative if there is no such limit.
	maxLength int
	clamp     bool
	rows      []rowMatch
}

func (l *loader) loadConstraint(r *Rule, entry yamldoc.Entry, tools *toolSet) *constraint {
	fields := entry.Value.Fields("set", "prefix", "max", "min", "max_length", "over", "rows")
	c := &constraint{
		rule: r, prefix: fields.Get("prefix").Text(), min: fields.Get("min").Number(), max: fields.Get("max").Number(),
		maxLength: -1, clamp: fields.Get("over").Choice("choice", "clamp", "deny") == "clamp",
	}
	if set := fields.Get("set"); set.Present() {
		c.set = l.expression(set)
	}
	if rows := fields.Get("rows"); rows.Present() {
		c.rows = l.loadRows(rows)
	}
	if length := fields.Get("max_length").Number(); length != "" {
		n, ok := smallInteger(length)
		c.maxLength = int(min(n, jsonvalue.MaxBytes))
		if !ok || n < 0 {
			fields.Get("max_length").Errorf("max_length must be a whole number that is not negative")
		}
	}
	limited := fields.Get("min").Present() || fields.Get("max").Present() || fields.Get("max_length").Present()
	switch {
	case entry.Value.IsMapping() && len(entry.Value.Entries()) == 0:
		entry.Value.Errorf("a constraint needs one of set, prefix, max, min, max_length and rows")
	case fields.Get("over").Present() && !limited:
		fields.Get("over").Errorf("over needs a max, a min or a max_length")
	case c.min != "" && c.max != "" && compareNumbers(c.min, c.max) > 0:
		fields.Get("min").Errorf("min is above max")
	case c.maxLength >= 0 && utf8.RuneCountInString(c.prefix) > c.maxLength:
		fields.Get("prefix").Errorf("the prefix is longer than max_length")
	}
	var err error
	if c.path, err = parseArgument(entry.Name); err != nil {
		entry.Key.Errorf("%v", err)
	} else if len(r.actions) > 0 {
		c.checkStatements(entry.Key, tools.tools)
		if c.maxLength >= 0 || len(c.path.list()) > 0 { // The others refuse or supply an absent argument themselves.
			tools.noteRead(c.path)
		}
		for _, found := range c.checkAgainst(tools) {
			if found.warning {
				entry.Key.Warnf("%s", found.text)
			} else {
				entry.Key.Errorf("%s", found.text)
			}
		}
	}
	return c
}

// checkAgainst gives the first error, or else the first warning, that the tools' schemas show.
func (c *constraint) checkAgainst(tools *toolSet) []remark {
	if problem := tools.argument(c.path).problem; problem != "" {
		return []remark{{text: problem}}
	}
	key := fmt.Sprint(c.path, c.min != "" || c.max != "", c.prefix != "", c.maxLength >= 0, c.set != nil, c.rows != nil)
	found, known := tools.verdicts[key]
	if !known {
		for _, tool := range tools.tools {
			if r := c.misfit(tool); r.text != "" && (found == nil || found[0].warning && !r.warning) {
				found = []remark{r}
			}
		}
		tools.verdicts[key] = found
	}
	return found
}

func (c *constraint) misfit(tool *Tool) remark {
	numeric, textual := c.min != "" || c.max != "", c.prefix != "" || c.maxLength >= 0
	found := tool.schema.find(c.path)
	if !found.exists {
		if numeric || c.set != nil || c.prefix != "" || c.rows != nil {
			return remark{true, fmt.Sprintf("%s has no argument %s, so this refuses every call to it", tool.Name, c.path)}
		}
		return remark{}
	}
	list := !found.mayBe("string", "integer", "number")
	if list {
		found = tool.schema.find(append(slices.Clip(c.path), eachItem))
	}
	switch {
	case numeric && (!found.exists || !found.mayBe("integer", "number")):
		return remark{text: fmt.Sprintf("max and min need a number, which %s is not for %s", c.path, tool.Name)}
	case textual && (!found.exists || !found.mayBe("string")):
		return remark{text: fmt.Sprintf("prefix and max_length need text, which %s is not for %s", c.path, tool.Name)}
	case list && c.maxLength >= 0:
		return remark{true, fmt.Sprintf("max_length counts the characters of each item of %s; maxItems in the schema limits their number", c.path)}
	}
	return remark{}
}

// eachValue applies an edit to a value, or to each item of a list, as a template reads one.
func eachValue(change edit) edit {
	return func(v any) (any, bool, error) {
		if _, isList := v.([]any); isList {
			return argument{eachItem}.rewrite(v, change)
		}
		return change(v)
	}
}

// addPrefix gives an absent argument the prefix too, so that leaving it out is no way round.
func (c *constraint) addPrefix(v any) (any, bool, error) {
	text, ok := v.(string)
	switch {
	case c.prefix == "" || strings.HasPrefix(text, c.prefix):
		return v, false, nil
	case !ok && v != nil:
		return nil, false, errors.New("it is not text")
	}
	return c.prefix + text, true, nil
}

// limit brings a value within the limits. If that changes it, the value was past them.
func (c *constraint) limit(v any) (any, bool, error) {
	if c.min != "" || c.max != "" {
		number, ok := v.(jsonvalue.Number)
		switch {
		case !ok && v != nil:
			return nil, false, errors.New("it is not a number")
		case c.max != "" && (v == nil || compareNumbers(number, c.max) > 0):
			return c.max, true, nil
		case c.min != "" && (v == nil || compareNumbers(number, c.min) < 0):
			return c.min, true, nil
		}
	}
	if c.maxLength < 0 || v == nil {
		return v, false, nil
	}
	text, ok := v.(string)
	if !ok {
		return nil, false, errors.New("it is not text")
	}
	if len(text) > c.maxLength {
		characters := 0
		for offset := range text {
			characters++
			if characters > c.maxLength {
				return text[:offset], true, nil
			}
		}
	}
	return v, false, nil
}

func (c *constraint) limits() string {
	var parts []string
	if c.min != "" {
		parts = append(parts, "min "+string(c.min))
	}
	if c.max != "" {
		parts = append(parts, "max "+string(c.max))
	}
	if c.maxLength >= 0 {
		parts = append(parts, fmt.Sprint("max_length ", c.maxLength))
	}
	return strings.Join(parts, ", ")
}

// value evaluates set, and holds the result to the rest of the same constraint.
func (c *constraint) value(call *Call) (any, error) {
	result, err := call.evaluate(c.set)
	if err != nil {
		return nil, fmt.Errorf("set fails to evaluate: %w", err)
	}
	v, err := jsonOf(result)
	if err == nil {
		v, _, err = eachValue(c.addPrefix)(v)
	}
	if err == nil && c.clamp {
		v, _, err = eachValue(c.limit)(v)
	}
	return v, err
}

func setTo(value any) edit {
	return func(v any) (any, bool, error) { return value, !sameJSON(v, value), nil }
}

func sameJSON(a, b any) bool {
	switch a := a.(type) {
	case jsonvalue.Number:
		b, ok := b.(jsonvalue.Number)
		return ok && compareNumbers(a, b) == 0
	case []any, jsonvalue.Object:
		return string(jsonvalue.Encode(a)) == string(jsonvalue.Encode(b))
	}
	return !isContainer(b) && a == b
}
