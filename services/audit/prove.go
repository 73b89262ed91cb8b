package audit

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/writ/writ/internal/platform/sqldb"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/auditlog"
	"github.com/writ/writ/proto/writv1"
)

const (
	// A checkpoint is published this often while its log changes, and at checkpointRepeat while it does not.
	checkpointInterval = time.Second
	checkpointRepeat   = writv1.Minute
	minSigningKeyBytes = 32
)

// notary signs checkpoints.
type notary struct {
	signer    note.Signer
	publicKey string
	// published has each scope whose checkpoint went out on the bus. Only publishCheckpoints uses it, and makes it.
	published map[writv1.Scope]publication
}

// publication is a log's extent when its checkpoint was last published, or failed to be.
type publication struct {
	extent
	time writv1.Time
}

type extent struct{ size, oldest int64 }

func newNotary(ctx context.Context, db *sqldb.DB, configured writv1.Token) (*notary, error) {
	secret := configured.Reveal()
	if secret == "" {
		err := db.Write(ctx, func(tx *sqldb.Tx) error {
			if err := tx.Exec(`INSERT INTO audit_signing_key (id, secret) VALUES (1, $1) ON CONFLICT (id) DO NOTHING`, rand.Text()+rand.Text()); err != nil {
				return err
			}
			_, err := tx.Get(`SELECT secret FROM audit_signing_key WHERE id = 1`, nil, &secret)
			return err
		})
		if err != nil {
			return nil, fmt.Errorf("reading the audit log's signing key: %w", err)
		}
	}
	if len(secret) < minSigningKeyBytes {
		return nil, fmt.Errorf("the audit log's signing key must be at least %d random characters", minSigningKeyBytes)
	}
	seed := sha256.Sum256([]byte("writ audit checkpoints v1\n" + secret))
	private, public, err := note.GenerateKey(bytes.NewReader(seed[:]), "writ")
	if err != nil {
		return nil, err
	}
	signer, err := note.NewSigner(private)
	return &notary{signer: signer, publicKey: public}, err
}

func (l *scopeLog) checkpoint() auditlog.Checkpoint {
	return auditlog.Checkpoint{Scope: l.scope, Size: l.size(), Root: l.tree.Root(), First: l.oldest, Time: writv1.Now()}
}

func (s *Service) checkpoint(ctx context.Context, caller writv1.Caller, _ *writv1.Empty) (*writv1.AuditCheckpointReply, error) {
	signed, err := s.sign(ctx, caller.Scope, nil)
	return &writv1.AuditCheckpointReply{Checkpoint: signed, PublicKey: s.notary.publicKey}, err
}

// sign is the only way to a signed checkpoint.
func (s *Service) sign(ctx context.Context, scope writv1.Scope, step logStep) (string, error) {
	checkpoint, err := s.attest(ctx, scope, step)
	if err != nil {
		return "", err
	}
	return checkpoint.Sign(s.notary.signer)
}

func (s *Service) publishCheckpoints(ctx context.Context) (err error) {
	logs, err := s.extents(ctx)
	if err != nil {
		return err
	}
	for scope, now := range logs {
		if last := s.notary.published[scope]; last.extent == now && last.time.Add(checkpointRepeat) > writv1.Now() {
			continue
		}
		signed, failure := s.sign(ctx, scope, nil)
		if failure == nil {
			failure = s.bus.Services.Publish(api.CheckpointSubject(scope), []byte(signed))
		}
		if failure == nil || errors.Is(failure, auditlog.ErrDamaged) {
			s.notary.published[scope] = publication{now, writv1.Now()}
		}
		err = errors.Join(err, failure)
	}
	return err
}

// extents lists the logs. One that the witness knows and the database does not is there, and empty.
func (s *Service) extents(ctx context.Context) (map[writv1.Scope]extent, error) {
	if s.notary.published == nil {
		scopes, err := s.witness.scopes(ctx)
		if err != nil {
			return nil, err
		}
		s.notary.published = map[writv1.Scope]publication{}
		for _, scope := range scopes {
			s.notary.published[scope] = publication{}
		}
	}
	logs := map[writv1.Scope]extent{}
	for scope := range s.notary.published {
		logs[scope] = extent{}
	}
	return logs, s.db.Read(ctx, func(tx *sqldb.Tx) error {
		return tx.Each(`SELECT scope, size, oldest FROM audit_logs`, nil, func(rows *sql.Rows) error {
			var scope writv1.Scope
			var log extent
			_ = rows.Scan(&scope, &log.size, &log.oldest) // Signing reports a damaged row, for that scope alone.
			logs[scope] = log
			return nil
		})
	})
}

func (s *Service) prove(ctx context.Context, caller writv1.Caller, r *writv1.AuditProveRequest) (*writv1.AuditProof, error) {
	var proof *writv1.AuditProof
	signed, err := s.sign(ctx, caller.Scope, func(l *scopeLog) (_ int64, err error) {
		proof, err = l.prove(r.EventID)
		return 0, err
	})
	if err != nil {
		return nil, err
	}
	proof.Checkpoint = signed
	return proof, nil
}

// prove gives a proof that lacks only its checkpoint.
func (l *scopeLog) prove(id writv1.EventID) (*writv1.AuditProof, error) {
	e, err := l.first(&writv1.AuditQueryRequest{EventID: id})
	if err != nil {
		return nil, err
	}
	if e == nil {
		return nil, writv1.NotFound.Errorf("the log of %s holds no event %.60q", l.scope, id)
	}
	before, line, err := l.upTo(e.Index)
	if err != nil {
		return nil, err
	}
	path, err := tlog.ProveRecord(l.size(), e.Index, l.hashesAround(before))
	if err != nil {
		return nil, err
	}
	if tlog.CheckRecord(path, l.size(), l.tree.Root(), e.Index, tlog.RecordHash(line)) != nil {
		return nil, writv1.Unavailable.Errorf("the stored events do not lead to the log's root, so event %d cannot be proved: run writ audit verify", e.Index)
	}
	proof := &writv1.AuditProof{WritAuditProof: auditlog.ProofVersion, Event: string(line)}
	for _, hash := range path {
		proof.Path = append(proof.Path, hash.String())
	}
	return proof, nil
}

// hashesAround gives the hashes that prove the event that follows a tree. Those to its left are that tree's edge,
// so a proof needs nothing that retention has dropped. Each of the others is worked out from the block it ends in.
func (l *scopeLog) hashesAround(before *auditlog.Tree) tlog.HashReaderFunc {
	return func(indexes []int64) (hashes []tlog.Hash, err error) {
		for _, stored := range indexes {
			level, n := tlog.SplitStoredHashIndex(stored)
			end := (n + 1) << level
			if end <= before.Size() {
				hashes = append(hashes, before.Subtree(level))
				continue
			}
			tree, line, err := l.upTo(end - 1)
			if err != nil {
				return nil, err
			}
			hashes = append(hashes, tree.Completed(tlog.RecordHash(line), level))
		}
		return hashes, nil
	}
}
