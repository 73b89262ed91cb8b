package console

import (
	"bytes"
	"context"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

const (
	// newsPause makes one redrawing of a busy scope's many changes.
	newsPause   = 300 * time.Millisecond
	logInterval = time.Second
	// pollInterval is for what no news tells of, such as how many calls a plan has left.
	pollInterval = 3 * time.Second
)

// hearNews must come before the approvals are read, or a change between the two would be missed.
func (v *visit) hearNews() (err error) {
	if v.following() && v.news == nil {
		v.news, err = v.bus.Services.SubscribeSync(api.ApprovalSubject(v.session.Scope))
	}
	return err
}

func (v *visit) stopNews() {
	if v.news != nil {
		_ = v.news.Unsubscribe() // It fails only once the connection has closed.
	}
}

// awaitNews waits for news of the page's approval or, on a page without one, of any.
func (v *visit) awaitNews(ctx context.Context) {
	for {
		// After a failure too, reading again is the answer.
		message, err := v.news.NextMsgWithContext(ctx)
		if err != nil || bytes.Contains(message.Data, []byte(v.approvalID())) {
			break
		}
	}
	pause(ctx, newsPause)
	for waiting, _, _ := v.news.Pending(); waiting > 0; waiting-- {
		_, _ = v.news.NextMsg(0)
	}
}

// orPoll waits no longer than pollInterval.
func orPoll(await func(context.Context)) func(context.Context) {
	return func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, pollInterval)
		defer cancel()
		await(ctx)
	}
}

func poll(ctx context.Context) { pause(ctx, pollInterval) }

// awaitEvent makes a page follow the log: it is drawn again once an event that matches has come after the listing.
func (v *visit) awaitEvent(after listing, match *writv1.AuditQueryRequest) func(context.Context) {
	return func(ctx context.Context) {
		probe := proto.CloneOf(match)
		probe.FromIndex, probe.Limit = after.logSize, 1
		for pause(ctx, logInterval) {
			reply, err := v.query(ctx, probe)
			if err != nil || len(reply.Events) > 0 || reply.Cursor != "" {
				return
			}
			probe.FromIndex = reply.LogSize
		}
	}
}
