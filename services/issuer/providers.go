package issuer

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/writ/writ/internal/domain/claims"
	"github.com/writ/writ/internal/platform/bus"
	"github.com/writ/writ/internal/platform/egress"
	"github.com/writ/writ/internal/platform/idp"
	"github.com/writ/writ/internal/platform/invalidation"
	"github.com/writ/writ/internal/platform/sqldb"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

// A provider is read from the ledger for each token, so deleting one needs no invalidation here. Only its keys are cached.

func (s *Service) routeProviders() {
	bus.Handle(s.server, api.ProviderCreate, s.createProvider)
	bus.Handle(s.server, api.ProviderList, s.listProviders)
	bus.Handle(s.server, api.ProviderDelete, s.deleteProvider)
}

// reachOf goes by who created the provider, so that a scope's admin cannot send writ to an internal address.
func reachOf(createdBy writv1.CallerName) egress.Reach {
	if createdBy == (writv1.Caller{Role: writv1.RoleAdmin, Name: writv1.RootName}).LogName() {
		return egress.Internal
	}
	return egress.Public
}

// keySources holds the keys of each provider that this instance has used.
type keySources struct {
	mu     sync.Mutex
	byName map[providerKey]keySource
}

type providerKey struct {
	scope writv1.Scope
	name  writv1.ProviderName
}

type keySource struct {
	*idp.Provider
	// createdAt tells the provider from an earlier one of its name.
	createdAt writv1.Time
}

func (k *keySources) of(scope writv1.Scope, provider *writv1.Provider) *idp.Provider {
	k.mu.Lock()
	defer k.mu.Unlock()
	key := providerKey{scope, provider.Name}
	if k.byName[key].createdAt != provider.CreatedAt {
		if k.byName == nil {
			k.byName = map[providerKey]keySource{}
		}
		client := egress.New(reachOf(provider.CreatedBy), 5*time.Second)
		k.byName[key] = keySource{idp.New(provider.Issuer, client), provider.CreatedAt}
	}
	return k.byName[key].Provider
}

func (k *keySources) drop(scope writv1.Scope, name writv1.ProviderName) {
	k.mu.Lock()
	defer k.mu.Unlock()
	delete(k.byName, providerKey{scope, name})
}

// providers gives a scope's, oldest first. Only vouching for workloads is stored; the rest follows from the order.
func (u *unit) providers(scope writv1.Scope) ([]*writv1.Provider, error) {
	records, err := sqldb.Column[[]byte](u.tx, `SELECT record FROM issuer_providers WHERE scope = $1 ORDER BY created_at, name`, string(scope))
	providers, next := make([]*writv1.Provider, len(records)), writv1.VouchesForPeople
	for i, record := range records {
		providers[i] = &writv1.Provider{}
		err = cmp.Or(err, proto.Unmarshal(record, providers[i]))
		if providers[i].VouchesFor != writv1.VouchesForWorkloads {
			providers[i].VouchesFor, next = next, writv1.VouchesForNobody
		}
	}
	return providers, err
}

func (u *unit) provider(scope writv1.Scope, name writv1.ProviderName) (*writv1.Provider, error) {
	providers, err := u.providers(scope)
	if err != nil {
		return nil, err
	}
	for _, provider := range providers {
		if provider.Name == name {
			return provider, nil
		}
	}
	return nil, writv1.NotFound.Errorf("there is no provider named %.140q in this scope", name)
}

func (s *Service) providers(ctx context.Context, scope writv1.Scope) (providers []*writv1.Provider, err error) {
	err = s.ledger.read(ctx, func(u *unit) (err error) {
		providers, err = u.providers(scope)
		return err
	})
	return providers, err
}

func checkProvider(caller writv1.Caller, request *writv1.ProviderCreateRequest) error {
	switch {
	case !writv1.ValidName(string(request.Name)):
		return writv1.InvalidRequest.Errorf("a name has up to %d letters, digits, _ and -", writv1.MaxNameLength)
	case len(request.Audience) > api.MaxIDBytes:
		return writv1.TooLarge.Errorf("audience has %d bytes and the limit is %d", len(request.Audience), api.MaxIDBytes)
	case len(request.Attributes) > api.MaxProviderAttributes:
		return writv1.TooLarge.Errorf("attributes has %d items and the limit is %d", len(request.Attributes), api.MaxProviderAttributes)
	}
	if err := reachOf(caller.LogName()).Check(request.Issuer); errors.Is(err, egress.ErrInternal) {
		return writv1.Forbidden.Errorf("issuer: %v", err)
	} else if err != nil {
		return writv1.InvalidRequest.Errorf("issuer: %v", err)
	}
	return cmp.Or(idp.CheckIssuer(request.Issuer), claims.CheckAttributes(request.Attributes))
}

