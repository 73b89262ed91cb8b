package audit

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/writ/writ/internal/platform/bus"
	"github.com/writ/writ/internal/platform/journal"
	"github.com/writ/writ/pkg/auditlog"
	"github.com/writ/writ/proto/writv1"
)

const (
	witnessBucket = "witness"
	witnessFormat = 1
)

// witness keeps on the bus what the service last signed about each log. Whoever can write only the database cannot
// change that, so before the service signs again it can tell whether the log has merely grown.
type witness struct {
	bus     *bus.Bus
	journal *journal.Journal
	bucket  jetstream.KeyValue
	// retains is set if retention is on. Only then is a log that the witness has never seen believed about where it starts.
	retains bool
}

// witnessed is the bucket's value for one scope.
type witnessed struct {
	Format int       `json:"writ_witness"`
	Size   int64     `json:"size"`
	Root   tlog.Hash `json:"root"`
	// Dropped counts the events that retention has dropped, and Missing those that have gone from the start in any way.
	Dropped int64 `json:"dropped"`
	Missing int64 `json:"missing"`
}

func openWitness(ctx context.Context, b *bus.Bus, events *journal.Journal, retention time.Duration) (*witness, error) {
	bucket, err := b.JetStream.CreateOrUpdateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: witnessBucket, Replicas: b.Replicas})
	if err != nil {
		return nil, fmt.Errorf("creating the witness's bucket: %w", err)
	}
	return &witness{bus: b, journal: events, bucket: bucket, retains: retention > 0}, nil
}

// get gives the revision 0 for a scope that the witness has never seen.
func (w *witness) get(ctx context.Context, scope writv1.Scope) (seen witnessed, revision uint64, err error) {
	entry, err := w.bucket.Get(ctx, scope.Subject())
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return seen, 0, nil
	}
	if err == nil {
		err = json.Unmarshal(entry.Value(), &seen)
	}
	if err == nil && seen.Format != witnessFormat {
		err = fmt.Errorf("it has format %d and this release reads %d", seen.Format, witnessFormat)
	}
	if err != nil {
		return seen, 0, fmt.Errorf("reading the witness of %s: %w", scope, err)
	}
	return seen, entry.Revision(), nil
}

// put fails with jetstream.ErrKeyRevisionMismatch unless the revision is the latest.
func (w *witness) put(ctx context.Context, scope writv1.Scope, seen witnessed, revision uint64) (uint64, error) {
	seen.Format = witnessFormat
	text, err := json.Marshal(seen)
	if err != nil {
		return 0, err
	}
	return w.bucket.Update(ctx, scope.Subject(), text, revision)
}

func (w *witness) scopes(ctx context.Context) (scopes []writv1.Scope, err error) {
	keys, err := w.bucket.Keys(ctx)
	if errors.Is(err, jetstream.ErrNoKeysFound) {
		return nil, nil
	}
	for _, key := range keys {
		scopes = append(scopes, writv1.Scope(strings.Replace(key, ".", "/", 1)))
	}
	return scopes, err
}

// reportAltered raises an alert in the log itself, which then cannot lose it without raising another.
func (w *witness) reportAltered(ctx context.Context, scope writv1.Scope, how string) error {
	w.bus.Log.Error().Str("scope", string(scope)).Msg("the audit log was altered: " + how)
	alert := writv1.NewEvent(writv1.EventAlert, w.bus.As(scope), writv1.Now())
	alert.Alert, alert.Detail = writv1.AlertLogAltered, how
	return w.journal.Record(ctx, scope, alert)
}

// A logStep runs on the snapshot that a checkpoint describes. It gives the index before which retention will now drop
// events, or 0. It may run more than once.
type logStep func(*scopeLog) (dropBefore int64, err error)

// attest gives the checkpoint that may be signed for a scope, once the witness has it. step may be nil.
func (s *Service) attest(ctx context.Context, scope writv1.Scope, step logStep) (auditlog.Checkpoint, error) {
	ctx, cancel := context.WithTimeout(ctx, bus.Timeout)
	defer cancel()
	for {
		checkpoint, err := s.tryAttest(ctx, scope, step)
		if raced := errors.Is(err, jetstream.ErrKeyRevisionMismatch); !raced {
			return checkpoint, err
		}
	}
}

func (s *Service) tryAttest(ctx context.Context, scope writv1.Scope, step logStep) (auditlog.Checkpoint, error) {
	before, revision, err := s.witness.get(ctx, scope)
	if err != nil {
		return auditlog.Checkpoint{}, err
	}
	var grew bool
	var dropBefore int64
	checkpoint, err := readLog(ctx, s.db, scope, func(l *scopeLog) (_ auditlog.Checkpoint, err error) {
		grew, err = l.extends(before.Size, before.Root)
		if err == nil && step != nil {
			dropBefore, err = step(l)
		}
		return l.checkpoint(), err
	})
	if err != nil || checkpoint.Size == 0 && revision == 0 {
		return checkpoint, err
	}
	if revision == 0 && s.witness.retains {
		before.Dropped = checkpoint.First
	}
	after := before
	after.Size, after.Root, after.Missing = checkpoint.Size, checkpoint.Root, checkpoint.First
	if !grew {
		after.Dropped = min(after.Dropped, checkpoint.First)
	}
	// A start that retention does not account for is not signed, so that verification finds the events missing.
	checkpoint.First = min(checkpoint.First, after.Dropped)
	after.Dropped = max(after.Dropped, dropBefore)

	if how := alteration(before, after, grew); how != "" {
		// A lagging replica may have answered the read. A write shows whether it did.
		revision, err = s.witness.put(ctx, scope, before, revision)
		if err == nil {
			err = s.witness.reportAltered(ctx, scope, how)
		}
	}
	if err == nil && after != before {
		_, err = s.witness.put(ctx, scope, after, revision)
	}
	return checkpoint, err
}

// alteration says what has happened to a log besides growth and retention, if anything has.
func alteration(before, after witnessed, grew bool) string {
	var findings []string
	if !grew {
		findings = append(findings, fmt.Sprintf("it had %d events with the root %s, and the %d that it has now do not go on from those: "+
			"it was restored, cut short or rewritten", before.Size, before.Root, after.Size))
	}
	if known := max(before.Dropped, before.Missing); after.Missing > known {
		findings = append(findings, fmt.Sprintf("events %d to %d are gone, and nothing shows that retention dropped them", known, after.Missing-1))
	}
	return strings.Join(findings, "; ")
}

// extends reports whether the log begins with the tree of that size and root. A log too damaged to prove it does not.
func (l *scopeLog) extends(size int64, root tlog.Hash) (bool, error) {
	if size == 0 || size >= l.size() {
		return size == 0 || size == l.size() && root == l.tree.Root(), nil
	}
	before, _, err := l.upTo(size)
	var proof tlog.TreeProof
	if err == nil {
		proof, err = tlog.ProveTree(l.size(), size, l.hashesAround(before))
	}
	if errors.Is(err, auditlog.ErrDamaged) {
		return false, nil
	}
	return err == nil && tlog.CheckTree(proof, l.size(), l.tree.Root(), size, root) == nil, err
}
