package client

import (
	"cmp"
	"os"
	"strings"
	"sync/atomic"

	"github.com/writ/writ/proto/writv1"
)

// WithTokenFile reads the token from a file, in place of the one given to [Connect], for each HTTP request and each
// connection to the bus. So the file may rotate, as a Kubernetes service account's does. While it is missing or empty,
// the last token is used.
func WithTokenFile(path string) Option { return func(s *settings) { s.tokenFile = path } }

// As names the credential that a workload's JWT proves, which the token does not spell out as writ's own do.
// A client on the bus needs it to find its subjects.
func As(role writv1.Role, name string) Option {
	return func(s *settings) { s.role, s.name = role, name }
}

// tokenSource gives the current token. It is a function because fmt cannot see inside one.
type tokenSource func() writv1.Token

func trimToken(text string) writv1.Token {
	return writv1.Token(strings.TrimSpace(strings.TrimPrefix(text, "\ufeff")))
}

func newTokenSource(token writv1.Token, path string) (tokenSource, error) {
	if path == "" {
		token = trimToken(token.Reveal())
		return func() writv1.Token { return token }, nil
	}
	if token != "" {
		return nil, writv1.InvalidRequest.Errorf("give a token or a token file, not both")
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, writv1.InvalidRequest.Errorf("the token file: %v", err)
	}
	var last atomic.Pointer[writv1.Token]
	last.Store(new(trimToken(string(text))))
	return func() writv1.Token {
		text, _ := os.ReadFile(path) // It may be in the middle of being replaced.
		if read := trimToken(string(text)); read != "" {
			last.Store(&read)
			return read
		}
		return *last.Load()
	}, nil
}

func actingAs(token writv1.Token, s settings) (caller writv1.Caller, err error) {
	if token.IsJWT() {
		caller.Role, caller.Name = s.role, s.name
	} else if caller, err = token.Claimed(); err != nil {
		return caller, err
	}
	if caller.Scope != "" && s.scope != "" && s.scope != caller.Scope {
		return caller, writv1.Forbidden.Errorf("this credential belongs to %s, not to %s", caller.Scope, s.scope)
	}
	caller.Scope, err = writv1.ParseScope(string(cmp.Or(caller.Scope, s.scope, writv1.DefaultScope)))
	return caller, err
}

// personOrToken takes a [writv1.Token] for the person's own JWT, and anything else for their id and attributes.
func personOrToken(field string, person any) (writv1.JSON, writv1.Token, error) {
	token, isToken := person.(writv1.Token)
	if !isToken {
		object, err := toObject(field, person)
		return object, "", err
	}
	if token == "" { // Left out, the application itself would be speaking.
		return nil, "", writv1.Unauthenticated.Errorf("the %s's token is empty", field)
	}
	return nil, token, nil
}
