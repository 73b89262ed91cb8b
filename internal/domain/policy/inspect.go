package policy

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/domain/yamldoc"
)

// read is a place where an expression looks at a fact or a variable.
type read struct {
	root string
	path argument
	// guard is set for has(x), "k" in x and x.?k, which do not fail on what is absent.
	guard        bool
	line, column int
}

func (r read) String() string { return append(argument{r.root}, r.path...).String() }

func (r read) then(step string) *read {
	r.path = append(slices.Clip(r.path), step)
	return &r
}

// inspector finds what a parsed expression reads, and the mistakes that CEL's checker cannot see.
type inspector struct {
	*compiler
	*program
	source *ast.SourceInfo
	text   []rune
	// locals maps a loop's variable to the items that it ranges over, or to nil if they are not a read.
	locals map[string]*read
}

func (c *compiler) inspect(tree *cel.Ast, text string, p *program) {
	native := tree.NativeRep()
	in := &inspector{c, p, native.SourceInfo(), []rune(text), map[string]*read{}}
	p.whole = in.chain(native.Expr())
	in.record(p.whole, false)
	in.comparison(native.Expr().AsCall())
	p.keyTests = keyTestsOf(native, text)
}

// comparison notes an expression such as a.b == "x" or a.b in ["x", "y"], by which rules are indexed.
func (in *inspector) comparison(call ast.CallExpr) {
	var subject ast.Expr
	var literals []ast.Expr
	switch args := call.Args(); {
	case call.FunctionName() == operators.In && args[1].Kind() == ast.ListKind:
		subject, literals = args[0], args[1].AsList().Elements()
	case call.FunctionName() != operators.Equals:
		return
	case args[0].Kind() == ast.LiteralKind:
		subject, literals = args[1], args[:1]
	default:
		subject, literals = args[0], args[1:]
	}
	for _, literal := range literals {
		text, ok := literal.AsLiteral().(types.String)
		if !ok {
			return
		}
		in.texts = append(in.texts, string(text))
	}
	again := *in
	again.program = &program{}
	if r := again.chain(subject); r != nil && !r.guard && in.facts[r.root] != nil && !slices.Contains(r.path, eachItem) {
		in.compared = r
	}
}

func (in *inspector) fail(e ast.Expr, format string, args ...any) {
	at := in.source.GetStartLocation(e.ID())
	in.faults = append(in.faults, fault{max(1, at.Line()), max(0, at.Column()) + 1, fmt.Sprintf(format, args...)})
}

func (in *inspector) record(r *read, guard bool) {
	if r != nil {
		noted := *r
		noted.guard = noted.guard || guard
		in.reads = append(in.reads, noted)
	}
}

func (in *inspector) visit(all ...ast.Expr) {
	for _, e := range all {
		in.record(in.chain(e), false)
	}
}

// chain gives the read that e is, for its parent to extend, or records the reads within e and gives nil.
func (in *inspector) chain(e ast.Expr) *read {
	switch e.Kind() {
	case ast.IdentKind:
		return in.identifier(e, e.AsIdent())
	case ast.SelectKind:
		return in.selection(e)
	case ast.CallKind:
		return in.call(e)
	case ast.ComprehensionKind:
		in.loop(e.AsComprehension())
	case ast.ListKind:
		in.visit(e.AsList().Elements()...)
	case ast.MapKind:
		for _, entry := range e.AsMap().Entries() {
			in.visit(entry.AsMapEntry().Key(), entry.AsMapEntry().Value())
		}
	case ast.LiteralKind:
		if double, ok := e.AsLiteral().(types.Double); ok {
			in.decimal(e, float64(double))
		}
	}
	return nil
}

func (in *inspector) identifier(e ast.Expr, name string) *read {
	at := in.source.GetStartLocation(e.ID())
	r := read{root: name}
	if items, local := in.locals[name]; local {
		if items == nil {
			return nil
		}
		r = *items
	} else if in.facts[name] == nil && in.variables[name] == nil && in.lists[name] == nil {
		// Other unknown names may be types or namespaces, which the checker knows.
		if suggestion := yamldoc.Suggest(name, maps.Keys(in.facts)); suggestion != "" {
			in.fail(e, "unknown name %q%s", name, suggestion)
		}
		return nil
	}
	r.line, r.column = max(1, at.Line()), max(0, at.Column())+1
	return &r
}

