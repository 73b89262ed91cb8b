package policy

import (
	"context"

	"github.com/writ/writ/internal/platform/sqldb"
	"github.com/writ/writ/proto/writv1"
)

func (s *Service) scopes(ctx context.Context, _ *writv1.Empty) (*writv1.ScopeListReply, error) {
	reply := &writv1.ScopeListReply{}
	return reply, s.db.Read(ctx, func(tx *sqldb.Tx) (err error) {
		reply.Scopes, err = sqldb.Column[writv1.Scope](tx, `SELECT scope FROM policy_scopes`)
		return err
	})
}
