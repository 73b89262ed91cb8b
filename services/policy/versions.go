package policy

import (
	"cmp"
	"context"
	"database/sql"
	"math"
	"strconv"

	"google.golang.org/protobuf/proto"

	"github.com/writ/writ/internal/platform/sqldb"
	"github.com/writ/writ/proto/writv1"
)

// inForce is the versions that verifiers evaluate. Zero is none.
type inForce struct{ active, shadow writv1.PolicyVersion }

func readInForce(tx *sqldb.Tx, scope writv1.Scope) (f inForce, err error) {
	_, err = tx.Get(`SELECT active, shadow FROM policy_scopes WHERE scope = $1`, []any{string(scope)}, &f.active, &f.shadow)
	return f, err
}

func noVersion(scope writv1.Scope, version writv1.PolicyVersion) error {
	return writv1.NotFound.Errorf("%s has no policy version %d", scope, version)
}

// store saves the files as the next version, unless they are the active one or the shadow.
func (c *scopeChange) store(files map[string]string, digest writv1.Digest) (version writv1.PolicyVersion, err error) {
	scope := string(c.caller.Scope)
	known, err := c.tx.Get(`SELECT version FROM policy_bundles WHERE scope = $1 AND version IN ($2, $3) AND digest = $4
		ORDER BY version = $2 DESC LIMIT 1`, []any{scope, int64(c.active), int64(c.shadow), string(digest)}, &version)
	if err != nil || known {
		return version, err
	}
	if _, err := c.tx.Get(`SELECT COALESCE(MAX(version), 0) + 1 FROM policy_bundles WHERE scope = $1`, []any{scope}, &version); err != nil {
		return 0, err
	}
	body, err := proto.Marshal(&writv1.StoredBundle{Version: version, Files: files})
	if err != nil {
		return 0, err
	}
	return version, c.tx.Exec(`INSERT INTO policy_bundles (scope, version, digest, created_at, caller, replaced, used_at, bundle)
		VALUES ($1, $2, $3, $4, $5, 0, $4, $6)`, scope, int64(version), string(digest), int64(c.now), string(c.caller.LogName()), body)
}

func (s *Service) bundle(ctx context.Context, request *writv1.BundleRequest) (*writv1.StoredBundle, error) {
	stored := &writv1.StoredBundle{}
	return stored, s.db.Read(ctx, func(tx *sqldb.Tx) error {
		current, err := readInForce(tx, request.Scope)
		if err != nil {
			return err
		}
		var body []byte
		version := cmp.Or(request.Version, current.active)
		found, err := tx.Get(`SELECT bundle FROM policy_bundles WHERE scope = $1 AND version = $2`, []any{string(request.Scope), int64(version)}, &body)
		if err != nil {
			return err
		}
		if !found && version != 0 {
			return noVersion(request.Scope, version)
		}
		err = proto.Unmarshal(body, stored)
		stored.Shadow = current.shadow
		return err
	})
}

func (s *Service) get(ctx context.Context, caller writv1.Caller, request *writv1.PolicyGetRequest) (*writv1.PolicyGetReply, error) {
	stored, err := s.bundle(ctx, &writv1.BundleRequest{Scope: caller.Scope, Version: request.Version})
	if err == nil && stored.Version == 0 {
		err = writv1.NotFound.Errorf("%s has no active policy", caller.Scope)
	}
	return &writv1.PolicyGetReply{Version: stored.Version, Files: stored.Files}, err
}

const (
	defaultPage = 100
	maxPage     = 1000
)

func (s *Service) list(ctx context.Context, caller writv1.Caller, request *writv1.PolicyListRequest) (*writv1.PolicyListReply, error) {
	limit := cmp.Or(request.Limit, defaultPage)
	if limit > maxPage {
		return nil, writv1.TooLarge.Errorf("limit may be at most %d", maxPage)
	}
	below, err := strconv.ParseInt(cmp.Or(request.Cursor, strconv.FormatInt(math.MaxInt64, 10)), 10, 64)
	if err != nil {
		return nil, writv1.InvalidRequest.Errorf("the cursor is not one that policy.list gave")
	}
	reply := &writv1.PolicyListReply{}
	err = s.db.Read(ctx, func(tx *sqldb.Tx) error {
		reply.Reset()
		current, err := readInForce(tx, caller.Scope)
		if err != nil {
			return err
		}
		return tx.Each(`SELECT version, created_at, caller, digest FROM policy_bundles WHERE scope = $1 AND version < $2 ORDER BY version DESC LIMIT $3`,
			[]any{string(caller.Scope), below, limit + 1}, func(rows *sql.Rows) error {
				v := &writv1.PolicyVersionInfo{}
				err := rows.Scan(&v.Version, &v.CreatedAt, &v.Caller, &v.Digest)
				v.Active, v.Shadow = v.Version == current.active, v.Version == current.shadow
				reply.Versions = append(reply.Versions, v)
				return err
			})
	})
	if int64(len(reply.Versions)) > limit {
		reply.Versions = reply.Versions[:limit]
		reply.Cursor = strconv.FormatInt(int64(reply.Versions[limit-1].Version), 10)
	}
	return reply, err
}

// prune deletes versions that have been out of force since the cutoff. It keeps each scope's highest, so that
// no number is given twice.
func (s *Service) prune(ctx context.Context, cutoff writv1.Time) error {
	return s.db.Write(ctx, func(tx *sqldb.Tx) error {
		return tx.Exec(`DELETE FROM policy_bundles WHERE used_at < $1
			AND NOT EXISTS (SELECT 1 FROM policy_scopes s WHERE s.scope = policy_bundles.scope AND policy_bundles.version IN (s.active, s.shadow))
			AND EXISTS (SELECT 1 FROM policy_bundles later WHERE later.scope = policy_bundles.scope AND later.version > policy_bundles.version)`, int64(cutoff))
	})
}
