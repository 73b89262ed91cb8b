package policy

import (
	"context"

	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/internal/platform/journal"
	"github.com/writ/writ/internal/platform/outbox"
	"github.com/writ/writ/internal/platform/sqldb"
	"github.com/writ/writ/proto/writv1"
)

func (s *Service) push(ctx context.Context, caller writv1.Caller, request *writv1.PolicyPushRequest) (*writv1.PolicyPushReply, error) {
	var err error
	if request.Files, err = s.assemble(ctx, caller.Scope, request.Parts, request.Files); err != nil {
		return nil, err
	}
	if err := s.check(caller.Scope, request.Files); err != nil {
		return nil, err
	}
	digest := policy.Digest(request.Files)
	after, err := s.change(ctx, caller, func(c *scopeChange) error {
		version, err := c.store(request.Files, digest)
		if err != nil {
			return err
		}
		return c.replaceActive(version)
	})
	return &writv1.PolicyPushReply{Version: after.active}, err
}

func (s *Service) activate(ctx context.Context, caller writv1.Caller, request *writv1.PolicyActivateRequest) (*writv1.PolicyPushReply, error) {
	if err := s.checkStored(ctx, caller.Scope, request.Version); err != nil {
		return nil, err
	}
	after, err := s.change(ctx, caller, func(c *scopeChange) error { return c.replaceActive(request.Version) })
	return &writv1.PolicyPushReply{Version: after.active}, err
}

// rollback leaves each version's replaced as it is, so that doing it again goes further back.
func (s *Service) rollback(ctx context.Context, caller writv1.Caller, _ *writv1.Empty) (*writv1.PolicyPushReply, error) {
	var from, to writv1.PolicyVersion
	err := s.db.Read(ctx, func(tx *sqldb.Tx) error {
		_, err := tx.Get(`SELECT b.version, b.replaced FROM policy_scopes s JOIN policy_bundles b ON b.scope = s.scope AND b.version = s.active
			WHERE s.scope = $1`, []any{string(caller.Scope)}, &from, &to)
		return err
	})
	if err != nil {
		return nil, err
	}
	if to == 0 {
		return nil, writv1.NotFound.Errorf("%s had no policy before the active one", caller.Scope)
	}
	if err := s.checkStored(ctx, caller.Scope, to); err != nil {
		return nil, err
	}
	after, err := s.change(ctx, caller, func(c *scopeChange) error {
		// Finding the rollback already made is no conflict: a transaction may run again after it committed.
		if c.active != from && c.active != to {
			return writv1.Unavailable.Errorf("version %d was activated meanwhile", c.active)
		}
		c.active = to
		return nil
	})
	return &writv1.PolicyPushReply{Version: after.active}, err
}

func (s *Service) shadow(ctx context.Context, caller writv1.Caller, request *writv1.PolicyShadowRequest) (*writv1.PolicyShadowReply, error) {
	var err error
	if request.Files, err = s.assemble(ctx, caller.Scope, request.Parts, request.Files); err != nil {
		return nil, err
	}
	switch files, stored := len(request.Files) > 0, request.Version != 0; {
	case files && !stored && !request.Stop:
		err = s.check(caller.Scope, request.Files)
	case stored && !files && !request.Stop:
		err = s.checkStored(ctx, caller.Scope, request.Version)
	case files || stored || !request.Stop:
		err = writv1.InvalidRequest.Errorf("give one of files, version and stop")
	}
	if err != nil {
		return nil, err
	}
	digest := policy.Digest(request.Files)
	after, err := s.change(ctx, caller, func(c *scopeChange) (err error) {
		version := request.Version
		if len(request.Files) > 0 {
			version, err = c.store(request.Files, digest)
		}
		c.shadow = version
		if err == nil && version != 0 && version == c.active {
			return writv1.InvalidRequest.Errorf("that is version %d, which is the active one", version)
		}
		return err
	})
	return &writv1.PolicyShadowReply{Version: after.shadow}, err
}

