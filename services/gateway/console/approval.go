package console

import (
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/writ/writ/internal/domain/review"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

func (v *visit) approvalID() writv1.ApprovalID { return writv1.ApprovalID(v.r.PathValue("id")) }

type approvalView struct {
	*writv1.Approval
	Findings []review.Finding
	Edits    []review.Edit
	// MayAnswer is false for someone who only sees their own request.
	MayAnswer, HasApproved, MayWithdraw bool
	EndsThread, OffersMore              bool
	// Late is set after a click that found the approval answered otherwise.
	Late bool
}

func approvalPage(v *visit) (*page, error) {
	if err := v.hearNews(); err != nil {
		return nil, err
	}
	approval, err := call(v, writv1.RoleApp, api.ApprovalGet, &writv1.ApprovalGetRequest{ApprovalID: v.approvalID()})
	if err != nil {
		return v.elsewhere(err)
	}
	mayAnswer, err := v.mayAnswer(approval)
	if err != nil {
		return nil, err
	}
	me, pending := v.session.UserID, approval.State == writv1.ApprovalPending
	view := approvalView{
		Approval: approval, MayAnswer: mayAnswer, HasApproved: slices.Contains(approval.ApprovedBy, me),
		EndsThread: review.EndsThread(approval), OffersMore: review.OffersMore(approval),
	}
	if !mayAnswer && !view.HasApproved && !v.follows(approval) {
		return &page{template: "not_yours", status: http.StatusForbidden, Title: "Not yours to decide", Data: review.Deciders(approval)}, nil
	}
	view.Edits = review.Edits(approval.Params)
	view.MayWithdraw = pending && !mayAnswer && v.isUser(approval) || review.Stands(approval) && (view.HasApproved || v.isUser(approval))
	switch v.r.FormValue("late") {
	case "approve": // A second click of the same answer is no failure.
		view.Late = !view.HasApproved || approval.State == writv1.ApprovalRejected
	case "reject":
		view.Late = approval.State != writv1.ApprovalRejected || approval.ApproverID != me
	}
	logBehind := false
	if pending && mayAnswer {
		history := v.history()
		view.Findings, logBehind = review.Findings(approval, history), history == nil || history.Partial
	}
	p := &page{template: "approval", Title: "Approval", Section: "inbox", Data: view}
	if pending && !mayAnswer {
		p.Section = "requests"
	}
	switch {
	case logBehind || review.Stands(approval):
		p.changed = orPoll(v.awaitNews)
	case pending:
		p.changed = v.awaitNews
	}
	return p, nil
}

// mayAnswer asks the issuer. It logs a refusal to read, so for someone who may follow the approval anyway, and whose
// page asks again and again, the question is whether their inbox has it.
func (v *visit) mayAnswer(a *writv1.Approval) (bool, error) {
	if v.follows(a) {
		inbox, err := v.approvals(&writv1.ApprovalListRequest{ThreadID: a.ThreadID, Approver: v.session.Person, Limit: api.MaxPendingInThread})
		return slices.ContainsFunc(inbox.GetApprovals(), func(listed *writv1.Approval) bool { return listed.ApprovalID == a.ApprovalID }), err
	}
	_, err := call(v, writv1.RoleApp, api.ApprovalGet, &writv1.ApprovalGetRequest{ApprovalID: a.ApprovalID, Approver: v.session.Person})
	if errors.Is(err, writv1.Forbidden) {
		return false, nil
	}
	return err == nil, err
}

func (v *visit) isUser(a *writv1.Approval) bool {
	return review.PersonOf(a.User).ID == v.session.UserID
}

// follows reports whether the approval is of the person's own task.
func (v *visit) follows(a *writv1.Approval) bool {
	return v.isUser(a) || review.PersonOf(a.Actor).ID == v.session.UserID
}

// history is nil if the log cannot be read, which must not keep a person from answering.
func (v *visit) history() *writv1.ApprovalHistory {
	var history panel[*writv1.ApprovalHistory]
	loading := &panels{visit: v}
	fill(loading, &history, func(v *visit) (*writv1.ApprovalHistory, error) {
		return call(v, writv1.RoleApp, api.ApprovalHistory, &writv1.ApprovalHistoryRequest{ApprovalID: v.approvalID()})
	})
	loading.Wait()
	return history.Value
}

func approve(v *visit) (*page, error) {
	revision, _ := strconv.ParseInt(v.r.PostFormValue("revision"), 10, 64) // Without one, the person saw at least the first.
	request := &writv1.ApprovalApproveRequest{ApprovalID: v.approvalID(), Approver: v.session.Person, Revision: max(revision, 1)}
	if v.r.PostForm.Has("uses") {
		uses, usesErr := strconv.ParseUint(v.r.PostFormValue("uses"), 10, 16)
		minutes, minutesErr := strconv.ParseUint(v.r.PostFormValue("minutes"), 10, 16)
		if usesErr != nil || minutesErr != nil || uses == 0 || minutes == 0 {
			return nil, writv1.InvalidRequest.Errorf("the calls and the minutes must be whole numbers from 1 to 65535")
		}
		request.More = &writv1.More{Uses: int64(uses), TTL: writv1.Duration(minutes) * writv1.Minute}
	}
	_, err := call(v, writv1.RoleApp, api.ApprovalApprove, request)
	return v.answered("approve", err)
}

func reject(v *visit) (*page, error) {
	_, err := call(v, writv1.RoleApp, api.ApprovalReject, &writv1.ApprovalRejectRequest{
		ApprovalID: v.approvalID(), Approver: v.session.Person, Reason: strings.TrimSpace(v.r.PostFormValue("reason")),
	})
	return v.answered("reject", err)
}

func withdraw(v *visit) (*page, error) {
	_, err := call(v, writv1.RoleApp, api.ApprovalWithdraw, &writv1.ApprovalWithdrawRequest{ApprovalID: v.approvalID(), Approver: v.session.Person})
	return v.answered("withdraw", err)
}

func (v *visit) answered(answer string, err error) (*page, error) {
	address := v.root + "approvals/" + url.PathEscape(string(v.approvalID()))
	if errors.Is(err, writv1.AlreadyDecided) || errors.Is(err, writv1.Expired) {
		return redirect(address + "?late=" + answer)
	}
	if err != nil {
		return nil, err
	}
	return redirect(address)
}
