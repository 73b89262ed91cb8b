package hook

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/gofrs/flock"

	"github.com/writ/writ/proto/writv1"
)

const sessionVersion = 1

// session is what the hook keeps between its runs for one session of a client. Authority and marks are writ's; this only refers to them.
type session struct {
	Version int             `json:"version"`
	Thread  writv1.ThreadID `json:"thread_id,omitempty"`
	// Tickets has the session's own under "", and each sub-agent's under its id.
	Tickets map[string]*heldTicket `json:"tickets,omitempty"`
	// HistoryUnknown is set if the conversation began before its thread, so that nobody knows what it has read.
	HistoryUnknown bool `json:"history_unknown,omitzero"`
	// Unsettled has the allows of each call that the client has not reported on.
	Unsettled map[string][]writv1.DecisionID `json:"unsettled,omitempty"`
}

type heldTicket struct {
	ID        writv1.CapID     `json:"cap_id"`
	Token     string           `json:"cap_token"`
	Agent     writv1.AgentName `json:"agent"`
	ExpiresAt time.Time        `json:"expires_at"`
}

// withSession changes a session's file under a lock, since clients make calls in parallel. What change did is kept even if it fails.
func (h *Hook) withSession(ctx context.Context, id string, change func(*session) error) error {
	if err := os.MkdirAll(h.State, 0o700); err != nil {
		return err
	}
	path := filepath.Join(h.State, fmt.Sprintf("%s-%.16x.session", h.Client.Name, sha256.Sum256([]byte(id))))
	lock := flock.New(path + ".lock")
	defer lock.Close()
	if _, err := lock.TryLockContext(ctx, time.Millisecond); err != nil {
		return fmt.Errorf("waiting for another call of this session: %w", err)
	}
	saved, err := os.ReadFile(path)
	s := &session{}
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return err
	case json.Unmarshal(saved, s) != nil: // The machine stopped before the file reached the disk.
		s = &session{HistoryUnknown: true}
	case s.Version != sessionVersion:
		return fmt.Errorf("%s is from another release of writ", path)
	}
	s.Version = sessionVersion
	failure := change(s)
	text, err := json.Marshal(s, json.Deterministic(true))
	if err == nil && string(text) != string(saved) {
		err = cmp.Or(os.WriteFile(path+".new", text, 0o600), os.Rename(path+".new", path))
	}
	return cmp.Or(failure, err)
}

// sessionLife is how long an unused session's file is kept. A session that is resumed later counts as having read untrusted content.
const sessionLife = 30 * 24 * time.Hour

func (h *Hook) forgetOldSessions() {
	paths, _ := filepath.Glob(filepath.Join(h.State, "*.session"))
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && time.Since(info.ModTime()) > sessionLife {
			_, _ = os.Remove(path), os.Remove(path+".lock")
		}
	}
}

// maxUnsettled bounds the calls that a session remembers. A client says nothing of one that it or its user refused.
const maxUnsettled = 500

func (s *session) addUnsettled(key string, decision writv1.DecisionID) {
	if s.Unsettled == nil || len(s.Unsettled) >= maxUnsettled {
		s.Unsettled = map[string][]writv1.DecisionID{}
	}
	s.Unsettled[key] = append(s.Unsettled[key], decision)
}

// takeUnsettled gives the latest allow of a call, if it has one.
func (s *session) takeUnsettled(key string) []writv1.DecisionID {
	decisions := s.Unsettled[key]
	if len(decisions) <= 1 {
		delete(s.Unsettled, key)
		return decisions
	}
	s.Unsettled[key] = decisions[:len(decisions)-1]
	return decisions[len(decisions)-1:]
}

const failureFile = "last-failure.txt"

// noteFailure keeps the cause of a block for the user. The model is not told, since it may quote the policy.
func (h *Hook) noteFailure(cause error) {
	text := fmt.Sprintf("%s, %s: %v", time.Now().Format(time.DateTime), h.Client.Title, cause)
	_ = os.WriteFile(filepath.Join(h.State, failureFile), []byte(text), 0o600) // The client shows the cause too, where it can.
}

// LastFailure is why a hook that keeps its sessions in the folder last failed to decide, or empty.
func LastFailure(state string) string {
	text, _ := os.ReadFile(filepath.Join(state, failureFile))
	return string(text)
}
