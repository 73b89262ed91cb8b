package policy

import (
	"fmt"

	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

const (
	// CostLimit bounds one evaluation of an expression, in CEL's units of about one operation each.
	CostLimit = 1_000_000
	// CallCostLimit is the cost past which a call starts no further evaluation.
	CallCostLimit = 10 * CostLimit

	// bytesPerUnit is how much text a plain scan reads in about the time of one operation.
	bytesPerUnit = 100
	// shortList is the length up to which a search keeps CEL's price, so that an ordinary check allocates nothing.
	shortList = 16
)

var errCallCost = fmt.Errorf("the call's conditions have together cost more than %d", CallCostLimit)

// prices corrects CEL's costs. It charges 1 wherever it could not choose an overload in advance, which with JSON
// is nearly always, so a search of one long list for each item of another would run for hours within the limit.
type prices struct {
	// patterns holds the expression's fixed patterns, by their text.
	patterns map[string]*pattern
}

func (p prices) CallCost(function, _ string, args []ref.Val, _ ref.Val) *uint64 {
	switch function {
	case boundedMatches, loosePrefix + overloads.Matches:
		return new(p.ofMatch(args[0], args[1]))
	case operators.In, loosePrefix + operators.In:
		if _, named := args[1].(*namedList); named {
			return new(uint64(1 + length(args[0])/bytesPerUnit))
		}
		if _, isList := args[1].(traits.Lister); isList && length(args[1]) > shortList {
			return new(uint64(length(args[1])))
		}
	case operators.Add, overloads.Size, overloads.Contains, overloads.TypeConvertInt, overloads.TypeConvertDouble, "email", "url",
		loosePrefix + overloads.Contains, loosePrefix + overloads.StartsWith, loosePrefix + overloads.EndsWith,
		loosePrefix + operators.Equals, loosePrefix + operators.NotEquals:
		size := 0
		for _, arg := range args {
			if text, ok := arg.(types.String); ok {
				size += len(text)
			}
		}
		if size > shortList*bytesPerUnit {
			return new(uint64(size / bytesPerUnit))
		}
	}
	return nil
}
