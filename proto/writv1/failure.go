package writv1

import (
	"errors"
	"fmt"
)

// Code is the kind of a failure. It is an error itself, so errors.Is(err, writv1.WouldWiden) works.
type Code string

// The codes.
const (
	Unauthenticated Code = "unauthenticated"
	Forbidden       Code = "forbidden"
	InvalidRequest  Code = "invalid_request"
	NotFound        Code = "not_found"
	TooLarge        Code = "too_large"
	Overloaded      Code = "overloaded"
	WouldWiden      Code = "would_widen"
	NeedsApproval   Code = "needs_approval"
	AboveCeiling    Code = "above_ceiling"
	Revoked         Code = "revoked"
	Expired         Code = "expired"
	AlreadyDecided  Code = "already_decided"
	Unavailable     Code = "unavailable"
)

// The codes with which a tool host says how an allowed call went wrong.
const (
	ToolFailed         Code = "tool_failed"
	ToolNotReached     Code = "tool_not_reached"
	ToolOutcomeUnknown Code = "tool_outcome_unknown"
)

func (c Code) Error() string { return string(c) }

// Errorf makes a failure with this code.
func (c Code) Errorf(format string, args ...any) error {
	return &Failure{Code: c, Message: fmt.Sprintf(format, args...)}
}

func (f *Failure) Error() string { return string(f.Code) + ": " + f.Message }

// Unwrap gives the failure's code.
func (f *Failure) Unwrap() error { return f.Code }

// AsFailure finds the failure in err. Any other error is a failure to decide, and so unavailable.
func AsFailure(err error) *Failure {
	if failure, ok := errors.AsType[*Failure](err); ok {
		return failure
	}
	return &Failure{Code: Unavailable, Message: err.Error()}
}
