package issuer

import (
	"context"
	"errors"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/writ/writ/internal/platform/bus"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

// An application's credential may be limited to some tasks. A request names a caller and not a credential, so the
// limit, and the threads that come with it, belong to the name. They outlast the rotation of a token.

func checkTasks(caller writv1.Caller, request *writv1.CredentialCreateRequest) error {
	switch {
	case request.Tasks == nil:
		return nil
	case request.Role != writv1.RoleApp:
		return writv1.InvalidRequest.Errorf("only an application's credential can be limited to tasks")
	case request.Name == bus.Console(caller.Scope, writv1.RoleApp).Name:
		return writv1.InvalidRequest.Errorf("the name %s is the console's: choose another", request.Name)
	}
	return nil
}

// admitApp refuses an application's new credential unless it fits the others of its name.
func (u *unit) admitApp(credential *writv1.Credential) error {
	others, err := u.credentials(credential.Scope)
	if err != nil {
		return err
	}
	for _, other := range others {
		switch {
		case other.Caller() != credential.Caller() || slices.Equal(other.Tasks, credential.Tasks):
		case other.Tasks == nil:
			// tasksOf relies on this, and the other's threads were not opened under any limit.
			return writv1.InvalidRequest.Errorf("the credential %s has this name and is not limited to tasks: choose another name", other.CredentialID)
		case !other.Revoked:
			return writv1.InvalidRequest.Errorf("the live credential %s has this name and other tasks: revoke it, or choose another name", other.CredentialID)
		}
	}
	return nil
}

// tasksOf gives the tasks to which a caller is limited, or nil if it is not.
func (s *Service) tasksOf(caller writv1.Caller) ([]writv1.TaskName, error) {
	if caller.Role != writv1.RoleApp || caller == bus.Console(caller.Scope, writv1.RoleApp) {
		return nil, nil
	}
	// A name stays unlimited until its last unlimited credential has expired, so this needs no fence.
	callers, err := s.callers.Get(caller.Scope)
	if known := callers[caller]; err != nil || known.GetTasks() == nil && writv1.Now() < known.GetExpiresAt() {
		return nil, err
	}
	if err := s.follower.SharedFence(); err != nil {
		return nil, err
	}
	if callers, err = s.callers.Get(caller.Scope); err != nil {
		return nil, err
	}
	if writv1.Now() >= callers[caller].GetExpiresAt() {
		return nil, writv1.Unauthenticated.Errorf("the credential has expired or been revoked")
	}
	return callers[caller].Tasks, nil
}

// visibleTo tells which threads a list may show the caller.
func (s *Service) visibleTo(caller writv1.Caller) (func(*writv1.Thread) bool, error) {
	tasks, err := s.tasksOf(caller)
	return func(thread *writv1.Thread) bool { return tasks == nil || thread.GetOpenedBy() == caller.LogName() }, err
}

// What a credential that is limited to tasks may call. Every other operation is refused, so a new one starts closed.
var (
	// These make a ticket, which must be for one of its tasks.
	issuingOps = []*api.Spec{api.TaskStart.Spec, api.TicketIssue.Spec, api.TicketHandoff.Spec}
	// These touch no thread but the one that their thread_id, cap_id or approval_id leads to.
	ownThreadOps = []*api.Spec{
		api.ThreadOpen.Spec, api.ThreadUpdate.Spec, api.ThreadGet.Spec, api.ThreadEnd.Spec,
		api.TicketRenew.Spec, api.TicketDelegate.Spec, api.TicketRevoke.Spec, api.TicketGet.Spec, api.TicketCheck.Spec,
		api.ApprovalWait.Spec, api.ApprovalGet.Spec, api.ApprovalWithdraw.Spec,
	}
	// These show only what visibleTo lets through.
	listingOps = []*api.Spec{api.TicketList.Spec, api.TicketLookup.Spec, api.ApprovalList.Spec, api.ThreadList.Spec}
)

// confine keeps a credential that is limited to tasks within them, and within the threads that it opened.
func (s *Service) confine(ctx context.Context, caller writv1.Caller, op *api.Spec, request proto.Message) error {
	tasks, err := s.tasksOf(caller)
	if tasks == nil {
		return err
	}
	switch {
	case slices.Contains(issuingOps, op):
		task := request.(interface{ GetTask() writv1.TaskName }).GetTask()
		if err := withinTasks(caller, tasks, task); err != nil {
			return err
		}
	case !slices.Contains(ownThreadOps, op) && !slices.Contains(listingOps, op):
		return writv1.Forbidden.Errorf("the credential of %s is limited to tasks, so it may not call %s", caller.Name, op.Name)
	}
	if update, ok := request.(*writv1.ThreadUpdateRequest); ok && len(update.User) > 0 {
		return writv1.Forbidden.Errorf("the credential of %s is limited to tasks, so it may not change a thread's user", caller.Name)
	}
	// Who opened a thread and which task a ticket is for never change, so this need not share the operation's transaction.
	return s.ledger.read(ctx, func(u *unit) error {
		threads, err := u.threadsNamedBy(caller.Scope, request)
		for _, thread := range threads {
			if thread.OpenedBy != caller.LogName() {
				cause := writv1.Forbidden.Errorf("the credential of %s is limited to tasks, and did not open this thread", caller.Name)
				return bus.Refusal{Cause: cause, ThreadID: thread.ThreadID, UserID: thread.UserID}
			}
		}
		if err != nil || (op != api.TicketRenew.Spec && op != api.TicketDelegate.Spec) {
			return err
		}
		// Another application may have put a wider ticket into the thread.
		chain, err := u.chain(caller.Scope, request.(interface{ GetCapID() writv1.CapID }).GetCapID())
		if err != nil {
			return err
		}
		return withinTasks(caller, tasks, chain.Ticket().Task)
	})
}

func withinTasks(caller writv1.Caller, tasks []writv1.TaskName, task writv1.TaskName) error {
	if task == "" || !slices.Contains(tasks, task) && !slices.Contains(tasks, writv1.AnyTask) {
		return bus.Refusal{Cause: writv1.Forbidden.Errorf("the credential of %s issues only the tasks %v", caller.Name, tasks), Task: task}
	}
	return nil
}

// threadsNamedBy gives the threads that a request's ids lead to.
func (u *unit) threadsNamedBy(scope writv1.Scope, request proto.Message) (threads []*writv1.Thread, failed error) {
	keep := func(thread *writv1.Thread, err error) {
		if err == nil {
			threads = append(threads, thread)
		}
		failed = errors.Join(failed, err)
	}
	if r, ok := request.(interface{ GetThreadID() writv1.ThreadID }); ok && r.GetThreadID() != "" {
		keep(u.thread(scope, r.GetThreadID()))
	}
	if r, ok := request.(interface{ GetCapID() writv1.CapID }); ok && r.GetCapID() != "" {
		chain, err := u.chain(scope, r.GetCapID())
		keep(chain.Thread, err)
	}
	if r, ok := request.(interface{ GetApprovalID() writv1.ApprovalID }); ok && r.GetApprovalID() != "" {
		_, asking, err := u.approval(scope, r.GetApprovalID(), false)
		keep(asking.Thread, err)
	}
	return threads, failed
}
