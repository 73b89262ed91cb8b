package policy

import (
	"errors"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"

	"github.com/writ/writ/internal/domain/resource"
)

// One file can be .env and .ENV, or have its accents composed or not, and a verifier cannot know the disk. So a rule
// that compares resources is evaluated twice: exactly, and loosely, where all spellings of a name are equal. A deny or
// confirm rule applies if it matches either way, and an allow rule only if it matches both ways.

// loosePrefix renames a replaced function, which CEL's optimiser would otherwise replace again.
const loosePrefix = "loose "

var (
	errOtherSpelling = errors.New("it does not hold where names that differ only in case or in the form of their accents are one")

	variableReference = regexp.MustCompile(`\bvariables\.\w+`)
	resourcesWord     = regexp.MustCompile(`\bresources\b`)

	textTests = map[string]func(text, part string) bool{
		overloads.StartsWith: strings.HasPrefix, overloads.EndsWith: strings.HasSuffix, overloads.Contains: strings.Contains,
	}
)

// resourceVariables names the variables whose values may come from resources.
func resourceVariables(variables map[string]*expression) map[string]bool {
	readers := map[string][]string{}
	var queue []string
	for name, e := range variables {
		if resourcesWord.MatchString(e.text) {
			queue = append(queue, name)
		}
		for _, read := range variableReference.FindAllString(e.text, -1) {
			readers[read] = append(readers[read], name)
		}
	}
	found := map[string]bool{}
	for ; len(queue) > 0; queue = queue[1:] {
		if !found[queue[0]] {
			found[queue[0]], queue = true, append(queue, readers[queue[0]]...)
		}
	}
	return found
}

// fromResources gives the ids of the parts of a checked expression whose values may come from resources.
func (c *compiler) fromResources(tree *ast.AST) map[int64]bool {
	ids, names := map[int64]bool{}, map[string]bool{"resources": true}
	var visit func(e ast.NavigableExpr)
	visit = func(e ast.NavigableExpr) {
		if name := e.AsIdent(); names[name] || c.resourceVariables[name] {
			ids[e.ID()] = true
		}
		for i, child := range e.Children() {
			visit(child)
			if !ids[child.ID()] {
				continue
			}
			ids[e.ID()] = true
			if i == 0 && e.Kind() == ast.ComprehensionKind { // The first child is what the loop ranges over.
				names[e.AsComprehension().IterVar()] = true
			}
		}
	}
	visit(ast.NavigateAST(tree))
	return ids
}

// loosen replaces the comparisons that have one of the ids.
func loosen(ids map[int64]bool) func(interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
	return func(i interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
		call, ok := i.(interpreter.InterpretableCall)
		if !ok || !ids[call.ID()] || len(call.Args()) != 2 {
			return i, nil
		}
		compare := looseComparison(call)
		if compare == nil {
			return i, nil
		}
		name := loosePrefix + call.Function()
		return interpreter.NewCall(call.ID(), name, name, call.Args(), func(args ...ref.Val) ref.Val { return compare(args[0], args[1]) }), nil
	}
}

// looseComparison is nil for a call that is not a comparison.
func looseComparison(call interpreter.InterpretableCall) func(a, b ref.Val) ref.Val {
	switch call.Function() {
	case operators.Equals:
		return func(a, b ref.Val) ref.Val { return types.Bool(looselyEqual(a, b)) }
	case operators.NotEquals:
		return func(a, b ref.Val) ref.Val { return types.Bool(!looselyEqual(a, b)) }
	case operators.In:
		return looselyIn
	case overloads.Matches:
		exact, loose := matcher(call.Args()[1], compilePattern), matcher(call.Args()[1], compileFolded)
		return func(text, expression ref.Val) ref.Val {
			if matched := exact(text, expression); matched != types.False {
				return matched
			}
			return loose(types.String(resource.Fold(string(text.(types.String)))), expression)
		}
	}
	test := textTests[call.Function()]
	if test == nil {
		return nil
	}
	return func(a, b ref.Val) ref.Val {
		text, isText := a.(types.String)
		part, isPart := b.(types.String)
		if !isText || !isPart {
			return types.NoSuchOverloadErr()
		}
		return types.Bool(test(string(text), string(part)) || test(resource.Fold(string(text)), resource.Fold(string(part))))
	}
}

func looselyEqual(a, b ref.Val) bool {
	switch a := a.(type) {
	case types.String:
		other, ok := b.(types.String)
		return ok && (a == other || resource.Fold(string(a)) == resource.Fold(string(other)))
	case traits.Lister:
		other, ok := b.(traits.Lister)
		for i := 0; ok && i < length(a) && length(a) == length(other); i++ {
			ok = looselyEqual(a.Get(types.Int(i)), other.Get(types.Int(i)))
		}
		return ok && length(a) == length(other)
	}
	return types.Equal(a, b) == types.True
}

func looselyIn(value, collection ref.Val) ref.Val {
	container, ok := collection.(traits.Container)
	if !ok {
		return types.NoSuchOverloadErr()
	}
	text, isText := value.(types.String)
	if found := container.Contains(value); found != types.False || !isText {
		return found
	}
	folded := resource.Fold(string(text))
	switch items := collection.(type) {
	case *namedList:
		return types.Bool(items.containsFolded(folded))
	case traits.Iterable:
		for each := items.Iterator(); each.HasNext() == types.True; {
			if item, ok := each.Next().(types.String); ok && resource.Fold(string(item)) == folded {
				return types.True
			}
		}
	}
	return types.False
}

// compileFolded folds the literal text of a pattern, and leaves its classes as they are.
func compileFolded(text string) (*pattern, error) {
	tree, err := syntax.Parse(text, syntax.Perl)
	if err != nil {
		return nil, err
	}
	for parts := []*syntax.Regexp{tree}; len(parts) > 0; parts = append(parts[1:], parts[0].Sub...) {
		if parts[0].Op == syntax.OpLiteral {
			parts[0].Rune = []rune(resource.Fold(string(parts[0].Rune)))
		}
	}
	return compilePattern(tree.String())
}

// hasOtherSpellings reports whether the rule compares resources, and the call has one with more than one spelling.
func (c *Call) hasOtherSpellings(r *Rule) bool {
	return slices.ContainsFunc(r.when, func(e *expression) bool { return e.loose != nil }) &&
		slices.ContainsFunc(c.Resources, c.Bundle.types.HasSpellings)
}

// matchesLoosely corrects the result of a rule's exact evaluation.
func (c *Call) matchesLoosely(r *Rule, exactly bool) (bool, error) {
	trace, variables := c.Trace, c.variables
	c.Trace, c.variables, c.loosely = nil, nil, true
	matched, err := c.allHold(r.when)
	c.Trace, c.variables, c.loosely = trace, variables, false
	if matched == exactly && err == nil {
		return matched, nil
	}
	if r.Effect == EffectAllow && err == nil {
		err = errOtherSpelling
	}
	if trace != nil {
		trace.respelt(matched, err)
	}
	return matched, err
}
