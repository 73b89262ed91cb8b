package gateway

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/writ/writ/internal/platform/admission"
	"github.com/writ/writ/internal/platform/bus"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

// caller is who the request's bearer token proves, in the scope that it may act in.
func (s *Service) caller(r *http.Request) (writv1.Caller, error) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return writv1.Caller{}, writv1.Unauthenticated.Errorf("send a credential's token as Authorization: Bearer TOKEN")
	}
	credential, err := s.tokens.authenticate(writv1.Token(strings.TrimSpace(token)))
	if err != nil {
		return writv1.Caller{}, err
	}
	caller, named := credential.Caller(), r.Header.Get(api.HeaderScope)
	if caller.Scope == "" {
		caller.Scope, err = writv1.ParseScope(cmp.Or(named, string(writv1.DefaultScope)))
	} else if named != "" && writv1.Scope(named) != caller.Scope {
		err = writv1.Forbidden.Errorf("this credential is for %s only", caller.Scope)
	}
	return caller, err
}

// whileValid gives a context that also ends once the request's credential is revoked or expires.
func (s *Service) whileValid(ctx context.Context, r *http.Request) context.Context {
	r = r.Clone(ctx) // The handler may return first.
	return admission.While(ctx, func(context.Context) error {
		_, err := s.caller(r)
		return err
	})
}

// tokenLife is how long the issuer's word on a token is used, counted from before it was asked. It keeps the
// promise that a revoked credential's requests end within a second.
const tokenLife = 500 * time.Millisecond

type tokenCache struct {
	bus *bus.Bus
	// answers maps a token to its func() (*writv1.Credential, error).
	answers sync.Map
}

func (c *tokenCache) authenticate(token writv1.Token) (*writv1.Credential, error) {
	answer, known := c.answers.Load(token)
	if !known {
		if _, err := token.Claimed(); err != nil {
			return nil, err
		}
		answer, known = c.answers.LoadOrStore(token, sync.OnceValues(func() (*writv1.Credential, error) {
			return bus.Ask(context.Background(), c.bus, bus.Authenticate, &writv1.AuthenticateRequest{TokenHash: token.Hash()})
		}))
		if !known {
			time.AfterFunc(tokenLife, func() { c.answers.Delete(token) })
		}
	}
	credential, err := answer.(func() (*writv1.Credential, error))()
	if err == nil && credential.ExpiresAt != 0 && writv1.Now() >= credential.ExpiresAt {
		return nil, writv1.Unauthenticated.Errorf("the token expired at %s", credential.ExpiresAt)
	}
	return credential, err
}