// createProvider does not need the provider to be up, and says so in its reply if it is not.
func (s *Service) createProvider(ctx context.Context, caller writv1.Caller, request *writv1.ProviderCreateRequest) (created *writv1.Provider, err error) {
	if err := checkProvider(caller, request); err != nil {
		return nil, err
	}
	err = s.ledger.grant(ctx, caller.Scope, func(u *unit) error {
		others, err := u.providers(caller.Scope)
		switch {
		case err != nil:
			return err
		case slices.ContainsFunc(others, func(other *writv1.Provider) bool { return other.Name == request.Name }):
			return writv1.InvalidRequest.Errorf("there is already a provider named %s: delete it, or choose another name", request.Name)
		case len(others) >= api.MaxProviders:
			return writv1.TooLarge.Errorf("a scope may have at most %d providers", api.MaxProviders)
		}
		provider := &writv1.Provider{
			Name: request.Name, Issuer: request.Issuer, Audience: request.Audience, IdClaim: cmp.Or(request.IdClaim, "sub"),
			Attributes: request.Attributes, CreatedAt: u.Now, CreatedBy: caller.LogName(),
		}
		if len(others) > 0 { // An issuer whose clock is behind must not make it the oldest.
			provider.CreatedAt = max(u.Now, others[len(others)-1].CreatedAt+1)
		}
		if err := u.store(provider, `INSERT INTO issuer_providers (record, scope, name, created_at) VALUES ($1, $2, $3, $4)`,
			string(caller.Scope), string(provider.Name), int64(provider.CreatedAt)); err != nil {
			return err
		}
		u.providerEvent(writv1.EventProviderCreated, caller, provider)
		created, err = u.provider(caller.Scope, request.Name)
		return err
	})
	if err == nil {
		s.findProblems(ctx, caller.Scope, created)
	}
	return created, err
}

func (u *unit) providerEvent(kind writv1.EventKind, caller writv1.Caller, provider *writv1.Provider) {
	event := u.Happened(kind, caller, nil)
	event.Provider = provider.Name
	event.Detail = "issuer " + provider.Issuer + ", audience " + provider.Audience + ", id claim " + string(provider.IdClaim)
}

func (s *Service) findProblems(ctx context.Context, scope writv1.Scope, providers ...*writv1.Provider) {
	var asking sync.WaitGroup
	for _, provider := range providers {
		asking.Go(func() {
			if err := s.keySources.of(scope, provider).Problem(ctx); err != nil {
				provider.Problem = writv1.AsFailure(err).Message
			}
		})
	}
	asking.Wait()
}

func (s *Service) listProviders(ctx context.Context, caller writv1.Caller, _ *writv1.Empty) (*writv1.ProviderListReply, error) {
	providers, err := s.providers(ctx, caller.Scope)
	if err != nil {
		return nil, err
	}
	s.findProblems(ctx, caller.Scope, providers...)
	return &writv1.ProviderListReply{Providers: providers}, nil
}

// deleteProvider closes connections even if the provider is gone, so that a request which failed half way can be repeated.
func (s *Service) deleteProvider(ctx context.Context, caller writv1.Caller, request *writv1.ProviderDeleteRequest) (*writv1.Empty, error) {
	var named []*writv1.Credential
	var missing error
	err := s.ledger.write(ctx, func(u *unit) (err error) {
		if named, err = u.credentials(caller.Scope); err != nil {
			return err
		}
		named = slices.DeleteFunc(named, func(c *writv1.Credential) bool { return c.Provider != request.Name })
		u.credentialsChanged(caller.Scope)
		var provider *writv1.Provider
		provider, missing = u.provider(caller.Scope, request.Name)
		if errors.Is(missing, writv1.NotFound) {
			return nil
		} else if missing != nil {
			return missing
		}
		u.providerEvent(writv1.EventProviderDeleted, caller, provider)
		for _, credential := range named {
			if !credential.Revoked {
				err = cmp.Or(err, u.withdraw(caller, credential, "its provider was deleted"))
			}
		}
		return cmp.Or(err, u.tx.Exec(`DELETE FROM issuer_providers WHERE scope = $1 AND name = $2`, string(caller.Scope), string(request.Name)))
	})
	if err != nil {
		return nil, err
	}
	s.keySources.drop(caller.Scope, request.Name)
	for _, credential := range named {
		err = cmp.Or(err, s.disconnect(ctx, credential.CredentialID))
	}
	return &writv1.Empty{}, cmp.Or(err, invalidation.OutlastLeases(ctx), missing)
}
