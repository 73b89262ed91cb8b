package writv1

import (
	"crypto/rand"
	"encoding/base32"
	"encoding/binary"
	"strings"
	"time"
)

// CapID names a ticket. Like every id that writ makes up, it is a reference and holds no secret.
type CapID string

// ThreadID names a thread.
type ThreadID string

// DecisionID names a decision.
type DecisionID string

// ApprovalID names a question to a person.
type ApprovalID string

// CredentialID names a credential.
type CredentialID string

// EventID names an event.
type EventID string

// BatchID names a batch of events.
type BatchID string

// UserID is an application's id for a person.
type UserID string

// AgentName is a kind of agent, as the policy names it.
type AgentName string

// TaskName is a task of the policy.
type TaskName string

// ToolName is a tool of the policy's catalog.
type ToolName string

// Action is what a tool does, such as "orders.read".
type Action string

// Purpose is why a call is made.
type Purpose string

// Mark is a label that a thread never loses.
type Mark string

// BudgetName is what a tool spends, such as "usd".
type BudgetName string

// RuleID names a rule.
type RuleID string

// IdempotencyKey names one logical call in a thread.
type IdempotencyKey string

// AttemptID names one execution by a tool host.
type AttemptID string

// Resource is a normalised "type:value" that a call touches.
type Resource string

// Pattern is a "type:pattern" on a ticket.
type Pattern string

// OpName names an operation, such as "ticket.issue".
type OpName string

// Digest is a hash in hexadecimal.
type Digest string

// PolicyVersion counts a scope's bundles from 1.
type PolicyVersion int64

// The wildcards for a ticket's agent, a tool host's tools and an application's tasks.
const (
	AnyAgent AgentName = "*"
	AnyTool  ToolName  = "*"
	AnyTask  TaskName  = "*"
)

// IDEncoding writes bytes as lower-case letters and digits that sort as the bytes do.
var IDEncoding = base32.NewEncoding("0123456789abcdefghjkmnpqrstvwxyz").WithPadding(base32.NoPadding)

// NewCapID makes up an id. Like the others below, it sorts by the time of its making.
func NewCapID() CapID { return CapID(newID("cap_")) }

// NewThreadID makes up an id.
func NewThreadID() ThreadID { return ThreadID(newID("thr_")) }

// NewApprovalID makes up an id.
func NewApprovalID() ApprovalID { return ApprovalID(newID("apr_")) }

// NewCredentialID makes up an id.
func NewCredentialID() CredentialID { return CredentialID(newID("crd_")) }

// NewEventID makes up an id.
func NewEventID() EventID { return EventID(newID("evt_")) }

// NewBatchID makes up an id.
func NewBatchID() BatchID { return BatchID(newID("bat_")) }

// FirstBatchID sorts after every batch id made before t, and before those made later.
func FirstBatchID(t Time) BatchID { return BatchID(firstID("bat_", t)) }

// FirstThreadID is FirstBatchID for threads.
func FirstThreadID(t Time) ThreadID { return ThreadID(firstID("thr_", t)) }

// FirstCapID is FirstBatchID for tickets.
func FirstCapID(t Time) CapID { return CapID(firstID("cap_", t)) }

func firstID(prefix string, t Time) string {
	var raw [IDBytes]byte
	binary.BigEndian.PutUint64(raw[:], uint64(max(t, 0))<<8)
	return prefix + IDEncoding.EncodeToString(raw[:])
}

// NewAttemptID makes up an id.
func NewAttemptID() AttemptID { return AttemptID(newID("att_")) }

// IDBytes is the length of an id before it is encoded: 7 bytes of microseconds and 8 random ones.
const IDBytes = 15

// RawID is an id without its prefix and encoding.
type RawID [IDBytes]byte

// Raw gives zeros, which no ticket has, for a text that is not spelt exactly as an id.
func (id CapID) Raw() RawID { return rawID("cap_", string(id)) }

// Raw gives zeros, which no thread has, for a text that is not spelt exactly as an id.
func (id ThreadID) Raw() RawID { return rawID("thr_", string(id)) }

// CapID spells out a ticket's id.
func (raw RawID) CapID() CapID { return CapID("cap_" + IDEncoding.EncodeToString(raw[:])) }

func rawID(prefix, id string) (raw RawID) {
	text, ok := strings.CutPrefix(id, prefix)
	if !ok || len(text) != IDEncoding.EncodedLen(IDBytes) {
		return RawID{}
	}
	if n, err := IDEncoding.Decode(raw[:], []byte(text)); n != IDBytes || err != nil {
		return RawID{}
	}
	return raw
}

// FillID writes a fresh id's bytes.
func FillID(raw *[IDBytes]byte) {
	binary.BigEndian.PutUint64(raw[:], uint64(time.Now().UnixMicro())<<8)
	_, _ = rand.Read(raw[7:]) // It never fails.
}

func newID(prefix string) string {
	var raw [IDBytes]byte
	FillID(&raw)
	var text [32]byte
	return string(IDEncoding.AppendEncode(append(text[:0], prefix...), raw[:]))
}
