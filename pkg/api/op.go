// Package api declares each operation once: its name, the roles that may call it, and its request and reply.
// The bus handlers, the HTTP routes, the command line and the reference docs all follow from here.
package api

import (
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/writ/writ/proto/writv1"
)

// Spec describes an operation.
type Spec struct {
	Name    writv1.OpName
	Summary string
	// Roles may call the operation. An admin may call every one.
	Roles []writv1.Role
	// Restricts marks an operation that takes authority away. Load never makes it refuse.
	Restricts bool
	// Packs marks an operation that is frequent and quick, with a small reply. Its requests may share a message.
	Packs bool
	// Patience is how long an answer may take, for an operation that can take more than a few seconds.
	Patience time.Duration
	// Example is a request, as JSON.
	Example string

	NewRequest, NewReply func() proto.Message
}

// Allows reports whether the role may call the operation.
func (s *Spec) Allows(role writv1.Role) bool {
	return role == writv1.RoleAdmin || slices.Contains(s.Roles, role)
}

// RoleNames lists the roles that may call the operation, for a person.
func (s *Spec) RoleNames() string {
	var names []string
	for _, role := range slices.Concat(s.Roles, roles(writv1.RoleAdmin)) {
		names = append(names, string(role))
	}
	return strings.Join(names, ", ")
}

// Op is a Spec with the types of its request and reply.
type Op[Req, Rep proto.Message] struct{ *Spec }

// Message is a pointer to the message type T.
type Message[T any] interface {
	*T
	proto.Message
}

// Declare gives a Spec its types.
func Declare[Req, Rep any, PReq Message[Req], PRep Message[Rep]](spec Spec) Op[PReq, PRep] {
	spec.NewRequest = func() proto.Message { return PReq(new(Req)) }
	spec.NewReply = func() proto.Message { return PRep(new(Rep)) }
	return Op[PReq, PRep]{&spec}
}

// All lists every public operation, in the order of the reference.
func All() []*Spec {
	return slices.Concat(taskOps, threadOps, listingOps, ticketOps, checkOps, approvalOps, suspensionOps,
		auditOps, webhookOps, policyOps, credentialOps, providerOps, sessionOps, keyOps)
}

const (
	app     = writv1.RoleApp
	agent   = writv1.RoleAgent
	tool    = writv1.RoleTool
	auditor = writv1.RoleAuditor
)

func roles(r ...writv1.Role) []writv1.Role { return r }
