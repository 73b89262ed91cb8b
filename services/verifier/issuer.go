package verifier

import (
	"context"
	"slices"

	"github.com/writ/writ/internal/domain/decisionid"
	"github.com/writ/writ/internal/domain/mask"
	"github.com/writ/writ/internal/platform/bus"
	"github.com/writ/writ/internal/platform/invalidation"
	"github.com/writ/writ/pkg/api"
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

// toolHosts lists the tools of each of a scope's tool hosts. Live credentials of one name list the same tools.
type toolHosts map[string][]writv1.ToolName

func (h toolHosts) admit(caller writv1.Caller, tool writv1.ToolName) error {
	if tools := h[caller.Name]; caller.Role == writv1.RoleAdmin || slices.Contains(tools, writv1.AnyTool) || slices.Contains(tools, tool) {
		return nil
	}
	return writv1.Forbidden.Errorf("the credential of %s does not list the tool %.128q", caller.Name, tool)
}

func newHostCache(b *bus.Bus) *invalidation.ScopeCache[toolHosts] {
	return &invalidation.ScopeCache[toolHosts]{
		Named: (*writv1.ViewChange).GetCredentials,
		Load: func(scope writv1.Scope) (toolHosts, error) {
			list, err := bus.Call(context.Background(), b, b.As(scope), api.CredentialList, &writv1.Empty{})
			hosts := toolHosts{}
			for _, credential := range list.GetCredentials() {
				if credential.Role == writv1.RoleTool && !credential.Revoked {
					hosts[credential.Name] = credential.Tools
				}
			}
			return hosts, err
		},
	}
}
