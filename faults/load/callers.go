// Package load plays applications, agents and tool hosts against a writ, and records what they see.
package load

import (
	"context"
	_ "embed" // For the policy.
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/writ/writ/faults/cluster"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
)

//go:embed policy.yaml
var policy string

//go:embed additions.yaml
var additions string

const agent writv1.AgentName = "worker"

// Pool is one credential's clients: as many on the bus as there are NATS servers, then one for each gateway.
type Pool []*client.Client

// Any picks a client. Which one is not part of a seed, since the servers' timing is not either.
func (p Pool) Any() *client.Client { return p[rand.IntN(len(p))] }

// Callers are the clients of one scope.
type Callers struct {
	Admins, Apps, Agents, Hosts Pool

	firstRelease bool
}

// Connect gives a scope its policy and credentials.
func Connect(ctx context.Context, at cluster.Entrance, scope writv1.Scope) (_ *Callers, err error) {
	c := &Callers{firstRelease: at.FirstRelease}
	defer func() {
		if err != nil {
			c.Close()
		}
	}()
	if c.Admins, err = connect(at, at.AdminToken, scope); err != nil {
		return nil, err
	}
	files := map[string]string{"policy.yaml": policy}
	if !at.FirstRelease {
		files["additions.yaml"] = additions
	}
	if _, err := client.Do(ctx, c.Admins[0], api.PolicyPush, &writv1.PolicyPushRequest{Files: files}); err != nil {
		return nil, err
	}
	for pool, request := range map[*Pool]*writv1.CredentialCreateRequest{
		&c.Apps:   {Role: writv1.RoleApp, Name: "app"},
		&c.Agents: {Role: writv1.RoleAgent, Name: string(agent)},
		&c.Hosts:  {Role: writv1.RoleTool, Name: "host", Tools: []writv1.ToolName{writv1.AnyTool}},
	} {
		created, err := client.Do(ctx, c.Admins[0], api.CredentialCreate, request)
		if err == nil {
			*pool, err = connect(at, created.Token, scope)
		}
		if err != nil {
			return nil, err
		}
	}
	return c, nil
}

func connect(at cluster.Entrance, token writv1.Token, scope writv1.Scope) (pool Pool, err error) {
	everyServer := slices.Repeat([]string{strings.Join(at.NATSURLs, ",")}, len(at.NATSURLs))
	for _, url := range slices.Concat(everyServer, at.HTTPURLs) {
		c, err := client.Connect(url, token, client.WithScope(scope), client.WithTLS(at.TLS), client.WithLog(slog.New(slog.DiscardHandler)))
		if err != nil {
			return pool, fmt.Errorf("connecting to %s: %w", url, err)
		}
		pool = append(pool, c)
	}
	return pool, nil
}

// Close ends every connection.
func (c *Callers) Close() {
	for _, one := range slices.Concat(c.Admins, c.Apps, c.Agents, c.Hosts) {
		one.Close()
	}
}

var user = writv1.JSON(`{"id":"probe"}`)

// Payment is a call that the policy allows on any ticket of this package.
func Payment(ticket *writv1.IssuedTicket, amount int64) *writv1.VerifyRequest {
	return &writv1.VerifyRequest{
		CapID: ticket.CapID, CapToken: ticket.CapToken, Agent: agent, Tool: "pay", Params: fmt.Appendf(nil, `{"account":"a","amount":%d}`, amount),
	}
}

// Issue gives a ticket for an hour, in a new thread. uses may be nil.
func Issue(ctx context.Context, app *client.Client, uses *int64) (*writv1.IssuedTicket, error) {
	thread, err := client.Do(ctx, app, api.ThreadOpen, &writv1.ThreadOpenRequest{User: user})
	if err != nil {
		return nil, err
	}
	return client.Do(ctx, app, api.TicketIssue, &writv1.TicketIssueRequest{
		ThreadID: thread.ThreadID, Agent: agent, Grants: client.Grants{client.Allow("pay", "account:a")}, Uses: uses, TTL: writv1.Hour,
	})
}
