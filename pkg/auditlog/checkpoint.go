package auditlog

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/writ/writ/proto/writv1"
)

// Checkpoint is what the audit service signs about a log.
type Checkpoint struct {
	Scope writv1.Scope `json:"scope"`
	Size  int64        `json:"size"`
	Root  tlog.Hash    `json:"root"`
	// First is the index of the oldest event that retention has kept. Signing it makes a cut at the start visible.
	First int64       `json:"first"`
	Time  writv1.Time `json:"time"`
}

// The first three lines are the origin, size and root that transparency logs have in common.
const checkpointForm = "writ/audit/v1/%s\n%d\n%s\nfirst %d\ntime %s\n"

func (c Checkpoint) text() string {
	return fmt.Sprintf(checkpointForm, c.Scope, c.Size, c.Root, c.First, c.Time)
}

// Sign gives the checkpoint as a signed note.
func (c Checkpoint) Sign(signer note.Signer) (string, error) {
	signed, err := note.Sign(&note.Note{Text: c.text()}, signer)
	return string(signed), err
}

// PublicKey verifies checkpoints.
type PublicKey struct{ verifiers []note.Verifier }

// ParsePublicKey reads a key as the audit service gives it. Several, one a line, are each accepted, which lets
// checkpoints from before a change of key vouch for the log after it.
func ParsePublicKey(text string) (key PublicKey, err error) {
	for _, line := range slices.Compact(slices.Sorted(strings.FieldsSeq(asSent(text)))) {
		verifier, lineErr := note.NewVerifier(line)
		key.verifiers, err = append(key.verifiers, verifier), errors.Join(err, lineErr)
	}
	if err != nil || key.verifiers == nil {
		return PublicKey{}, errors.New("this is not an audit log's public key, which looks like writ+1a2b3c4d+AbC")
	}
	return key, nil
}

// Open checks a checkpoint's signature and reads it.
func (k PublicKey) Open(signed string) (c Checkpoint, err error) {
	opened, err := note.Open([]byte(asSent(signed)+"\n"), note.VerifierList(k.verifiers...))
	if _, foreign := errors.AsType[*note.UnverifiedNoteError](err); foreign {
		return c, errors.New("the checkpoint was not signed with this key")
	}
	if _, forged := errors.AsType[*note.InvalidSignatureError](err); forged {
		return c, errors.New("the checkpoint was changed after it was signed")
	}
	if err != nil {
		return c, errors.New("the checkpoint is not a signed note")
	}
	var root, time string
	if _, err = fmt.Sscanf(opened.Text, checkpointForm, &c.Scope, &c.Size, &root, &c.First, &time); err == nil {
		c.Root, err = tlog.ParseHash(root)
	}
	if err != nil || c.Time.UnmarshalText([]byte(time)) != nil || c.text() != opened.Text {
		return Checkpoint{}, errors.New("the signed note is not a checkpoint that this release can read")
	}
	return c, nil
}

const byteOrderMark = "\ufeff"

// asSent undoes what editors and shells do to a small text file.
func asSent(text string) string {
	return strings.TrimSpace(strings.ReplaceAll(strings.TrimPrefix(text, byteOrderMark), "\r\n", "\n"))
}
