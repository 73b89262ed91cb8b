package policy

import (
	"cmp"
	"context"

	"google.golang.org/protobuf/proto"

	"github.com/writ/writ/internal/journal"
	"github.com/writ/writ/internal/outbox"
	"github.com/writ/writ/internal/sqldb"
	"github.com/writ/writ/pkg/policy"
	"github.com/writ/writ/proto/writv1"
)

func (s *Service) push(ctx context.Context, caller writv1.Caller, request *writv1.PolicyPushRequest) (*writv1.PolicyPushReply, error) {
	size := 0
	for name, text := range request.Files {
		size += len(name) + len(text)
	}
	if size > policy.MaxBundleBytes {
		return nil, writv1.TooLarge.Errorf("the bundle has %d bytes and the limit is %d MiB", size, policy.MaxBundleBytes>>20)
	}
	compiled, err := s.compiler.Compile(request.Files)
	if err != nil {
		return nil, writv1.InvalidRequest.Errorf("%v", err)
	}
	s.latest.Store(caller.Scope, compiled)

	var version writv1.PolicyVersion
	var entry outbox.Entry
	err = s.db.Write(ctx, func(tx *sqldb.Tx) (err error) {
		var events []*writv1.Event
		if version, events, err = activate(tx, caller, request.Files); err != nil {
			return err
		}
		entry, err = s.outbox.Add(tx, &writv1.OutboxEntry{
			Batches: journal.Pack(caller.Scope, events),
			Change:  &writv1.ViewChange{Policies: []writv1.Scope{caller.Scope}},
		})
		return err
	})
	if err != nil {
		return nil, err
	}
	return &writv1.PolicyPushReply{Version: version}, s.outbox.Deliver(entry)()
}

// activate stores the files as the next version, unless they are the active one.
func activate(tx *sqldb.Tx, caller writv1.Caller, files map[string]string) (version writv1.PolicyVersion, events []*writv1.Event, err error) {
	scope, digest := string(caller.Scope), policy.Digest(files)
	same, err := tx.Get(`SELECT b.version FROM policy_scopes s JOIN policy_bundles b ON b.scope = s.scope AND b.version = s.active
		WHERE s.scope = $1 AND b.digest = $2`, []any{scope, string(digest)}, &version)
	if err != nil || same {
		return version, nil, err
	}
	if _, err := tx.Get(`SELECT COALESCE(MAX(version), 0) + 1 FROM policy_bundles WHERE scope = $1`, []any{scope}, &version); err != nil {
		return 0, nil, err
	}
	body, err := proto.Marshal(&writv1.StoredBundle{Version: version, Files: files})
	if err != nil {
		return 0, nil, err
	}
	event := writv1.NewEvent(writv1.EventPolicyActivated, caller, writv1.Now())
	event.PolicyVersion, event.Digest = version, digest
	if err := tx.Exec(`INSERT INTO policy_bundles (scope, version, digest, created_at, caller, bundle) VALUES ($1, $2, $3, $4, $5, $6)`,
		scope, int64(version), string(digest), int64(event.Time), string(event.Caller), body); err != nil {
		return 0, nil, err
	}
	return version, []*writv1.Event{event}, tx.Exec(`INSERT INTO policy_scopes (scope, active, shadow) VALUES ($1, $2, 0)
		ON CONFLICT (scope) DO UPDATE SET active = excluded.active`, scope, int64(version))
}

func (s *Service) bundle(ctx context.Context, request *writv1.BundleRequest) (*writv1.StoredBundle, error) {
	stored := &writv1.StoredBundle{}
	return stored, s.db.Read(ctx, func(tx *sqldb.Tx) error {
		var active, shadow writv1.PolicyVersion
		if _, err := tx.Get(`SELECT active, shadow FROM policy_scopes WHERE scope = $1`, []any{string(request.Scope)}, &active, &shadow); err != nil {
			return err
		}
		var body []byte
		version := cmp.Or(request.Version, active)
		found, err := tx.Get(`SELECT bundle FROM policy_bundles WHERE scope = $1 AND version = $2`, []any{string(request.Scope), int64(version)}, &body)
		if err != nil {
			return err
		}
		if !found && version != 0 {
			return writv1.NotFound.Errorf("%s has no policy version %d", request.Scope, version)
		}
		err = proto.Unmarshal(body, stored)
		stored.Shadow = shadow
		return err
	})
}