// check refuses files that do not load.
func (s *Service) check(scope writv1.Scope, files map[string]string) error {
	size := 0
	for name, text := range files {
		size += len(name) + len(text)
	}
	if size > policy.MaxBundleBytes {
		return writv1.TooLarge.Errorf("the bundle has %d bytes and the limit is %d MiB", size, policy.MaxBundleBytes>>20)
	}
	compiled, err := s.compiler.Compile(files)
	if err == nil {
		err = compiled.Misleading()
	}
	if err != nil {
		return writv1.InvalidRequest.Errorf("%v", err)
	}
	compiled.Prepare() // So that no call which follows the push waits for it in this process.
	s.latest.Store(scope, compiled)
	return nil
}

// checkStored loads a version again, as it may have been stored by a release that took more.
func (s *Service) checkStored(ctx context.Context, scope writv1.Scope, version writv1.PolicyVersion) error {
	stored, err := s.bundle(ctx, &writv1.BundleRequest{Scope: scope, Version: version})
	if err != nil {
		return err
	}
	return s.check(scope, stored.Files)
}

// scopeChange is one transaction on a scope's versions.
type scopeChange struct {
	tx     *sqldb.Tx
	caller writv1.Caller
	now    writv1.Time
	inForce
}

// change lets edit choose the versions in force, and returns once no verifier can decide without them.
func (s *Service) change(ctx context.Context, caller writv1.Caller, edit func(*scopeChange) error) (after inForce, err error) {
	var entry outbox.Entry
	err = s.db.Write(ctx, func(tx *sqldb.Tx) error {
		before, err := readInForce(tx, caller.Scope)
		if err != nil {
			return err
		}
		c := &scopeChange{tx, caller, writv1.Now(), before}
		if err := edit(c); err != nil {
			return err
		}
		events, err := c.save(before)
		if err != nil {
			return err
		}
		after = c.inForce
		entry, err = s.outbox.Add(tx, &writv1.OutboxEntry{
			Batches: journal.Pack(caller.Scope, events),
			Change:  &writv1.Invalidation{Policies: []writv1.Scope{caller.Scope}},
		})
		return err
	})
	if err != nil {
		return after, err
	}
	return after, s.outbox.Deliver(entry)()
}

func (c *scopeChange) replaceActive(version writv1.PolicyVersion) error {
	replaced := c.active
	c.active = version
	if version == replaced {
		return nil
	}
	return c.tx.Exec(`UPDATE policy_bundles SET replaced = $1 WHERE scope = $2 AND version = $3`,
		int64(replaced), string(c.caller.Scope), int64(version))
}

// save writes the versions in force, and gives an event for each change.
func (c *scopeChange) save(before inForce) (events []*writv1.Event, err error) {
	scope := string(c.caller.Scope)
	if c.shadow == c.active {
		c.shadow = 0
	}
	digests := map[writv1.PolicyVersion]writv1.Digest{}
	for _, version := range []writv1.PolicyVersion{before.active, before.shadow, c.shadow, c.active} {
		if version == 0 {
			continue
		}
		// Writing the row also keeps retention from deleting it meanwhile.
		var digest writv1.Digest
		found, err := c.tx.Get(`UPDATE policy_bundles SET used_at = $1 WHERE scope = $2 AND version = $3 RETURNING digest`,
			[]any{int64(c.now), scope, int64(version)}, &digest)
		if err != nil {
			return nil, err
		}
		if !found {
			return nil, noVersion(c.caller.Scope, version)
		}
		digests[version] = digest
	}
	record := func(kind writv1.EventKind, version, unless writv1.PolicyVersion) {
		if version != 0 && version != unless {
			event := writv1.NewEvent(kind, c.caller, c.now)
			event.PolicyVersion, event.Digest = version, digests[version]
			events = append(events, event)
		}
	}
	record(writv1.EventShadowEnded, before.shadow, c.shadow)
	record(writv1.EventShadowStarted, c.shadow, before.shadow)
	record(writv1.EventPolicyActivated, c.active, before.active)
	return events, c.tx.Exec(`INSERT INTO policy_scopes (scope, active, shadow) VALUES ($1, $2, $3)
		ON CONFLICT (scope) DO UPDATE SET active = excluded.active, shadow = excluded.shadow`, scope, int64(c.active), int64(c.shadow))
}
