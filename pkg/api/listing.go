package api

import "github.com/writ/writ/proto/writv1"

// The operations that show what is running, and where.
var (
	ThreadList = Declare[writv1.ThreadListRequest, writv1.ThreadListReply](Spec{
		Name: "thread.list", Roles: roles(app, auditor),
		Summary: "List live threads, by user, agent or task",
		Example: `{"user_id":"u12"}`,
	})
	ScopeList = Declare[writv1.Empty, writv1.ScopeListReply](Spec{
		Name:    "scope.list",
		Summary: "List the scopes in use, for the admin of all scopes",
		Example: `{}`,
	})
)

var listingOps = []*Spec{
	ThreadList.Spec, ScopeList.Spec,
}
