package backend

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-json-experiment/json"

	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

const (
	// keysLife is how long a withdrawn key can still be trusted.
	keysLife = 30 * time.Second
	// maxSkew is how far ahead of this machine's clock writ's may be.
	maxSkew      = 30 * time.Second
	fetchTimeout = 5 * time.Second
	// maxTokenBytes is the most that an answer from writ holds.
	maxTokenBytes = api.MaxMessageBytes
)

// Keys are one scope's public keys, fetched when they are needed. They are safe for concurrent use.
type Keys struct {
	url    string
	scope  writv1.Scope
	client *http.Client

	latest atomic.Pointer[keySet]
	// fetching admits one fetch at a time, however many made-up tokens arrive.
	fetching chan struct{}
}

type keySet struct {
	jose.JSONWebKeySet
	asked time.Time
}

// NewKeys takes the address of a writ gateway, which should be https unless it is on this machine, and the one
// scope whose tokens to accept. A nil client is http.DefaultClient.
func NewKeys(gateway string, scope writv1.Scope, client *http.Client) *Keys {
	return &Keys{
		url: strings.TrimRight(gateway, "/") + api.KeySetPath(scope), scope: scope,
		client: cmp.Or(client, http.DefaultClient), fetching: make(chan struct{}, 1),
	}
}

// OpenExport gives what an exported ticket says, if it is genuine and has not expired. Package offline goes on
// to check a call against it.
func (k *Keys) OpenExport(ctx context.Context, token writv1.Token) (*Export, error) {
	export := &Export{}
	if err := k.open(ctx, token, TypeExport, export); err != nil {
		return nil, err
	}
	return export, nil
}

func (k *Keys) open(ctx context.Context, token writv1.Token, tokenType string, into interface{ claims() *Claims }) error {
	if len(token) > maxTokenBytes {
		return writv1.TooLarge.Errorf("the token has %d bytes and the limit is %d", len(token), maxTokenBytes)
	}
	signed, err := jose.ParseSignedCompact(token.Reveal(), []jose.SignatureAlgorithm{jose.EdDSA})
	if err != nil || signed.Signatures[0].Protected.ExtraHeaders[jose.HeaderType] != tokenType {
		return writv1.Unauthenticated.Errorf("the token is missing, or is not a JWT of the type %s", tokenType)
	}
	set, err := k.holding(ctx, signed.Signatures[0].Protected.KeyID)
	if err != nil {
		return writv1.Unavailable.Errorf("writ's keys could not be fetched: %v", err)
	}
	payload, err := signed.Verify(set)
	if err != nil || json.Unmarshal(payload, into) != nil || into.claims().Issuer != issuer(k.scope) {
		return writv1.Unauthenticated.Errorf("the token was not signed by a key of %s", k.scope)
	}
	switch claims := into.claims(); {
	case !time.Now().Before(claims.Expiry()):
		return writv1.Expired.Errorf("the token expired at %s", writv1.At(claims.Expiry()))
	case time.Until(time.Unix(claims.IssuedAt, 0)) > maxSkew:
		return writv1.Unavailable.Errorf("this machine's clock is more than %s behind writ's", maxSkew)
	}
	return nil
}

// holding gives keys that either hold the id or were asked for after the call began, as a rotation requires.
func (k *Keys) holding(ctx context.Context, id string) (*jose.JSONWebKeySet, error) {
	began := time.Now()
	if set := k.latest.Load(); set != nil && began.Sub(set.asked) < keysLife && len(set.Key(id)) > 0 {
		return &set.JSONWebKeySet, nil
	}
	select {
	case k.fetching <- struct{}{}:
		defer func() { <-k.fetching }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	set := k.latest.Load()
	if set == nil || set.asked.Before(began) {
		set = &keySet{asked: time.Now()}
		if err := k.fetch(ctx, &set.JSONWebKeySet); err != nil {
			return nil, err
		}
		k.latest.Store(set)
	}
	return &set.JSONWebKeySet, nil
}

func (k *Keys) fetch(ctx context.Context, into *jose.JSONWebKeySet) error {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, k.url, nil)
	if err != nil {
		return err
	}
	response, err := k.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered %s", k.url, response.Status)
	}
	return json.UnmarshalRead(io.LimitReader(response.Body, 1<<20), into)
}
