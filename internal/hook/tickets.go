package hook

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/internal/domain/ticket"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
)

// The names that the hook expects of a policy.
const (
	TaskName      writv1.TaskName  = "coding"
	subagentName  writv1.AgentName = "subagent"
	untrustedMark writv1.Mark      = "untrusted"
)

// activate gives a local writ the project's policy, unless this version was the last that it got.
func (r *run) activate(ctx context.Context, again bool) error {
	if r.Shared {
		return nil
	}
	path, digest := filepath.Join(r.State, "policy.digest"), string(policy.Digest(r.files))
	if last, _ := os.ReadFile(path); string(last) == digest && !again {
		return nil
	}
	if err := os.Remove(path); err != nil && !errors.Is(err, os.ErrNotExist) { // If the answer is lost, nobody knows which version is active.
		return err
	}
	if _, err := client.Do(ctx, r.app, api.PolicyPush, &writv1.PolicyPushRequest{Files: r.files}); err != nil {
		return r.unloadable(err)
	}
	return errors.Join(os.MkdirAll(r.State, 0o700), os.WriteFile(path, []byte(digest), 0o600))
}

// startTask gives the session a thread. If it had one before, the new one gets that one's marks.
func (r *run) startTask(ctx context.Context, s *session, request string) error {
	var marks []writv1.Mark
	if s.Thread != "" {
		old, err := client.Do(ctx, r.app, api.ThreadGet, &writv1.ThreadRequest{ThreadID: s.Thread})
		if err != nil && !isGone(err) {
			return err
		}
		if old.GetEnded() {
			return writv1.Revoked.Errorf("this session's thread has been ended")
		}
		marks, s.HistoryUnknown = old.GetMarks(), s.HistoryUnknown || err != nil
	}
	if s.HistoryUnknown {
		marks = append(marks, untrustedMark)
	}
	if err := r.activate(ctx, true); err != nil {
		return err
	}
	started, err := client.Do(ctx, r.app, api.TaskStart, &writv1.TaskStartRequest{
		Task: TaskName, Request: request, TTL: ticket.MaxThreadTTL, OnReject: writv1.RejectDeniesCall,
		User:    jsonvalue.Encode(jsonvalue.Object{"id": r.User}),
		Context: jsonvalue.Encode(jsonvalue.Object{"project": r.Project, "client": r.Client.Name}),
	})
	if err == nil && len(marks) > 0 {
		_, err = client.Do(ctx, r.app, api.ThreadUpdate, &writv1.ThreadUpdateRequest{ThreadID: started.ThreadID, Marks: marks})
	}
	if err != nil {
		return fmt.Errorf("starting the task %s: %w", TaskName, err)
	}
	s.Thread, s.HistoryUnknown = started.ThreadID, false
	s.Tickets = map[string]*heldTicket{"": {started.CapID, started.CapToken.Reveal(), started.Agent, started.ExpiresAt.Std()}}
	return nil
}

// isGone reports whether a thread or a ticket has outlived itself. One that was revoked is not gone, and its session stays stopped.
func isGone(err error) bool { return errors.Is(err, writv1.Expired) || errors.Is(err, writv1.NotFound) }

// renewWithin is how long before its end a ticket is renewed.
const renewWithin = time.Minute

// ticket gives the session, or its sub-agent, a live ticket. With doubt it asks writ about one that seems to be.
func (r *run) ticket(ctx context.Context, s *session, agentID string, doubt bool) (*heldTicket, error) {
	renew := func(held *heldTicket) error {
		if time.Until(held.ExpiresAt) > renewWithin && !doubt {
			return nil
		}
		renewed, err := client.Do(ctx, r.app, api.TicketRenew, &writv1.TicketRenewRequest{CapID: held.ID})
		if err == nil {
			held.ExpiresAt = renewed.ExpiresAt.Std()
		}
		return err
	}
	var err error
	if s.Tickets[""] != nil {
		err = renew(s.Tickets[""])
	}
	if s.Tickets[""] == nil || isGone(err) {
		err = r.startTask(ctx, s, "")
	}
	if err != nil || agentID == "" {
		return s.Tickets[""], err
	}
	if held := s.Tickets[agentID]; held != nil {
		return held, renew(held)
	}
	derived, err := client.Do(ctx, r.app, api.TicketDelegate, &writv1.TicketDelegateRequest{CapID: s.Tickets[""].ID, Agent: subagentName})
	if err != nil {
		return nil, fmt.Errorf("deriving a ticket for the agent %s: %w", subagentName, err)
	}
	s.Tickets[agentID] = &heldTicket{derived.CapID, derived.CapToken.Reveal(), subagentName, derived.ExpiresAt.Std()}
	return s.Tickets[agentID], nil
}

// maxPromptRunes bounds what one prompt adds to the thread's request.
const maxPromptRunes = 4000

func (r *run) addPrompt(ctx context.Context, s *session) error {
	prompt := fmt.Sprintf("%.*s", maxPromptRunes, r.Prompt)
	if s.Thread == "" {
		return r.startTask(ctx, s, prompt)
	}
	if prompt == "" {
		return nil
	}
	_, err := client.Do(ctx, r.app, api.ThreadUpdate, &writv1.ThreadUpdateRequest{ThreadID: s.Thread, Request: prompt})
	if isGone(err) {
		return r.startTask(ctx, s, prompt)
	}
	return err
}
