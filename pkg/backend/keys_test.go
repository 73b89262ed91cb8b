package backend_test

import (
	"context"
	"crypto/ed25519"
	"errors"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-json-experiment/json"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/platform/signing"
	"github.com/writ/writ/internal/platform/sqldb"
	"github.com/writ/writ/internal/server/stack"
	"github.com/writ/writ/internal/testing/pgtest"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/backend"
	"github.com/writ/writ/pkg/writtest"
	"github.com/writ/writ/proto/writv1"
)

func TestOldKeysVerifyUntilTheyAreDropped(t *testing.T) {
	pgtest.EachEngine(t, func(t *testing.T, source sqldb.Source) {
		server, err := stack.Start(t.Context(), stack.Config{Data: t.TempDir(), Database: source.URL})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(server.Close)
		t.Setenv("WRIT_TEST_SERVER", server.HTTPURL)
		t.Setenv("WRIT_TEST_NATS", server.NATSURL)
		t.Setenv("WRIT_TEST_TOKEN", server.AdminToken.Reveal())
		s := open(writtest.Start(t, policy))
		// unaware is a back end that fetches the keys only now.
		unaware := func(token writv1.Token) error {
			_, err := backend.NewGuard(backend.NewKeys(s.HTTPURL, s.Scope, nil), "payments", anyUse).Check(t.Context(), token, "sam", "refund", writv1.JSON(params))
			return err
		}
		tokens := []writv1.Token{s.verify("refund", params).CallToken}
		is(t, "the first key", s.check(tokens[0]), nil)
		for _, drop := range []bool{false, false, true} {
			id := writtest.Do(s.Writ, s.Admin(), api.KeyRotate, &writv1.KeyRotateRequest{DropOld: drop}).KeyID
			for _, old := range tokens {
				if err := unaware(old); errors.Is(err, writv1.Unauthenticated) != drop || (!drop && err != nil) {
					t.Errorf("an old key's token, with drop_old %v: %v", drop, err)
				}
			}
			token := s.verify("refund", params).CallToken
			signed, err := jose.ParseSignedCompact(token.Reveal(), []jose.SignatureAlgorithm{jose.EdDSA})
			if err != nil || signed.Signatures[0].Header.KeyID != id {
				t.Errorf("the next token was not signed by the new key: %v", err)
			}
			is(t, "a back end that holds the old keys", s.check(token), nil)
			tokens = append(tokens, token)
		}
	})
}

// publisher stands in for the gateway where the clock is a test's own.
type publisher struct {
	seeds [][]byte
	down  bool
}

func (p *publisher) RoundTrip(*http.Request) (*http.Response, error) {
	if p.down {
		return nil, errors.New("the gateway is down")
	}
	var set jose.JSONWebKeySet
	for _, seed := range p.seeds {
		set.Keys = append(set.Keys, signing.JWK(signing.Public(seed)))
	}
	answer := httptest.NewRecorder()
	err := json.MarshalWrite(answer, set)
	return answer.Result(), err
}

type rig struct {
	*publisher
	shop
	signer *signing.Signer
	minted int
}

func newRig() *rig {
	r := &rig{publisher: &publisher{seeds: [][]byte{make([]byte, ed25519.SeedSize)}}}
	r.signer, _ = signing.NewSigner(r.seeds[0], backend.TypeCall)
	r.guard = backend.NewGuard(backend.NewKeys("http://127.0.0.1", "a/b", &http.Client{Transport: r.publisher}), "payments", nil)
	return r
}

func (r *rig) mint(scope writv1.Scope, at writv1.Time) writv1.Token {
	r.minted++
	parsed, _ := jsonvalue.ParseObject([]byte(params))
	token, _ := r.signer.Sign(backend.Call{
		Claims:   backend.NewClaims(scope, strconv.Itoa(r.minted), &writv1.Event{UserID: "sam"}, at, at.Add(backend.CallLife)),
		Audience: "payments", Tool: "refund", ParamsDigest: backend.Digest(parsed),
	})
	return token
}

func TestTimeEndsTokensAndTrustInAKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig()
		used, late := r.mint("a/b", writv1.Now()), r.mint("a/b", writv1.Now())
		is(t, "a fresh token", r.check(used), nil)
		is(t, "another scope's name", r.check(r.mint("a/c", writv1.Now())), writv1.Unauthenticated)
		is(t, "a token from the future", r.check(r.mint("a/b", writv1.Now().Add(writv1.Minute))), writv1.Unavailable)

		time.Sleep(29 * time.Second)
		r.down = true
		is(t, "a reuse in the last second", r.check(used), writv1.AlreadyDecided)
		time.Sleep(time.Second)
		is(t, "keys that cannot be renewed", r.check(r.mint("a/b", writv1.Now())), writv1.Unavailable)
		r.down = false
		is(t, "a token after 30 seconds", r.check(late), writv1.Expired)

		r.seeds = nil
		time.Sleep(30 * time.Second)
		is(t, "a withdrawn key", r.check(r.mint("a/b", writv1.Now())), writv1.Unauthenticated)
	})
}

func FuzzNoTextPassesForAToken(f *testing.F) {
	r := newRig()
	f.Add(r.mint("a/b", 0).Reveal())
	f.Add("e30.e30.")
	f.Fuzz(func(t *testing.T, token string) {
		if r.check(writv1.Token(token)) == nil {
			t.Error("it passed")
		}
	})
}

func BenchmarkSign(b *testing.B) {
	for r := newRig(); b.Loop(); {
		r.mint("a/b", 0)
	}
}

func BenchmarkSignAndCheck(b *testing.B) {
	for r := newRig(); b.Loop(); {
		if err := r.check(r.mint("a/b", writv1.Now())); err != nil {
			b.Fatal(err)
		}
	}
}

func anyUse(context.Context, string, time.Time) (bool, error) { return true, nil }
