package gateway

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/writ/writ/internal/platform/admission"
	"github.com/writ/writ/internal/platform/bus"
	"github.com/writ/writ/internal/platform/invalidation"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

// caller is who the request's bearer token proves, in the scope that it may act in.
func (s *Service) caller(r *http.Request, op writv1.OpName) (writv1.Caller, error) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return writv1.Caller{}, writv1.Unauthenticated.Errorf("send a credential's token as Authorization: Bearer TOKEN")
	}
	credential, err := s.tokens.authenticate(writv1.Token(strings.TrimSpace(token)), op)
	if err != nil {
		return writv1.Caller{}, err
	}
	caller, named := credential.Caller(), r.Header.Get(api.HeaderScope)
	if caller.Scope == "" {
		caller.Scope, err = writv1.ParseScope(cmp.Or(named, string(writv1.DefaultScope)))
	} else if named != "" && writv1.Scope(named) != caller.Scope {
		err = writv1.Forbidden.Errorf("this credential is for %s only", caller.Scope)
		s.refusals.RecordAttempt(caller, credential.CredentialID, op, err)
	}
	return caller, err
}

// whileValid gives a context that also ends once the request's credential is revoked or expires.
func (s *Service) whileValid(ctx context.Context, r *http.Request, op writv1.OpName) context.Context {
	r = r.Clone(ctx) // The handler may return first.
	return admission.While(ctx, func(context.Context) error {
		_, err := s.caller(r, op)
		return err
	})
}

// tokenLife is how long the issuer's word on a token is kept if nothing revokes it. Asking again tells the issuer that
// the credential is in use, and notices a replaced admin token.
const tokenLife = 10 * time.Second

// tokenCache holds the credentials that tokens prove. Refusals are not kept, since the issuer logs them.
type tokenCache struct {
	bus   *bus.Bus
	lease *invalidation.Lease
	// answers maps a token to its *answer. Forgetting one that is under way keeps later requests from joining it.
	answers sync.Map
}

type answer struct {
	scope  writv1.Scope
	result func() (*writv1.Credential, error)
}

func (c *tokenCache) forget(change *writv1.Invalidation) {
	switch {
	case change == nil:
		c.answers.Clear()
	case len(change.Credentials) > 0:
		for token, known := range c.answers.Range {
			if slices.Contains(change.Credentials, known.(*answer).scope) {
				c.answers.Delete(token)
			}
		}
	}
}

func (c *tokenCache) authenticate(token writv1.Token, op writv1.OpName) (*writv1.Credential, error) {
	if !c.lease.Held() {
		return c.ask(token, op)
	}
	entry, known := c.answers.Load(token)
	if !known {
		claimed, err := token.Claimed()
		if err != nil {
			return nil, err
		}
		ask := func() (*writv1.Credential, error) { return c.ask(token, op) }
		entry, known = c.answers.LoadOrStore(token, &answer{scope: claimed.Scope, result: sync.OnceValues(ask)})
	}
	credential, err := entry.(*answer).result()
	switch {
	case err != nil:
		c.answers.CompareAndDelete(token, entry)
	case credential.ExpiresAt != 0 && writv1.Now() >= credential.ExpiresAt:
		c.answers.CompareAndDelete(token, entry)
		return c.ask(token, op)
	case !known:
		c.dropLater(token, entry.(*answer))
	}
	return credential, err
}

func (c *tokenCache) dropLater(token writv1.Token, entry *answer) {
	time.AfterFunc(tokenLife, func() { c.answers.CompareAndDelete(token, entry) })
}

func (c *tokenCache) ask(token writv1.Token, op writv1.OpName) (*writv1.Credential, error) {
	if _, err := token.Claimed(); err != nil {
		return nil, err
	}
	return bus.Ask(context.Background(), c.bus, bus.Authenticate, &writv1.AuthenticateRequest{TokenHash: token.Hash(), Operation: op})
}
