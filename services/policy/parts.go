package policy

import (
	"context"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/internal/platform/sqldb"
	"github.com/writ/writ/proto/writv1"
)

// A bundle that no message can hold arrives in parts. They wait in the database, as each may reach another instance.

const (
	partLife = 10 * writv1.Minute
	// maxWaitingBytes bounds a scope's parts. The oldest make room for new ones.
	maxWaitingBytes = 2 * policy.MaxBundleBytes
	maxParts        = 64
)

func (s *Service) upload(ctx context.Context, caller writv1.Caller, request *writv1.PolicyUploadRequest) (*writv1.PolicyUploadReply, error) {
	part, err := proto.Marshal(&writv1.StoredBundle{Files: request.Files})
	if err != nil {
		return nil, err
	}
	if len(part) > policy.MaxBundleBytes {
		return nil, errBundleTooLarge
	}
	scope, digest := string(caller.Scope), policy.Digest(request.Files)
	return &writv1.PolicyUploadReply{Part: digest}, s.db.Write(ctx, func(tx *sqldb.Tx) error {
		err := tx.Exec(`INSERT INTO policy_parts (scope, digest, stored_at, part) VALUES ($1, $2, $3, $4)
			ON CONFLICT (scope, digest) DO UPDATE SET stored_at = excluded.stored_at`, scope, string(digest), int64(writv1.Now()), part)
		if err != nil {
			return err
		}
		return tx.Exec(`DELETE FROM policy_parts WHERE scope = $1 AND digest IN (SELECT digest FROM (
			SELECT digest, SUM(LENGTH(part)) OVER (ORDER BY stored_at DESC) AS bytes FROM policy_parts WHERE scope = $1) newer WHERE bytes > $2)`,
			scope, int64(maxWaitingBytes))
	})
}

var errBundleTooLarge = writv1.TooLarge.Errorf("a bundle may hold %d MiB", policy.MaxBundleBytes>>20)

// assemble joins each file's texts from the parts, in order, and then from last.
func (s *Service) assemble(ctx context.Context, scope writv1.Scope, parts []writv1.Digest, last map[string]string) (map[string]string, error) {
	if len(parts) == 0 {
		return last, nil
	}
	if len(parts) > maxParts {
		return nil, writv1.TooLarge.Errorf("a bundle may have %d parts", maxParts)
	}
	texts, size := map[string][]string{}, 0
	for _, digest := range parts {
		part, err := s.part(ctx, scope, digest)
		if err != nil {
			return nil, err
		}
		for name, text := range part.Files {
			texts[name], size = append(texts[name], text), size+len(text)
		}
		if size > policy.MaxBundleBytes {
			return nil, errBundleTooLarge
		}
	}
	for name, text := range last {
		texts[name] = append(texts[name], text)
	}
	files := make(map[string]string, len(texts))
	for name, pieces := range texts {
		files[name] = strings.Join(pieces, "")
	}
	return files, nil
}

func (s *Service) part(ctx context.Context, scope writv1.Scope, digest writv1.Digest) (*writv1.StoredBundle, error) {
	part := &writv1.StoredBundle{}
	return part, s.db.Read(ctx, func(tx *sqldb.Tx) error {
		var body []byte
		found, err := tx.Get(`SELECT part FROM policy_parts WHERE scope = $1 AND digest = $2`, []any{string(scope), string(digest)}, &body)
		if err != nil {
			return err
		}
		if !found {
			return writv1.NotFound.Errorf("the part %.80q was not uploaded, or is no longer kept", digest)
		}
		return proto.Unmarshal(body, part)
	})
}

func (s *Service) dropOldParts(ctx context.Context) error {
	return s.db.Write(ctx, func(tx *sqldb.Tx) error {
		return tx.Exec(`DELETE FROM policy_parts WHERE stored_at < $1`, int64(writv1.Now().Add(-partLife)))
	})
}
