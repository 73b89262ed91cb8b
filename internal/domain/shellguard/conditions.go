package shellguard

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// arithmetic accepts only numbers, since bash evaluates a variable's text here, and runs any command in a subscript of it.
func (in *inspection) arithmetic(expression syntax.ArithmExpr, s state) {
	var numeric func(syntax.ArithmExpr) bool
	numeric = func(expression syntax.ArithmExpr) bool {
		switch e := expression.(type) {
		case *syntax.Word:
			if name := e.Lit(); syntax.ValidName(name) {
				return isNumeric(in.variable(name, s))
			}
			return isNumeric(in.single(e, s))
		case *syntax.ParenArithm:
			return numeric(e.X)
		case *syntax.UnaryArithm:
			return e.Op != syntax.Inc && e.Op != syntax.Dec && numeric(e.X)
		case *syntax.BinaryArithm:
			operator := e.Op.String()
			assigns := strings.HasSuffix(operator, "=") && !slices.Contains([]string{"==", "!=", "<=", ">="}, operator)
			return !assigns && numeric(e.X) && numeric(e.Y)
		}
		return false
	}
	if expression != nil && !numeric(expression) {
		in.opaque(expression, s)
	}
}

func isNumeric(w word) bool { return w.kind == number || w.kind == literal && isNumber(w.text) }

var (
	fileTests    = strings.Fields("-a -b -c -d -e -f -g -h -k -L -N -O -G -p -r -s -S -u -w -x -nt -ot -ef")
	numericTests = strings.Fields("-eq -ne -lt -le -gt -ge")
	textTests    = strings.Fields("-n -z -t = == != =~ < >")
)

// condition judges what is between [[ and ]].
func (in *inspection) condition(expression syntax.TestExpr, s state) {
	var operator string
	var operands []syntax.TestExpr
	switch e := expression.(type) {
	case *syntax.Word:
		in.single(e, s)
	case *syntax.ParenTest:
		in.condition(e.X, s)
	case *syntax.UnaryTest:
		operator, operands = e.Op.String(), []syntax.TestExpr{e.X}
	case *syntax.BinaryTest:
		operator, operands = e.Op.String(), []syntax.TestExpr{e.X, e.Y}
	}
	for _, operand := range operands {
		w, isWord := operand.(*syntax.Word)
		switch {
		case operator == "!" || operator == "&&" || operator == "||" || slices.Contains(textTests, operator):
			in.condition(operand, s)
		case isWord && slices.Contains(fileTests, operator):
			(&invocation{inspection: in, name: "test", state: s}).apply(roleList, in.single(w, s))
		case !isWord || !slices.Contains(numericTests, operator) || !isNumeric(in.single(w, s)):
			in.opaque(expression, s)
		}
	}
}

// test judges the arguments of test and [, in the forms whose meaning does not depend on a computed word.
func (v *invocation) test(args []word) {
	is := func(i int, operators ...string) bool {
		return args[i].kind == literal && slices.Contains(operators, args[i].text)
	}
	switch {
	case slices.ContainsFunc(args, word.several):
		v.unknown("an argument of test is computed")
	case len(args) < 2:
	case len(args) == 2 && is(0, fileTests...):
		v.apply(roleList, args[1])
	case len(args) == 2 && is(0, "-n", "-z", "-t", "!"):
	case len(args) == 3 && is(1, "-nt", "-ot", "-ef"):
		v.apply(roleList, args[0])
		v.apply(roleList, args[2])
	case len(args) == 3 && (is(1, textTests[3:]...) || is(1, numericTests...)):
	case len(args) <= 4 && is(0, "!"):
		v.test(args[1:])
	default:
		v.unknown("writ does not follow this form of test")
	}
}
