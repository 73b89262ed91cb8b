package verifier

import (
	"context"

	"github.com/writ/writ/internal/domain/decisionid"
	"github.com/writ/writ/internal/platform/bus"
	"github.com/writ/writ/internal/platform/invalidation"
	"github.com/writ/writ/internal/platform/signing"
	"github.com/writ/writ/pkg/backend"
	"github.com/writ/writ/proto/writv1"
)

type signerCache = invalidation.ScopeCache[*signing.Signer]

func newSignerCache(b *bus.Bus) *signerCache {
	return &signerCache{
		Named: (*writv1.Invalidation).GetCredentials,
		Load: func(scope writv1.Scope) (*signing.Signer, error) {
			key, err := bus.Ask(context.Background(), b, signing.CurrentKey, &writv1.SigningKeysRequest{Scope: scope})
			if err != nil {
				return nil, err
			}
			return signing.NewSigner(key.Seed, backend.TypeCall)
		},
	}
}

// callToken signs a final allow. Its time is the decision's, so an attempt that is answered again gets a token
// that expires with the first, and a back end need remember an id no longer than that.
func (k *check) callToken(allow *writv1.VerifyReply) (writv1.Token, error) {
	v, decided := &k.verdict, decisionid.Time(allow.DecisionID)
	claims := backend.NewClaims(k.from.Caller.Scope, string(allow.DecisionID), &k.event, decided, decided.Add(backend.CallLife))
	claims.CapID = allow.CapID
	return k.signer.Sign(backend.Call{
		Claims: claims, Audience: v.Audience, Tool: k.request.Tool, Resources: v.Resources, Purpose: v.Purpose, ParamsDigest: backend.Digest(v.Allowed),
	})
}
