package console

import (
	"bytes"
	"context"
	"errors"
	"net/url"
	"strconv"
	"time"

	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

const (
	inboxSize = 100
	// inboxPages bounds the search for a person's approvals among everyone's.
	inboxPages = 10
	// newsPause makes one redrawing of a busy scope's many changes.
	newsPause = 300 * time.Millisecond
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
		if message, err := v.news.NextMsgWithContext(ctx); err != nil || bytes.Contains(message.Data, []byte(v.approvalID())) {
			break
		}
	}
	pause(ctx, newsPause)
	for waiting, _, _ := v.news.Pending(); waiting > 0; waiting-- {
		_, _ = v.news.NextMsg(0)
	}
}

func inboxPage(v *visit) (*page, error) {
	if err := v.hearNews(); err != nil {
		return nil, err
	}
	inbox := &writv1.ApprovalListReply{Cursor: v.r.FormValue("after")}
	for range inboxPages {
		some, err := call(v, writv1.RoleApp, api.ApprovalList, &writv1.ApprovalListRequest{
			Approver: v.session.Person, Cursor: inbox.Cursor, Limit: int64(inboxSize - len(inbox.Approvals)),
		})
		if err != nil {
			return nil, err
		}
		if inbox.Approvals, inbox.Cursor = append(inbox.Approvals, some.Approvals...), some.Cursor; some.Cursor == "" || len(inbox.Approvals) == inboxSize {
			break
		}
	}
	return &page{template: "inbox", Title: "Inbox", Section: "inbox", Data: inbox, changed: v.awaitNews}, nil
}

func (v *visit) approvalID() writv1.ApprovalID { return writv1.ApprovalID(v.r.PathValue("id")) }

type approvalView struct {
	*writv1.Approval
	Marks []writv1.Mark
	// EndsThread says what rejecting does.
	EndsThread bool
	// Late is set after a click that found the approval decided.
	Late bool
}

func approvalPage(v *visit) (*page, error) {
	if err := v.hearNews(); err != nil {
		return nil, err
	}
	approval, err := call(v, writv1.RoleApp, api.ApprovalGet, &writv1.ApprovalGetRequest{ApprovalID: v.approvalID(), Approver: v.session.Person})
	if errors.Is(err, writv1.Forbidden) {
		return nil, writv1.Forbidden.Errorf("this approval is not yours to decide")
	}
	if err != nil {
		return nil, err
	}
	thread, err := call(v, writv1.RoleApp, api.ThreadGet, &writv1.ThreadRequest{ThreadID: approval.ThreadID})
	if err != nil {
		return nil, err
	}
	p := &page{template: "approval", Title: "Approval", Section: "inbox", Data: approvalView{
		Approval: approval, Marks: thread.Marks, EndsThread: thread.OnReject != writv1.RejectDeniesCall, Late: v.r.URL.Query().Has("late"),
	}}
	if approval.State == writv1.ApprovalPending {
		p.changed = v.awaitNews
	}
	return p, nil
}

func approve(v *visit) (*page, error) {
	request := &writv1.ApprovalApproveRequest{ApprovalID: v.approvalID(), Approver: v.session.Person}
	if v.r.PostForm.Has("uses") {
		uses, usesErr := strconv.ParseUint(v.r.PostFormValue("uses"), 10, 16)
		minutes, minutesErr := strconv.ParseUint(v.r.PostFormValue("minutes"), 10, 16)
		if usesErr != nil || minutesErr != nil || uses == 0 || minutes == 0 {
			return nil, writv1.InvalidRequest.Errorf("the calls and the minutes must be whole numbers from 1 to 65535")
		}
		request.More = &writv1.More{Uses: int64(uses), TTL: writv1.Duration(minutes) * writv1.Minute}
	}
	_, err := call(v, writv1.RoleApp, api.ApprovalApprove, request)
	return v.answered(err)
}

func reject(v *visit) (*page, error) {
	_, err := call(v, writv1.RoleApp, api.ApprovalReject, &writv1.ApprovalRejectRequest{ApprovalID: v.approvalID(), Approver: v.session.Person})
	return v.answered(err)
}

func (v *visit) answered(err error) (*page, error) {
	address := v.root + "approvals/" + url.PathEscape(string(v.approvalID()))
	if errors.Is(err, writv1.AlreadyDecided) || errors.Is(err, writv1.Expired) {
		return redirect(address + "?late")
	}
	if err != nil {
		return nil, err
	}
	return redirect(address)
}
