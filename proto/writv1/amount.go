package writv1

import (
	"errors"
	"fmt"

	"github.com/cockroachdb/apd/v3"
	"github.com/go-json-experiment/json/jsontext"
)

// Amount is an exact decimal that is not negative, held as the text of a JSON number.
type Amount string

// Budgets maps budget names to amounts.
type Budgets map[BudgetName]Amount

// The limits on any number in a request.
const (
	MaxDigits   = 100
	MaxExponent = 400
)

var errLongAmount = fmt.Errorf("an amount may have %d digits and an exponent up to %d", MaxDigits, MaxExponent)

// small reads a plainly written integer, as most amounts are, at a fraction of the cost of a decimal.
func (a Amount) small() (n int64, ok bool) {
	if len(a) == 0 || len(a) > 18 || a[0] == '0' && len(a) > 1 {
		return 0, false
	}
	for _, c := range []byte(a) {
		if c < '0' || c > '9' {
			return 0, false
		}
		n = 10*n + int64(c-'0')
	}
	return n, true
}

// Validate refuses what is not a JSON number, is negative, or is past the limits on numbers.
func (a Amount) Validate() error {
	if len(a) > 2*MaxDigits {
		return errLongAmount
	}
	if _, ok := a.small(); ok {
		return nil
	}
	d, _, err := apd.NewFromString(string(a))
	if text := jsontext.Value(a); err != nil || text.Kind() != '0' || !text.IsValid() {
		return fmt.Errorf("%q is not a number", string(a))
	}
	if d.NumDigits() > MaxDigits || d.Exponent > MaxExponent || d.Exponent < -MaxExponent-MaxDigits {
		return errLongAmount
	}
	if d.Sign() < 0 {
		return errors.New("an amount may not be negative")
	}
	return nil
}

// Cmp compares two valid amounts as cmp.Compare does.
func (a Amount) Cmp(b Amount) int { return a.decimal().Cmp(b.decimal()) }

// Add sums two valid amounts without rounding.
func (a Amount) Add(b Amount) Amount { return a.combine(apd.BaseContext.Add, b) }

// Sub subtracts a valid amount without rounding.
func (a Amount) Sub(b Amount) Amount { return a.combine(apd.BaseContext.Sub, b) }

func (a Amount) combine(op func(d, x, y *apd.Decimal) (apd.Condition, error), b Amount) Amount {
	var result apd.Decimal
	if _, err := op(&result, a.decimal(), b.decimal()); err != nil {
		panic(fmt.Sprintf("amounts were not validated: %v", err))
	}
	return Amount(result.Text('f'))
}

func (a Amount) decimal() *apd.Decimal {
	if n, ok := a.small(); ok {
		return apd.New(n, 0)
	}
	d, _, err := apd.NewFromString(string(a))
	if err != nil {
		panic(fmt.Sprintf("an amount was not validated: %v", err))
	}
	return d
}

// MarshalJSON writes the amount as a number.
func (a Amount) MarshalJSON() ([]byte, error) { return []byte(a), nil }

// UnmarshalJSON reads a number digit for digit.
func (a *Amount) UnmarshalJSON(text []byte) error {
	if jsontext.Value(text).Kind() != '0' {
		return errors.New("an amount must be a number")
	}
	*a = Amount(text)
	return nil
}
