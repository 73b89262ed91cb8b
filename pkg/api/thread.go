package api

import (
	"time"

	"github.com/writ/writ/proto/writv1"
)

// The thread operations.
var (
	ThreadOpen = Declare[writv1.ThreadOpenRequest, writv1.ThreadOpenReply](Spec{
		Name: "thread.open", Roles: roles(app), Packs: true,
		Summary: "Open a thread: one task of one logged-in user",
		Example: `{"user":{"id":"u12","department":"sales"},"request":"Where is my order?"}`,
	})
	ThreadUpdate = Declare[writv1.ThreadUpdateRequest, writv1.Empty](Spec{
		Name: "thread.update", Roles: roles(app), Restricts: true,
		Summary: "Change a thread's user attributes or context, or add marks or to its request",
		Example: `{"thread_id":"THREAD_ID","marks":["untrusted"]}`,
	})
	ThreadGet = Declare[writv1.ThreadRequest, writv1.Thread](Spec{
		Name: "thread.get", Roles: roles(app),
		Summary: "Show a thread",
		Example: `{"thread_id":"THREAD_ID"}`,
	})
	ThreadEnd = Declare[writv1.ThreadRequest, writv1.Empty](Spec{
		Name: "thread.end", Roles: roles(app, auditor), Restricts: true, Packs: true,
		Summary: "End a thread and revoke all its tickets",
		Example: `{"thread_id":"THREAD_ID"}`,
	})
	UserLogout = Declare[writv1.UserLogoutRequest, writv1.Empty](Spec{
		Name: "user.logout", Roles: roles(app), Restricts: true, Patience: time.Minute,
		Summary: "End all of a user's open threads",
		Example: `{"user_id":"u12"}`,
	})
)

var threadOps = []*Spec{
	ThreadOpen.Spec, ThreadUpdate.Spec, ThreadGet.Spec, ThreadEnd.Spec, UserLogout.Spec,
}
