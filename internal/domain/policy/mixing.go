package policy

import (
	"regexp"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
)

// Conditions mix integers and decimals when they run, which CEL's checker does not know. Where it would object, or
// would choose a conversion for the wrong type, the value is put in dyn().

var mixedNumbers = regexp.MustCompile(`applied to '\((u?int, (list\()?double|double, (list\()?u?int)`)

// check gives a parsed expression its types.
func (c *compiler) check(text string, tree *cel.Ast) (*cel.Ast, *cel.Issues) {
	checked, issues := c.env.Check(untyped(tree, convertedArithmetic))
	if issues.Err() == nil || !mixedNumbers.MatchString(issues.Errors()[0].Message) {
		return checked, issues
	}
	tree, _ = c.env.Parse(text) // The checker changed the first.
	return c.env.Check(untyped(untyped(tree, convertedArithmetic), decimalValue))
}

// untyped puts in dyn() each expression that pick gives.
func untyped(tree *cel.Ast, pick func(ast.Expr) ast.Expr) *cel.Ast {
	var picked []ast.Expr
	ast.PostOrderVisit(tree.NativeRep().Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		e = pick(e)
		if e != nil {
			picked = append(picked, e)
		}
	}))
	if len(picked) == 0 {
		return tree
	}
	factory, id := ast.NewExprFactory(), ast.MaxID(tree.NativeRep())
	for i, e := range picked {
		inner := factory.NewUnspecifiedExpr(id + int64(i))
		inner.SetKindCase(e)
		e.SetKindCase(factory.NewCall(e.ID(), overloads.TypeConvertDyn, inner))
	}
	return tree
}

// convertedArithmetic picks the product in int(params.price * 100), which the checker takes for an integer.
func convertedArithmetic(e ast.Expr) ast.Expr {
	if call := e.AsCall(); overloads.IsTypeConversionFunction(call.FunctionName()) && len(call.Args()) == 1 {
		switch argument := call.Args()[0]; argument.AsCall().FunctionName() {
		case operators.Add, operators.Subtract, operators.Multiply, operators.Divide:
			return argument
		}
	}
	return nil
}

func decimalValue(e ast.Expr) ast.Expr {
	if _, literal := e.AsLiteral().(types.Double); literal || e.AsCall().FunctionName() == overloads.TypeConvertDouble {
		return e
	}
	return nil
}
