package issuer

import (
	"context"
	"slices"
	"strings"

	"github.com/nats-io/jwt/v2"

	"github.com/writ/writ/internal/domain/claims"
	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/platform/idp"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

// A workload's credential has no secret. A provider's JWT with the right claims stands in for one, and from there on it
// is a credential like any other, whose expiry is the JWT's if that comes first.

func checkWorkload(request *writv1.CredentialCreateRequest) error {
	switch {
	case (request.Provider == "") != (len(request.Claims) == 0):
		return writv1.InvalidRequest.Errorf("provider and claims go together: without claims, any of the provider's tokens would do")
	case request.Provider == "":
		return nil
	case len(request.Claims) > api.MaxClaimsBytes:
		return writv1.TooLarge.Errorf("claims has %d bytes and the limit is %d KiB", len(request.Claims), api.MaxClaimsBytes>>10)
	}
	wanted, err := jsonvalue.ParseObject(request.Claims)
	if err != nil {
		return err
	}
	return claims.CheckWanted(wanted)
}

// reserveForWorkloads is for good: when the credential ends, the workload's tokens must not become a person's.
func (u *unit) reserveForWorkloads(scope writv1.Scope, name writv1.ProviderName) error {
	provider, err := u.provider(scope, name)
	if err != nil {
		return err
	}
	provider.VouchesFor = writv1.VouchesForWorkloads
	return u.store(provider, `UPDATE issuer_providers SET record = $1 WHERE scope = $2 AND name = $3`, string(scope), string(name))
}

// workloadProviders gives those that the token says it is from.
func workloadProviders(all []*writv1.Provider, token *idp.Token) []*writv1.Provider {
	return slices.DeleteFunc(slices.Clone(all), func(p *writv1.Provider) bool {
		return p.VouchesFor != writv1.VouchesForWorkloads || !token.Names(p.Issuer, p.Audience)
	})
}

// workloadCredential gives the one live credential that a JWT fits, or else one that it fits and that has ended.
func (s *Service) workloadCredential(ctx context.Context, scope writv1.Scope, raw writv1.Token) (*writv1.Credential, error) {
	token, err := idp.Parse(raw)
	if err != nil {
		return nil, err
	}
	providers, err := s.providers(ctx, scope)
	if err != nil {
		return nil, err
	}
	providers = workloadProviders(providers, token)
	if len(providers) == 0 {
		return nil, writv1.Unauthenticated.Errorf("no credential in %s names a provider with the token's issuer and audience", scope)
	}
	var set claims.Set
	for _, provider := range providers {
		if set, err = s.keySources.of(scope, provider).Verify(ctx, token, provider.Audience); err != nil {
			return nil, err
		}
	}
	var all []*writv1.Credential
	if err := s.ledger.read(ctx, func(u *unit) (err error) {
		current, err := u.providers(scope)
		if err != nil {
			return err
		}
		// One that was replaced while its keys were fetched does not vouch for its successor's credentials.
		providers = slices.DeleteFunc(providers, func(p *writv1.Provider) bool {
			return !slices.ContainsFunc(current, func(c *writv1.Provider) bool { return c.Name == p.Name && c.CreatedAt == p.CreatedAt })
		})
		all, err = u.credentialsSince(scope, u.Now.Add(-writv1.Day)) // So that a refusal can say that it has expired.
		return err
	}); err != nil {
		return nil, err
	}
	credential, err := fitting(all, providers, set)
	if err == nil {
		credential.ExpiresAt = min(credential.ExpiresAt, set.Time("exp"))
	}
	return credential, err
}

func fitting(all []*writv1.Credential, providers []*writv1.Provider, set claims.Set) (found *writv1.Credential, _ error) {
	now := writv1.Now()
	for _, credential := range all {
		if !slices.ContainsFunc(providers, func(p *writv1.Provider) bool { return p.Name == credential.Provider }) {
			continue
		}
		wanted, err := jsonvalue.ParseObject(credential.Claims)
		switch {
		case err != nil:
			return nil, err
		case !set.Fits(wanted):
		case found == nil || usable(found, now) != nil:
			found = credential
		case usable(credential, now) == nil:
			return nil, writv1.Unauthenticated.Errorf("the token fits two credentials, %s and %s: revoke one", found.CredentialID, credential.CredentialID)
		}
	}
	if found == nil {
		return nil, writv1.Unauthenticated.Errorf("the token is genuine, but its claims fit no credential")
	}
	return found, nil
}

// authenticateConnection takes writ's own token as the NATS token. A JWT is the password of the user TENANT.ENV.ROLE.NAME,
// or is the token, for the default scope.
func (s *Service) authenticateConnection(ctx context.Context, options jwt.ConnectOptions) (*writv1.Credential, error) {
	request := &writv1.AuthenticateRequest{Operation: connectOperation, Scope: writv1.DefaultScope}
	token := writv1.Token(options.Token + options.Password)
	if !token.IsJWT() {
		request.TokenHash = writv1.Token(options.Token).Hash()
		return s.authenticate(ctx, request)
	}
	request.WorkloadToken = token
	if options.Username == "" {
		return s.authenticate(ctx, request)
	}
	parts := strings.Split(options.Username, ".")
	if len(parts) != 4 || slices.ContainsFunc(parts, func(part string) bool { return !writv1.ValidName(part) }) {
		return nil, writv1.Unauthenticated.Errorf("the user of a JWT is TENANT.ENV.ROLE.NAME")
	}
	claimed := writv1.Caller{Scope: writv1.Scope(parts[0] + "/" + parts[1]), Role: writv1.Role(parts[2]), Name: parts[3]}
	request.Scope = claimed.Scope
	credential, err := s.authenticate(ctx, request)
	if err == nil && credential.Caller() != claimed { // Its requests would go unanswered.
		err = writv1.Unauthenticated.Errorf("the token proves %s, and the client says that it is %s", credential.Caller().LogName(), claimed.LogName())
		s.server.RecordAttempt(credential.Caller(), credential.CredentialID, connectOperation, err)
	}
	return credential, err
}