func (in *inspector) selection(e ast.Expr) *read {
	operand, field := e.AsSelect().Operand(), e.AsSelect().FieldName()
	if _, local := in.locals["variables"]; !local && operand.AsIdent() == "variables" {
		name := variablePrefix + field
		if in.variables[name] == nil {
			in.fail(operand, "unknown variable %q%s", name, yamldoc.Suggest(name, maps.Keys(in.variables)))
			return nil
		}
		return in.identifier(operand, name)
	}
	if _, local := in.locals["lists"]; !local && operand.AsIdent() == "lists" {
		name := listPrefix + field
		if in.lists[name] == nil {
			in.fail(operand, "unknown list %q%s", name, yamldoc.Suggest(name, maps.Keys(in.lists)))
			return nil
		}
		return in.identifier(operand, name)
	}
	if function := operand.AsCall().FunctionName(); parsedFields(function) != nil && !slices.Contains(parsedFields(function), field) {
		in.fail(e, "%s() has no field %q; it has %s", function, field, strings.Join(parsedFields(function), " and "))
	}
	r := in.chain(operand)
	if r == nil {
		return nil
	}
	if e.AsSelect().IsTestOnly() {
		in.record(r.then(field), true)
		return nil
	}
	return r.then(field)
}

func (in *inspector) call(e ast.Expr) *read {
	call := e.AsCall()
	args := call.Args()
	switch function := call.FunctionName(); function {
	case operators.Index, operators.OptIndex, operators.OptSelect:
		r := in.chain(args[0])
		switch key := args[1].AsLiteral().(type) {
		case types.String:
			if r != nil {
				r = r.then(string(key))
				r.guard = r.guard || function != operators.Index
			}
			return r
		case types.Int:
			if r != nil {
				r = r.then(eachItem)
			}
			return r
		}
		in.record(r, false)
		in.visit(args[1])
		return nil
	case operators.In:
		key, isText := args[0].AsLiteral().(types.String)
		r := in.chain(args[1])
		if isText && r != nil && r.root == "params" && len(r.path) == 0 {
			in.record(r.then(string(key)), true)
			return nil
		}
		in.record(r, false)
		args = args[:1]
	default:
		if len(args) == 1 && clockReading(function) != nil {
			if name, ok := args[0].AsLiteral().(types.String); ok {
				if _, err := in.zones.find(string(name)); err != nil {
					in.fail(args[0], "%v", err)
				}
			}
		}
	}
	if call.IsMemberFunction() {
		in.visit(call.Target())
	}
	in.visit(args...)
	return nil
}

func (in *inspector) loop(c ast.ComprehensionExpr) {
	items := in.chain(c.IterRange())
	in.record(items, false)
	in.visit(c.AccuInit())
	if items != nil {
		items = items.then(eachItem)
	}
	outer := in.locals
	in.locals = maps.Clone(outer)
	in.locals[c.AccuVar()] = nil
	in.visit(c.Result())
	in.locals[c.IterVar()] = items
	in.visit(c.LoopCondition(), c.LoopStep())
	in.locals = outer
}

// decimal refuses a literal that CEL would round, or would compare with integers only roughly.
func (in *inspector) decimal(e ast.Expr, value float64) {
	span, _ := in.source.GetOffsetRange(e.ID())
	rest := strings.TrimLeft(string(in.text[min(int(span.Start), len(in.text)):min(int(span.Start)+512, len(in.text))]), "- ")
	written := decimalLiteral.FindString(rest)
	if math.Abs(value) >= exactIntegers && math.Abs(value) < 1<<63 {
		in.fail(e, "write %s as an integer, so that it compares exactly", written)
	} else if written != "" && compareNumbers(jsonvalue.Number(written), jsonvalue.Number(strconv.FormatFloat(math.Abs(value), 'g', -1, 64))) != 0 {
		in.fail(e, "%s has more digits than a condition can hold; max and min in constrain are exact", written)
	}
}
