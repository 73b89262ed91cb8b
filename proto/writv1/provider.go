package writv1

import "strings"

// ProviderName names an identity provider within a scope.
type ProviderName string

// ClaimName names a JWT's claim, with dots for a nested one.
type ClaimName string

// Vouching says whom a provider's tokens can prove.
type Vouching string

// Whom a provider vouches for.
const (
	VouchesForPeople    Vouching = "people"
	VouchesForWorkloads Vouching = "workloads"
	VouchesForNobody    Vouching = "nobody"
)

// Values lists whom a provider can vouch for.
func (Vouching) Values() []string {
	return texts(VouchesForPeople, VouchesForWorkloads, VouchesForNobody)
}

// IsJWT reports whether the token has the three parts of a signed JWT. One of writ's own has six.
func (t Token) IsJWT() bool {
	return !strings.HasPrefix(string(t), "writ1.") && strings.Count(string(t), ".") == 2
}
