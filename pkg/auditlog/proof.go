package auditlog

import (
	"fmt"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/writ/writ/proto/writv1"
)

// ProofVersion is the version of the format of a proof.
const ProofVersion = 1

// CheckProof gives the event that a proof shows to be in a log, and that log's checkpoint. A proof that fails
// gives a *Tampering.
func (k PublicKey) CheckProof(proof *writv1.AuditProof) (*writv1.Event, Checkpoint, error) {
	if proof.WritAuditProof != ProofVersion {
		return nil, Checkpoint{}, fmt.Errorf("the proof has format %d and this release reads %d", proof.WritAuditProof, ProofVersion)
	}
	checkpoint, err := k.Open(proof.Checkpoint)
	if err != nil {
		return nil, Checkpoint{}, &Tampering{Problem: err.Error()}
	}
	e, path := &writv1.Event{}, make(tlog.RecordProof, len(proof.Path))
	err = writv1.DecodeJSON([]byte(proof.Event), e)
	for i := 0; err == nil && i < len(path); i++ {
		path[i], err = tlog.ParseHash(proof.Path[i])
	}
	if err != nil || tlog.CheckRecord(path, checkpoint.Size, checkpoint.Root, e.Index, tlog.RecordHash([]byte(proof.Event))) != nil {
		return nil, Checkpoint{}, &Tampering{From: e.Index, To: e.Index, Problem: "the event and its path do not lead to the signed root: one of them was changed"}
	}
	return e, checkpoint, nil
}
