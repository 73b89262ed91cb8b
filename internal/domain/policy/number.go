package policy

import (
	"cmp"
	"errors"
	"math"
	"regexp"
	"strconv"

	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"
	"github.com/cockroachdb/apd/v3"

	"github.com/writ/writ/internal/domain/jsonvalue"
)

// exactIntegers is where doubles stop holding every integer.
const exactIntegers = 1 << 53

var (
	errInexact     = errors.New("a number has more digits than a condition can hold, and nothing is rounded")
	decimalLiteral = regexp.MustCompile(`^[0-9]*\.?[0-9]+([eE][-+]?[0-9]{1,4})?`)
)

// decimal parses a number that is known to be well formed.
func decimal(n jsonvalue.Number) *apd.Decimal {
	var d apd.Decimal
	_, _, _ = d.SetString(string(n))
	return &d
}

// smallInteger parses a short number without a fraction or an exponent.
func smallInteger(n jsonvalue.Number) (int64, bool) {
	for i := range len(n) {
		if n[i] == '.' || n[i] > '9' || i == 18 {
			return 0, false
		}
	}
	i, err := strconv.ParseInt(string(n), 10, 64)
	return i, err == nil
}

func compareNumbers(a, b jsonvalue.Number) int {
	x, smallA := smallInteger(a)
	y, smallB := smallInteger(b)
	if smallA && smallB {
		return cmp.Compare(x, y)
	}
	return decimal(a).Cmp(decimal(b))
}

// numberValue converts without rounding, or gives nil. A whole number is an integer however it was written, so
// that an agent cannot change a condition's arithmetic by sending 20.0 for 20.
func numberValue(n jsonvalue.Number) ref.Val {
	if i, ok := smallInteger(n); ok {
		return types.Int(i)
	}
	// Fifteen digits always survive a double, unless it is subnormal.
	if f, err := strconv.ParseFloat(string(n), 64); err == nil && len(n) <= 15 && f != math.Trunc(f) && math.Abs(f) > 1e-300 {
		return types.Double(f)
	}
	d := decimal(n)
	if i, err := d.Int64(); err == nil {
		return types.Int(i)
	}
	var reduced apd.Decimal
	reduced.Reduce(d)
	if u, err := strconv.ParseUint(reduced.Text('f'), 10, 64); err == nil {
		return types.Uint(u)
	}
	return doubleValue(d)
}

// doubleValue gives the nearest double if that prints back as the same value, or else nil.
func doubleValue(d *apd.Decimal) ref.Val {
	f, err := d.Float64()
	if err != nil {
		return nil
	}
	if back, err := new(apd.Decimal).SetFloat64(f); err != nil || back.Cmp(d) != 0 {
		return nil
	}
	return types.Double(f)
}

// numberText is the JSON form of a finite number.
func numberText(v ref.Val) (jsonvalue.Number, bool) {
	switch v := v.(type) {
	case types.Int:
		return jsonvalue.Number(strconv.FormatInt(int64(v), 10)), true
	case types.Uint:
		return jsonvalue.Number(strconv.FormatUint(uint64(v), 10)), true
	case types.Double:
		if f := float64(v); !math.IsNaN(f) && !math.IsInf(f, 0) {
			return jsonvalue.Number(jsonvalue.Encode(f)), true
		}
	}
	return "", false
}

// exactArithmetic replaces CEL's operators, under which 20 * 1.1 is an error and 0.1 + 0.2 exceeds 0.3.
func exactArithmetic(i interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
	call, ok := i.(interpreter.InterpretableCall)
	if !ok {
		return i, nil
	}
	switch operator := call.Function(); operator {
	case operators.Add, operators.Subtract, operators.Multiply, operators.Divide:
		return interpreter.NewCall(call.ID(), operator, call.OverloadID(), call.Args(), func(args ...ref.Val) ref.Val {
			return calculate(operator, args[0], args[1])
		}), nil
	}
	return i, nil
}

func calculate(operator string, a, b ref.Val) ref.Val {
	if a.Type() == types.DoubleType || b.Type() == types.DoubleType {
		x, okA := numberText(a)
		y, okB := numberText(b)
		if okA && okB {
			return calculateDecimal(operator, decimal(x), decimal(y))
		}
	}
	if adder, ok := a.(traits.Adder); ok && operator == operators.Add {
		if length(a)+length(b) > maxBuilt {
			return types.NewErr("a text or a list grew past %d MiB", maxBuilt>>20)
		}
		return adder.Add(b)
	}
	if subtractor, ok := a.(traits.Subtractor); ok && operator == operators.Subtract {
		return subtractor.Subtract(b)
	}
	if multiplier, ok := a.(traits.Multiplier); ok && operator == operators.Multiply {
		return multiplier.Multiply(b)
	}
	if divider, ok := a.(traits.Divider); ok && operator == operators.Divide {
		return divider.Divide(b)
	}
	return types.NoSuchOverloadErr()
}

// maxBuilt stops a value that doubles from one variable to the next, as each has a cost limit of its own.
const maxBuilt = 2 * jsonvalue.MaxBytes

func length(v ref.Val) int {
	switch v := v.(type) {
	case types.String:
		return len(v)
	case types.Bytes:
		return len(v)
	case traits.Lister:
		size, _ := v.Size().(types.Int)
		return int(size)
	}
	return 0
}

// calculateDecimal is exact, except that a quotient, which may have no end, is the nearest double.
func calculateDecimal(operator string, x, y *apd.Decimal) ref.Val {
	var result apd.Decimal
	var err error
	switch operator {
	case operators.Add:
		_, err = apd.BaseContext.Add(&result, x, y)
	case operators.Subtract:
		_, err = apd.BaseContext.Sub(&result, x, y)
	case operators.Multiply:
		_, err = apd.BaseContext.Mul(&result, x, y)
	default:
		_, err = apd.BaseContext.WithPrecision(34).Quo(&result, x, y)
	}
	if err != nil {
		return types.WrapErr(err)
	}
	f, _ := result.Float64()
	value := doubleValue(&result)
	if math.Abs(f) >= exactIntegers {
		value = numberValue(jsonvalue.Number(result.String()))
	} else if operator == operators.Divide {
		value = types.Double(f)
	}
	if value == nil {
		return types.WrapErr(errInexact)
	}
	return value
}
