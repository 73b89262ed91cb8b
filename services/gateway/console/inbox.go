package console

import (
	"cmp"
	"net/url"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

const (
	rowsOnPage = 50
	// mostCounted is the most approvals that a page counts, and listingPages bounds the search for them among everyone's.
	mostCounted  = 1000
	listingPages = 10
	readsAtOnce  = 4
)

// approvalRow is an approval in a list.
type approvalRow struct {
	*writv1.Approval
	Preview []argument
}

// approvalRows is one page of a list.
type approvalRows struct {
	Rows []approvalRow
	// Count is of the whole list, as "105" or "1,000+".
	Count string
	pager
}

// approvals lists up to the request's limit. The cursor is set if there may be more.
func (v *visit) approvals(request *writv1.ApprovalListRequest) (*writv1.ApprovalListReply, error) {
	all, wanted := &writv1.ApprovalListReply{}, request.Limit
	for range listingPages {
		some, err := call(v, writv1.RoleApp, api.ApprovalList, request)
		if err != nil {
			return nil, err
		}
		all.Approvals, all.Cursor = append(all.Approvals, some.Approvals...), some.Cursor
		request.Cursor, request.Limit = some.Cursor, wanted-int64(len(all.Approvals))
		if request.Cursor == "" || request.Limit == 0 {
			break
		}
	}
	return all, nil
}

// previewed reads each approval's arguments, without which two calls can look the same.
func (v *visit) previewed(approvals []*writv1.Approval) ([]approvalRow, error) {
	rows := make([]approvalRow, len(approvals))
	var reads errgroup.Group
	reads.SetLimit(readsAtOnce)
	for i, listed := range approvals {
		rows[i].Approval = listed
		reads.Go(func() error {
			whole, err := call(v, writv1.RoleApp, api.ApprovalGet, &writv1.ApprovalGetRequest{ApprovalID: listed.ApprovalID})
			rows[i].Preview = preview(whole.GetParams(), listed.Resources)
			return err
		})
	}
	return rows, reads.Wait()
}

func inboxPage(v *visit) (*page, error) {
	if err := v.hearNews(); err != nil {
		return nil, err
	}
	// The inbox is counted from "skip", which is set only past what one page can count.
	skip := v.r.FormValue("skip")
	all, err := v.approvals(&writv1.ApprovalListRequest{Approver: v.session.Person, Limit: mostCounted, Cursor: skip})
	if err != nil {
		return nil, err
	}
	inbox := approvalRows{Count: atLeast(len(all.Approvals), all.Cursor != "" || skip != "")}
	start, _ := slices.BinarySearchFunc(all.Approvals, writv1.ApprovalID(v.r.FormValue("from")), func(a *writv1.Approval, id writv1.ApprovalID) int {
		return cmp.Compare(a.ApprovalID, id)
	})
	if start == len(all.Approvals) {
		start = max(0, start-rowsOnPage)
	}
	end := min(start+rowsOnPage, len(all.Approvals))
	switch {
	case start > 0:
		inbox.Previous = "./" + v.here("from", string(all.Approvals[max(0, start-rowsOnPage)].ApprovalID))
	case skip != "":
		inbox.Previous = "./"
	}
	switch {
	case end < len(all.Approvals):
		inbox.Next = "./" + v.here("from", string(all.Approvals[end].ApprovalID))
	case all.Cursor != "":
		inbox.Next = "./?skip=" + url.QueryEscape(all.Cursor)
	}
	inbox.Rows, err = v.previewed(all.Approvals[start:end])
	return &page{template: "inbox", Title: "Inbox", Section: "inbox", Data: inbox, changed: v.awaitNews}, err
}

type requestsView struct {
	Granted   *writv1.ApprovalListReply
	Requested approvalRows
}

// requestsPage shows what the person's own agents asked for, and what the person has let agents go on doing.
func requestsPage(v *visit) (_ *page, err error) {
	if err := v.hearNews(); err != nil {
		return nil, err
	}
	var view requestsView
	view.Granted, err = v.approvals(&writv1.ApprovalListRequest{Approver: v.session.Person, Show: writv1.ListGranted, Limit: mostCounted})
	if err != nil {
		return nil, err
	}
	cursor := v.r.FormValue("cursor")
	requested, err := v.approvals(&writv1.ApprovalListRequest{Approver: v.session.Person, Show: writv1.ListRequested, Limit: rowsOnPage, Cursor: cursor})
	if err != nil {
		return nil, err
	}
	view.Requested.pager = v.cursorPager(requested.Cursor)
	view.Requested.Rows, err = v.previewed(requested.Approvals)
	return &page{template: "requests", Title: "Yours", Section: "requests", Data: view, changed: orPoll(v.awaitNews)}, err
}
