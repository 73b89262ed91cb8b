package policy

import (
	"errors"

	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/interpreter"
)

// boundedMatches names the function that replaces matches, whose cost CEL charges only after paying it.
const boundedMatches = "bounded matches"

var errMatchCost = errors.New("matches: the text is too long for this pattern")

// boundMatches replaces matches, and notes each fixed pattern so that it is priced by its states.
func (p prices) boundMatches(i interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
	call, ok := i.(interpreter.InterpretableCall)
	if !ok || call.Function() != overloads.Matches || len(call.Args()) != 2 {
		return i, nil
	}
	match := matcher(call.Args()[1], compilePattern)
	if text, fixed := fixedText(call.Args()[1]); fixed {
		var err error
		if p.patterns[text], err = compilePattern(text); err != nil {
			return nil, err
		}
	}
	return interpreter.NewCall(call.ID(), boundedMatches, boundedMatches, call.Args(), func(args ...ref.Val) ref.Val {
		return match(args[0], args[1])
	}), nil
}

func fixedText(i interpreter.InterpretableV2) (string, bool) {
	constant, ok := i.(interpreter.InterpretableConst)
	if !ok {
		return "", false
	}
	text, ok := constant.Value().(types.String)
	return string(text), ok
}

// matcher gives a matches that refuses work past the cost limit. It compiles a fixed pattern once.
func matcher(operand interpreter.InterpretableV2, compile func(string) (*pattern, error)) func(text, expression ref.Val) ref.Val {
	if source, fixed := fixedText(operand); fixed {
		compiled, err := compile(source)
		compile = func(string) (*pattern, error) { return compiled, err }
	}
	return func(a, b ref.Val) ref.Val {
		text, isText := a.(types.String)
		source, isSource := b.(types.String)
		if !isText || !isSource {
			return types.NoSuchOverloadErr()
		}
		if len(source) > maxExpression {
			return types.WrapErr(errMatchCost)
		}
		compiled, err := compile(string(source))
		if err != nil {
			return types.WrapErr(err)
		}
		if compiled.cost(string(text)) > CostLimit {
			return types.WrapErr(errMatchCost)
		}
		return types.Bool(compiled.MatchString(string(text)))
	}
}

func (p prices) ofMatch(text, source ref.Val) uint64 {
	subject, _ := text.(types.String)
	expression, _ := source.(types.String)
	if fixed := p.patterns[string(expression)]; fixed != nil {
		if cost := fixed.cost(string(subject)); cost <= CostLimit {
			return uint64(1 + cost)
		}
		return 1 // It was refused.
	}
	return uint64(len(expression) + len(subject)*len(expression)/statesPerStep)
}
