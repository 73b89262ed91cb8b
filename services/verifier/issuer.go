package verifier

import (
	"context"

	"github.com/writ/writ/internal/domain/decisionid"
	"github.com/writ/writ/internal/domain/mask"
	"github.com/writ/writ/internal/platform/bus"
	"github.com/writ/writ/proto/writv1"
)

// maxSkew is how far the verifier's clock may be from the issuer's, which set every expiry.
const maxSkew = 30 * writv1.Second

// issuerState is the issuer's last word on the keys and the time.
type issuerState struct {
	decisions decisionid.Key
	masker    mask.Masker
	skew      writv1.Duration
}

func (s *Service) askIssuer(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, bus.Timeout)
	defer cancel()
	keys, err := bus.Ask(ctx, s.bus, bus.Keys, &writv1.Empty{})
	if err == nil {
		now := writv1.Now()
		s.issuer.Store(&issuerState{decisionid.NewKey(keys.Decision), mask.Masker{Key: keys.Digest}, writv1.Duration(max(now-keys.Now, keys.Now-now))})
	}
	return err
}

func (s *Service) keys(ctx context.Context) (*issuerState, error) {
	if s.issuer.Load() == nil {
		if err := s.askIssuer(ctx); err != nil {
			return nil, err
		}
	}
	state := s.issuer.Load()
	if state.skew > maxSkew {
		return nil, writv1.Unavailable.Errorf("the verifier's clock is %s from the issuer's, and the limit is %s", state.skew, maxSkew)
	}
	return state, nil
}
