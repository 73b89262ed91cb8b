package audit

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"database/sql"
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
	// published is each scope's latest checkpoint on the bus. Only publishCheckpoints uses it.
	published map[writv1.Scope]auditlog.Checkpoint
}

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
	return &notary{signer: signer, publicKey: public, published: map[writv1.Scope]auditlog.Checkpoint{}}, err
}

func (l *scopeLog) checkpoint() auditlog.Checkpoint {
	return auditlog.Checkpoint{Scope: l.scope, Size: l.size(), Root: l.tree.Root(), First: l.oldest, Time: writv1.Now()}
}

func (s *Service) checkpoint(ctx context.Context, caller writv1.Caller, _ *writv1.Empty) (*writv1.AuditCheckpointReply, error) {
	return view(ctx, s.db, caller.Scope, func(l *scopeLog) (*writv1.AuditCheckpointReply, error) {
		signed, err := l.checkpoint().Sign(s.notary.signer)
		return &writv1.AuditCheckpointReply{Checkpoint: signed, PublicKey: s.notary.publicKey}, err
	})
}

func (s *Service) publishCheckpoints(ctx context.Context) error {
	var due []auditlog.Checkpoint
	err := s.db.Read(ctx, func(tx *sqldb.Tx) error {
		due = nil
		return tx.Each(`SELECT scope, size, oldest, edge FROM audit_logs`, nil, func(rows *sql.Rows) (err error) {
			var l scopeLog
			var size int64
			var edge []byte
			if err = rows.Scan(&l.scope, &size, &l.oldest, &edge); err != nil {
				return err
			}
			if last := s.notary.published[l.scope]; last.Size == size && last.First == l.oldest && last.Time.Add(checkpointRepeat) > writv1.Now() {
				return nil
			}
			if l.tree, err = auditlog.ParseTree(size, edge); err == nil {
				due = append(due, l.checkpoint())
			}
			return err
		})
	})
	if err != nil {
		return err
	}
	for _, checkpoint := range due {
		signed, err := checkpoint.Sign(s.notary.signer)
		if err == nil {
			err = s.bus.Services.Publish(api.CheckpointSubject(checkpoint.Scope), []byte(signed))
		}
		if err != nil {
			return err
		}
		s.notary.published[checkpoint.Scope] = checkpoint
	}
	return nil
}

func (s *Service) prove(ctx context.Context, caller writv1.Caller, r *writv1.AuditProveRequest) (*writv1.AuditProof, error) {
	return view(ctx, s.db, caller.Scope, func(l *scopeLog) (*writv1.AuditProof, error) {
		e, err := l.first(&writv1.AuditQueryRequest{EventID: r.EventID})
		if err != nil {
			return nil, err
		}
		if e == nil {
			return nil, writv1.NotFound.Errorf("the log of %s holds no event %.60q", l.scope, r.EventID)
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
		proof.Checkpoint, err = l.checkpoint().Sign(s.notary.signer)
		return proof, err
	})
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
