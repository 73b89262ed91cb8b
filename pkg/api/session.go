package api

import (
	"net/url"
	"strings"

	"github.com/writ/writ/proto/writv1"
)

// The operations on console sessions.
var (
	SessionLink = Declare[writv1.SessionLinkRequest, writv1.SessionLinkReply](Spec{
		Name:    "session.link",
		Summary: "Make a link that signs one person in to the console, once",
		Example: `{"person":{"id":"u12","role":"manager"}}`,
	})
	SessionEnd = Declare[writv1.SessionEndRequest, writv1.Empty](Spec{
		Name: "session.end", Roles: roles(app), Restricts: true,
		Summary: "Sign a person out of the console in every browser",
		Example: `{"user_id":"u12"}`,
	})
)

var sessionOps = []*Spec{
	SessionLink.Spec, SessionEnd.Spec,
}

// ApprovalURL is the console's page for an approval, given the gateway's address as browsers reach it.
// It holds no secret and approves nothing: whoever opens it must sign in and be one who may decide.
func ApprovalURL(gateway string, id writv1.ApprovalID) string {
	return strings.TrimRight(gateway, "/") + "/console/approvals/" + url.PathEscape(string(id))
}

// SignInURL is the link for a token from [SessionLink]. It leads to the approval, or without one to the inbox.
func SignInURL(gateway string, link writv1.Token, approval writv1.ApprovalID) string {
	address := strings.TrimRight(gateway, "/") + "/console/link?token=" + link.Reveal()
	if approval != "" {
		address += "&next=" + ApprovalURL("", approval)
	}
	return address
}
