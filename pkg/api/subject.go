package api

import (
	"strings"

	"github.com/writ/writ/proto/writv1"
)

const opPrefix = "writ.v1."

// OpSubject is where a caller sends an operation.
func OpSubject(c writv1.Caller, op writv1.OpName) string {
	tenant, env, _ := strings.Cut(string(c.Scope), "/")
	return opPrefix + tenant + "." + env + "." + string(c.Role) + "." + c.Name + "." + string(op)
}

// AnyCaller matches every caller in a subject.
var AnyCaller = writv1.Caller{Scope: "*/*", Role: "*", Name: "*"}

// CallerOf reads the caller from an operation's subject. Bus permissions make it true.
func CallerOf(subject string) (writv1.Caller, bool) {
	rest, ok := strings.CutPrefix(subject, opPrefix)
	tenant, rest, _ := strings.Cut(rest, ".")
	env, rest, _ := strings.Cut(rest, ".")
	role, rest, _ := strings.Cut(rest, ".")
	name, _, _ := strings.Cut(rest, ".")
	scope, err := writv1.ParseScope(tenant + "/" + env)
	return writv1.Caller{Scope: scope, Role: writv1.Role(role), Name: name}, ok && err == nil && writv1.ValidName(name)
}

// InboxPrefix begins every subject on which a caller gets replies.
func InboxPrefix(c writv1.Caller) string { return "_INBOX." + c.Subject() }

// InInbox reports whether subject lies in the caller's own inbox. The bus does not check reply subjects, so
// whoever answers must: otherwise a caller could have a privileged responder write anywhere.
func InInbox(c writv1.Caller, subject string) bool {
	return strings.HasPrefix(subject, InboxPrefix(c)+".")
}

// CallSubject is where an agent calls a tool.
func CallSubject(s writv1.Scope, a writv1.AgentName, t writv1.ToolName) string {
	return "writ.call." + s.Subject() + "." + string(a) + "." + string(t)
}

// AuditSubject is where events of one kind appear.
func AuditSubject(s writv1.Scope, kind writv1.EventKind) string {
	return "writ.audit." + s.Subject() + "." + string(kind)
}

// AuditStream names the JetStream stream that holds a scope's audit subjects.
func AuditStream(s writv1.Scope) string { return "audit=" + strings.Replace(string(s), "/", "=", 1) }

// CheckpointSubject is where a scope's signed checkpoints appear.
func CheckpointSubject(s writv1.Scope) string { return "writ.checkpoint." + s.Subject() }

// ApprovalSubject is where an application hears of approvals that changed.
func ApprovalSubject(s writv1.Scope) string { return "writ.approval." + s.Subject() }
