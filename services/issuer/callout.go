package issuer

import (
	"context"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats.go"

	"github.com/writ/writ/internal/platform/bus"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

const (
	calloutSubject = "$SYS.REQ.USER.AUTH"
	// admissionPatience is less than a server waits for the answer.
	admissionPatience = 4 * time.Second
	// connectOperation stands for connecting to NATS in the log.
	connectOperation writv1.OpName = "connect"
)

// callout tells a NATS server whether to admit a connection, and to which subjects.
func (s *Service) callout(message *nats.Msg) {
	err := s.bus.Guard(func() error {
		request, err := jwt.DecodeAuthorizationRequestClaims(string(message.Data))
		if err != nil {
			return err
		}
		key, err := s.bus.Secret.CalloutKey(request.Subject)
		if err != nil {
			return err
		}
		response := jwt.NewAuthorizationResponseClaims(request.UserNkey)
		response.Audience = request.Server.ID
		user, err := s.admit(request)
		if err == nil {
			response.Jwt, err = user.Encode(key)
		}
		if err != nil {
			response.Error = err.Error()
		}
		signed, err := response.Encode(key)
		if err != nil {
			return err
		}
		return message.Respond([]byte(signed))
	})
	if err != nil {
		s.bus.Log.Error().Err(err).Msg("could not answer the auth callout")
	}
}

func (s *Service) admit(request *jwt.AuthorizationRequestClaims) (*jwt.UserClaims, error) {
	ctx, cancel := context.WithTimeout(context.Background(), admissionPatience)
	defer cancel()
	credential, err := s.authenticateConnection(ctx, request.ConnectOptions)
	if err != nil {
		return nil, err
	}
	user := jwt.NewUserClaims(request.UserNkey)
	user.Name, user.Audience, user.Permissions = string(credential.CredentialID), string(bus.CallersAccount), permissions(credential)
	user.Subs = api.MaxSubscriptions
	if credential.Role == writv1.RoleAgent {
		user.Subs = api.MaxAgentSubscriptions
	}
	if credential.CredentialID == s.rootID() { // It neither expires nor is revoked, and must get in when the disk is full.
		return user, nil
	}
	c := connection{request.Server.ID, request.ClientInformation.ID}
	if err := s.register(ctx, credential, c); err != nil {
		return nil, err
	}
	user.Expires = s.endWith(credential, c).Std().Unix()
	return user, nil
}

// permissions admit a caller to its own subjects. It may publish any operation there, so that a role that may
// not call one is told so, and recorded. Nobody has allow_responses, which would override all this.
func permissions(credential *writv1.Credential) (p jwt.Permissions) {
	caller := credential.Caller()
	if caller.Scope == "" {
		caller.Scope = api.AnyCaller.Scope
	}
	scope, is := caller.Scope, func(role writv1.Role) bool { return caller.Role == role || caller.Role == writv1.RoleAdmin }
	p.Pub.Allow.Add(api.OpSubject(caller, ">"))
	p.Sub.Allow.Add(api.InboxPrefix(caller) + ".>")
	if is(writv1.RoleApp) && credential.Tasks == nil { // The news is of every thread in the scope.
		p.Sub.Allow.Add(api.ApprovalSubject(scope))
	}
	if is(writv1.RoleAuditor) {
		p.Sub.Allow.Add(api.AuditSubject(scope, ">"), api.CheckpointSubject(scope))
	}
	switch caller.Role {
	case writv1.RoleAgent:
		p.Pub.Allow.Add(api.CallSubject(scope, writv1.AgentName(caller.Name), ">"))
	case writv1.RoleAuditor, writv1.RoleAdmin:
		p.Pub.Allow.Add(bus.AuditStreamPermissions(scope)...)
	case writv1.RoleTool:
		p.Pub.Allow.Add(api.InboxPrefix(writv1.Caller{Scope: scope, Role: writv1.RoleAgent, Name: ">"}))
		for _, tool := range credential.Tools {
			if tool == writv1.AnyTool {
				tool = ">"
			}
			p.Sub.Allow.Add(api.CallSubject(scope, writv1.AnyAgent, tool))
		}
	case writv1.RoleApp:
	}
	return p
}
