package cli

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/writ/writ/internal/domain/visible"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

// exitCode is an error for a command that has already said what there is to say.
type exitCode int

const (
	exitFailed      exitCode = 1
	exitUsage       exitCode = 2
	exitDenied      exitCode = 3
	exitConfirm     exitCode = 4
	exitUnavailable exitCode = 5
)

const exitCodes = `Exit codes: 0 done or allowed, 1 failed, 2 wrong usage, 3 denied, 4 waiting for a person,
5 server unavailable or overloaded.`

func (e exitCode) Error() string { return "exit code " + strconv.Itoa(int(e)) }

// usageError is a mistake on the command line.
type usageError struct{ error }

func (u usageError) Unwrap() error { return u.error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// exit gives the process's exit code.
func (a *app) exit(cmd *cobra.Command, err error) int {
	code := a.explain(cmd, err)
	if code != 0 && a.shell && !a.json {
		// eval would otherwise succeed, and the script go on with the ticket that it had before.
		fmt.Fprintf(a.stdout, "(exit %d)\n", code)
	}
	return code
}

// explain reports a command's error. With --json it is also on standard output, in the form of a failed operation.
func (a *app) explain(cmd *cobra.Command, err error) int {
	if code, said := errors.AsType[exitCode](err); said || err == nil {
		return int(code)
	}
	fmt.Fprintln(a.stderr, "writ:", visible.InOrder(visible.Lines(strings.TrimSpace(strings.ReplaceAll(err.Error(), "\n\t", "\n  ")))))
	code, failure := exitFailed, &writv1.Failure{Code: writv1.InvalidRequest, Message: err.Error()}
	if coded, ok := errors.AsType[*writv1.Failure](err); ok {
		failure = coded
	}
	if _, usage := errors.AsType[usageError](err); usage || !a.started {
		code = exitUsage
		fmt.Fprintf(a.stderr, "See \"%s --help\".\n", cmd.CommandPath())
	} else if passing(failure) {
		code = exitUnavailable
	}
	if a.json {
		fmt.Fprintln(a.stdout, visible.Line(string(api.EncodeFailure(failure))))
	}
	return int(code)
}

// verdict is the exit code of a reply that is a "no" or a "not yet", so that `writ verify ... && run` is safe.
func verdict(reply any) error {
	switch r := reply.(type) {
	case interface{ GetDecision() writv1.Decision }:
		return verdictOf(r.GetDecision(), writv1.Allow, writv1.Confirm)
	case *writv1.ApprovalStatus:
		return verdictOf(r.State, writv1.ApprovalApproved, writv1.ApprovalPending)
	case *writv1.WebhookTestReply:
		if !r.Delivered {
			return exitFailed
		}
	case *writv1.TicketCheckReply:
		if r.State != writv1.TicketLive {
			return exitDenied
		}
	}
	return nil
}

func verdictOf[T comparable](answer, yes, notYet T) error {
	switch answer {
	case yes:
		return nil
	case notYet:
		return exitConfirm
	}
	return exitDenied
}
