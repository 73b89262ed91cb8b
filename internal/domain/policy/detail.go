package policy

import (
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"

	"github.com/writ/writ/internal/domain/jsonvalue"
)

// Unusable is the detail of a fault that cannot be described without telling of the policy.
const Unusable = "the arguments cannot be used as they are"

const (
	maxObjections  = 5
	maxChoices     = 20
	maxDetailRunes = 1000
)

// Detail words an error of [Tool.Reach] for the model that made the call: which argument broke which requirement of
// the schema or of a resource's kind. It repeats no value.
func Detail(err error) string {
	if invalid, ok := errors.AsType[invalidArguments](err); ok {
		return fmt.Sprintf("%.*s", maxDetailRunes, invalid.detail())
	}
	if hidden, ok := errors.AsType[operatorError](err); ok {
		return hidden.detail
	}
	return fmt.Sprintf("%.*s", maxDetailRunes, err)
}

// operatorError has a text that quotes a value or the policy, and so a detail of its own. Every other error of
// [Tool.Reach] is written to be shown.
type operatorError struct {
	error
	detail string
}

func (e operatorError) Unwrap() error { return e.error }

func (e invalidArguments) detail() string {
	found := leaves(nil, e.cause)
	lines := make([]string, 0, maxObjections)
	for _, leaf := range found[:min(len(found), 20*maxObjections)] {
		lines = append(lines, objection(leaf))
	}
	slices.Sort(lines) // The library goes through an object in no fixed order.
	lines = slices.Compact(lines)
	detail := strings.Join(lines[:min(len(lines), maxObjections)], "; ")
	if hasAlternatives(e.cause) {
		return "no form that the schema allows fits: " + detail
	}
	return detail
}

func hasAlternatives(err error) bool {
	invalid, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok || len(invalid.Causes) == 0 {
		return false
	}
	switch invalid.ErrorKind.(type) {
	case *kind.AnyOf, *kind.OneOf:
		return true
	}
	return slices.ContainsFunc(invalid.Causes, func(cause *jsonschema.ValidationError) bool { return hasAlternatives(cause) })
}

// place names an argument, as in lines[2].price.
func place(steps ...string) string {
	var name strings.Builder
	for i, step := range steps {
		switch {
		case step != "" && len(step) < 8 && strings.Trim(step, "0123456789") == "" && i > 0:
			name.WriteString("[" + step + "]")
		case i > 0:
			name.WriteString("." + keyName(step))
		default:
			name.WriteString(keyName(step))
		}
	}
	if name.Len() == 0 {
		return "the arguments"
	}
	return name.String()
}

// keyName keeps a key that the caller chose short and on one line.
func keyName(key string) string {
	if len(key) <= 64 && typeName.pattern.MatchString(key) {
		return key
	}
	return fmt.Sprintf("%.64q", key)
}

func objection(leaf *jsonschema.ValidationError) string {
	each := func(names []string) string {
		places := make([]string, min(len(names), maxObjections))
		for i, name := range slices.Sorted(slices.Values(names))[:len(places)] {
			places[i] = place(append(slices.Clip(leaf.InstanceLocation), name)...)
		}
		return strings.Join(places, ", ")
	}
	switch k := leaf.ErrorKind.(type) {
	case *kind.Required:
		return each(k.Missing) + " must be given"
	case *kind.DependentRequired:
		return each(k.Missing) + " must be given with " + keyName(k.Prop)
	case *kind.Dependency:
		return each(k.Missing) + " must be given with " + keyName(k.Prop)
	case *kind.AdditionalProperties:
		return "the schema does not list " + each(k.Properties)
	}
	return place(leaf.InstanceLocation...) + " " + requirement(leaf.ErrorKind)
}

// requirement reads only what the schema wants, and never what the call has.
func requirement(broken jsonschema.ErrorKind) string {
	switch k := broken.(type) {
	case *kind.Type:
		return "must be of the type " + strings.Join(k.Want, " or ")
	case *kind.Enum:
		if len(k.Want) > maxChoices {
			return "must be one of the values in its enum"
		}
		return fmt.Sprintf("must be one of %.400s", string(jsonvalue.Encode(k.Want)))
	case *kind.Const:
		return fmt.Sprintf("must be %.200s", string(jsonvalue.Encode(k.Want)))
	case *kind.Format:
		return "must have the format " + k.Want
	case *kind.Pattern:
		return fmt.Sprintf("must match the pattern %.200s", k.Want)
	case *kind.MinLength:
		return fmt.Sprintf("must have at least %d characters (minLength)", k.Want)
	case *kind.MaxLength:
		return fmt.Sprintf("must have at most %d characters (maxLength)", k.Want)
	case *kind.MinItems:
		return fmt.Sprintf("must have at least %d items (minItems)", k.Want)
	case *kind.MaxItems:
		return fmt.Sprintf("must have at most %d items (maxItems)", k.Want)
	case *kind.MinProperties:
		return fmt.Sprintf("must have at least %d keys (minProperties)", k.Want)
	case *kind.MaxProperties:
		return fmt.Sprintf("must have at most %d keys (maxProperties)", k.Want)
	case *kind.Minimum:
		return "must be at least " + decimalText(k.Want) + " (minimum)"
	case *kind.Maximum:
		return "must be at most " + decimalText(k.Want) + " (maximum)"
	case *kind.ExclusiveMinimum:
		return "must be more than " + decimalText(k.Want) + " (exclusiveMinimum)"
	case *kind.ExclusiveMaximum:
		return "must be less than " + decimalText(k.Want) + " (exclusiveMaximum)"
	case *kind.MultipleOf:
		return "must be a multiple of " + decimalText(k.Want)
	case *kind.UniqueItems:
		return "must not repeat an item (uniqueItems)"
	case *kind.FalseSchema:
		return "must be left out"
	case *kind.OneOf:
		return "must fit only one of its forms (oneOf)"
	case *kind.Not:
		return "must not have the form that the schema rules out (not)"
	}
	return strings.TrimSpace("must meet the schema " + strings.Join(broken.KeywordPath(), " "))
}

func decimalText(number *big.Rat) string {
	digits, _ := number.FloatPrec()
	return number.FloatString(digits)
}
