package gateway

import (
	"net/http"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-json-experiment/json"

	"github.com/writ/writ/internal/platform/bus"
	"github.com/writ/writ/internal/platform/signing"
	"github.com/writ/writ/proto/writv1"
)

// keySet serves a scope's public keys to anyone. Every scope has some, so the answer tells nobody which exist.
func (s *Service) keySet(w http.ResponseWriter, r *http.Request) {
	body, err := s.publicKeys(r)
	if err != nil {
		fail(w, err)
		return
	}
	respond(w, http.StatusOK, body)
}

func (s *Service) publicKeys(r *http.Request) ([]byte, error) {
	scope, err := writv1.ParseScope(r.PathValue("scope"))
	if err != nil {
		return nil, err
	}
	public, err := bus.Ask(r.Context(), s.bus, signing.PublicKeys, &writv1.SigningKeysRequest{Scope: scope})
	if err != nil {
		return nil, err
	}
	var set jose.JSONWebKeySet
	for _, key := range public.Keys {
		set.Keys = append(set.Keys, signing.JWK(key))
	}
	return json.Marshal(set)
}
