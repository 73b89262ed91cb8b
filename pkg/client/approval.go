package client

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

const (
	// oneWait is short enough for proxies that close a silent connection, and to notice a lost answer soon.
	oneWait = 10 * writv1.Second
	// longestOutage is how long a wait goes on while writ cannot be reached.
	longestOutage = 2 * time.Minute
)

// WaitApproval returns once an approval is no longer pending, or ctx ends. It outlasts a restart of writ.
func (c *Client) WaitApproval(ctx context.Context, id writv1.ApprovalID) (writv1.ApprovalState, error) {
	for heard := time.Now(); ; {
		once, cancel := context.WithTimeout(ctx, oneWait.Std()+slack)
		status, err := Do(once, c, api.ApprovalWait, &writv1.ApprovalWaitRequest{ApprovalID: id, Timeout: oneWait})
		cancel()
		passing := errors.Is(err, writv1.Unavailable) || errors.Is(err, writv1.Overloaded)
		switch {
		case status.GetState() == writv1.ApprovalPending:
			heard = time.Now()
		case !passing || c.closed.Load() || time.Since(heard) > longestOutage:
			return status.GetState(), err
		case !sleep(ctx, 250*time.Millisecond):
			return "", unanswered(ctx, string(api.ApprovalWait.Name), ctx.Err())
		}
	}
}

// Approve records the yes of a person whom the application has signed in: an object with an "id" and any
// attributes, or their own JWT as a [writv1.Token]. It returns the ticket that was issued for the call.
func (c *Client) Approve(ctx context.Context, id writv1.ApprovalID, approver any) (writv1.CapID, error) {
	person, token, err := personOrToken("approver", approver)
	if err != nil {
		return "", err
	}
	reply, err := Do(ctx, c, api.ApprovalApprove, &writv1.ApprovalApproveRequest{ApprovalID: id, Approver: person, ApproverToken: token})
	return reply.GetCapID(), err
}

// Reject records a person's no.
func (c *Client) Reject(ctx context.Context, id writv1.ApprovalID, approver any) error {
	return c.RejectBecause(ctx, id, approver, "")
}

// RejectBecause is [Client.Reject] with the person's reason, which goes to the log and the application, never the agent.
func (c *Client) RejectBecause(ctx context.Context, id writv1.ApprovalID, approver any, reason string) error {
	person, token, err := personOrToken("approver", approver)
	if err == nil {
		_, err = Do(ctx, c, api.ApprovalReject, &writv1.ApprovalRejectRequest{ApprovalID: id, Approver: person, ApproverToken: token, Reason: reason})
	}
	return err
}

// Withdraw takes back a pending request that nobody waits for any more. It is for the agent that asked, its tool
// host or the application. It goes ahead even if ctx has ended, so it can follow a wait that was given up.
func (c *Client) Withdraw(ctx context.Context, id writv1.ApprovalID) error {
	return c.WithdrawAs(ctx, id, nil)
}

// WithdrawAs is [Client.Withdraw] for a person whom the application has signed in, who can also end what is left of
// a plan or "more" that they approved.
func (c *Client) WithdrawAs(ctx context.Context, id writv1.ApprovalID, person any) error {
	who, token, err := personOrToken("person", person)
	if err == nil {
		_, err = insist(context.WithoutCancel(ctx), c, api.ApprovalWithdraw, &writv1.ApprovalWithdrawRequest{ApprovalID: id, Approver: who, ApproverToken: token})
	}
	return err
}

// ApprovalNews yields each approval that changes from now until ctx ends or the client closes. It is for an
// application on the bus. News is not kept while the client is away: api.ApprovalList has what is pending.
func (c *Client) ApprovalNews(ctx context.Context) (iter.Seq[*writv1.ApprovalStatus], error) {
	b, err := c.onBus("approval news")
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(ctx)
	news := make(chan *writv1.ApprovalStatus)
	sub, err := b.subscribe(api.ApprovalSubject(c.caller.Scope), "", func(message *nats.Msg) {
		status := &writv1.ApprovalStatus{}
		if err := writv1.DecodeJSON(message.Data, status); err != nil {
			c.log.Warn("writ: unreadable approval news", "error", err)
			return
		}
		select {
		case news <- status:
		case <-ctx.Done():
		}
	})
	if err != nil {
		stop()
		return nil, err
	}
	sub.SetClosedHandler(func(string) { stop() })
	context.AfterFunc(ctx, func() { _ = sub.Unsubscribe() })
	return func(yield func(*writv1.ApprovalStatus) bool) {
		defer stop()
		for {
			select {
			case status := <-news:
				if !yield(status) {
					return
				}
			case <-ctx.Done():
				return
			}
		}
	}, nil
}
