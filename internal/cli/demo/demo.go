// Package demo runs a support desk on the real services and tells what happens.
package demo

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"time"

	"github.com/rs/zerolog"

	supportdesk "github.com/writ/writ/examples/support-desk"
	"github.com/writ/writ/internal/platform/policydir"
	"github.com/writ/writ/internal/server/stack"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
)

// Config says where the story is told and who answers its one question.
type Config struct {
	Out io.Writer
	// JSON tells it as one object a line.
	JSON bool
	// Log gets what goes wrong in the services.
	Log  zerolog.Logger
	User User
	// Linger keeps the console up after the story, unless the context ends first.
	Linger time.Duration
}

// Question is the refund that waits for the customer.
type Question struct {
	Server *stack.Stack
	// App is the shop's application, in the scope default/dev.
	App      *client.Client
	UserID   writv1.UserID
	Approval *writv1.Approval
	// Say adds a line to the story.
	Say func(text string)
}

// User answers the question, or tells a person how to. The story then waits for the answer.
type User func(context.Context, Question) error

// PlayUser approves, and says that no person did.
func PlayUser(ctx context.Context, q Question) error {
	q.Say("The demo plays Sam, and clicks Approve.")
	_, err := q.App.Approve(ctx, q.Approval.ApprovalID, client.Object{"id": q.UserID})
	return err
}

// Run tells the story on a writ of its own in a temporary folder. It fails if any answer is not the one that
// the story describes.
func Run(ctx context.Context, config Config) error {
	dir, err := os.MkdirTemp("", "writ-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	server, err := stack.Start(ctx, stack.Config{Data: dir, Log: config.Log})
	if err != nil {
		return err
	}
	defer server.Close()
	s := &story{teller: teller{out: config.Out, json: config.JSON}, server: server, user: config.User}
	defer s.disconnect()
	if err := s.setUp(ctx); err != nil {
		return fmt.Errorf("setting up the demo: %w", err)
	}
	host, err := s.host.Serve(client.NewTool("get_order", s.shop.getOrder), client.NewTool("refund_order", s.shop.refund))
	if err != nil {
		return err
	}
	defer host.Close()
	if err := s.tell(ctx); err != nil || config.Linger == 0 {
		return err
	}
	s.aside("", fmt.Sprintf("The console stays up for %s, or until Ctrl-C: %s/console/decisions", writv1.For(config.Linger), server.HTTPURL))
	select {
	case <-ctx.Done():
	case <-time.After(config.Linger):
	}
	return s.err
}

// story is the cast, each with a credential and a connection of its own.
type story struct {
	teller
	server *stack.Stack
	user   User
	shop   shop

	app, supervisor, reception, refunds, host, auditor *client.Client
	connected                                          []*client.Client
	// decisions counts the calls that the audit log must come to hold.
	decisions int
}

func (s *story) setUp(ctx context.Context) error {
	admin, err := s.connect(s.server.AdminToken)
	if err != nil {
		return err
	}
	files, err := policydir.ReadFS(supportdesk.Policy())
	if err != nil {
		return err
	}
	if _, err := client.Do(ctx, admin, api.PolicyPush, &writv1.PolicyPushRequest{Files: files}); err != nil {
		return err
	}
	for member, request := range map[**client.Client]*writv1.CredentialCreateRequest{
		&s.app:        {Role: writv1.RoleApp, Name: "shop"},
		&s.supervisor: {Role: writv1.RoleAgent, Name: "supervisor"},
		&s.reception:  {Role: writv1.RoleAgent, Name: "reception"},
		&s.refunds:    {Role: writv1.RoleAgent, Name: "refunds"},
		&s.host:       {Role: writv1.RoleTool, Name: "orders", Tools: []writv1.ToolName{"get_order", "refund_order"}},
		&s.auditor:    {Role: writv1.RoleAuditor, Name: "security"},
	} {
		credential, err := client.Do(ctx, admin, api.CredentialCreate, request)
		if err != nil {
			return err
		}
		if *member, err = s.connect(credential.Token); err != nil {
			return err
		}
	}
	return nil
}

func (s *story) connect(token writv1.Token) (*client.Client, error) {
	// The one failure of a tool is part of the story, which reports it.
	c, err := client.Connect(s.server.NATSURL, token, client.WithLog(slog.New(slog.DiscardHandler)))
	if err == nil {
		s.connected = append(s.connected, c)
	}
	return c, err
}

func (s *story) disconnect() {
	for _, c := range s.connected {
		c.Close()
	}
}
