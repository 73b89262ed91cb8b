package hook

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"time"

	"github.com/writ/writ/internal/domain/visible"
	"github.com/writ/writ/internal/platform/policydir"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
)

// Hook is writ's hook for one client in one project. Its paths are absolute, and Project has no links in it.
type Hook struct {
	Client        *Client
	Project, Home string
	// State is the folder for the project's sessions. It must lie in a Secret folder.
	State string
	// Secret and Fixed are writ's data folders, and its other files outside the project.
	Secret, Fixed []string
	User          string
	// Shared is set if a team's writ has the policy. A local writ is given the project's.
	Shared bool
	// Unattended is set if the client has nobody to ask.
	Unattended bool
	// Wait is how long a call waits for an answer in the console before the model is told that it is pending.
	Wait time.Duration
	// Connect reaches writ as an application and as a tool host. The hook ends its process, so nothing is closed.
	Connect func(context.Context) (Connection, error)
}

// Connection is a way to writ.
type Connection struct {
	App, Host *client.Client
	// Console is the address of the web console, if it is known, and Advice how to answer a question.
	Console, Advice string
}

const (
	// DefaultWait is the default for Hook.Wait.
	DefaultWait = 45 * time.Second
	// patience is how long the hook works on a message, besides waiting for a person.
	patience = 30 * time.Second
)

// ownFolder holds writ's files in a project.
const ownFolder = ".writ"

// PolicyFolder is where a project keeps its policy.
func PolicyFolder(project string) string { return filepath.Join(project, ownFolder, "policy") }

func (h *Hook) unloadable(err error) error {
	return fmt.Errorf("the policy in %s is not in force: %w", PolicyFolder(h.Project), err)
}

// run is the handling of one message.
type run struct {
	*Hook
	*message
	files           map[string]string
	app, host       *client.Client
	console, advice string
}

// Serve handles one message from the client. A failure to decide a call is answered with a block. The error is for a message
// that was not understood, or that asked for no decision.
func (h *Hook) Serve(ctx context.Context, input io.Reader, output io.Writer) error {
	ctx, cancel := context.WithTimeout(ctx, h.Wait+patience)
	defer cancel()
	m, err := within(ctx, func() (*message, error) { return h.Client.read(input) })
	if err != nil {
		return errors.Join(ErrNotUnderstood, err)
	}
	r := &run{Hook: h, message: m}
	if m.moment != beforeCall {
		_, err := within(ctx, func() (struct{}, error) { return struct{}{}, r.follow(ctx) })
		return err
	}
	a, err := within(ctx, func() (answer, error) { return r.decide(ctx) })
	if err != nil {
		code := writv1.AsFailure(err).Code
		a = answer{
			block:  fmt.Sprintf("writ could not decide this call (%s), so it has not run. Tell the user, who can see why with: writ hook status", code),
			notice: "writ blocked a call that it could not decide: " + visible.Lines(err.Error()),
		}
		h.noteFailure(err)
	}
	if err := h.Client.write(output, a); err != nil {
		return errors.Join(ErrNotUnderstood, err)
	}
	return nil
}

// ErrNotUnderstood means that the message may have been about a call, and has had no answer.
var ErrNotUnderstood = errors.New("the call is blocked")

// within gives up on work when ctx ends, even if the work is stuck: a client that times out a hook runs the call.
func within[T any](ctx context.Context, work func() (T, error)) (T, error) {
	type result struct {
		value T
		err   error
	}
	done := make(chan result, 1)
	go func() {
		value, err := work()
		done <- result{value, err}
	}()
	select {
	case r := <-done:
		return r.value, r.err
	case <-ctx.Done():
		var none T
		return none, writv1.Unavailable.Errorf("the hook ran out of time, or was told to stop")
	}
}

func (r *run) connect(ctx context.Context) error {
	c, err := r.Connect(ctx)
	r.app, r.host, r.console, r.advice = c.App, c.Host, c.Console, c.Advice
	return err
}

func (r *run) readPolicy() (err error) {
	if r.files, err = policydir.Read(PolicyFolder(r.Project)); err != nil {
		return r.unloadable(err)
	}
	return nil
}

// follow keeps the session's thread in step with the client.
func (r *run) follow(ctx context.Context) error {
	var settle []writv1.DecisionID
	outcome := writv1.OutcomeUnknown
	err := r.withSession(ctx, r.SessionID, func(s *session) error {
		switch r.moment {
		case sessionStarted:
			r.forgetOldSessions()
			// A fork, or a session from before the hook was installed, brings a conversation with it.
			s.HistoryUnknown = s.HistoryUnknown || s.Thread == "" && r.Source != "startup" && r.Source != "clear" && r.Source != ""
		case prompted:
			if err := r.readPolicy(); err != nil {
				return err
			}
			if err := r.connect(ctx); err != nil {
				return err
			}
			return r.addPrompt(ctx, s)
		case sessionEnded: // The thread stays open, so that a resumed session keeps its marks and counts.
			for _, decisions := range s.Unsettled {
				settle = append(settle, decisions...)
			}
			s.Unsettled = nil
		default:
			settle, outcome = s.takeUnsettled(r.callKey()), r.outcome()
		}
		return nil
	})
	if err != nil || len(settle) == 0 {
		return err
	}
	if err := r.connect(ctx); err != nil {
		return err
	}
	for _, decision := range settle {
		err = errors.Join(err, r.settle(ctx, decision, outcome))
	}
	return err
}

func (r *run) settle(ctx context.Context, decision writv1.DecisionID, outcome writv1.Outcome) error {
	_, err := client.Do(ctx, r.host, api.Settle, &writv1.SettleRequest{DecisionID: decision, Outcome: outcome})
	return err
}
