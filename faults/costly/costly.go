// Package costly sends the requests that cost a server the most for what they cost their sender.
package costly

import (
	"context"
	_ "embed" // For the policy.
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/writ/writ/faults/cluster"
	"github.com/writ/writ/faults/load"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
)

//go:embed policy.yaml
var policy string

const agent writv1.AgentName = "worker"

// Sender has an agent's and a tool host's credentials, in a scope that others use too.
type Sender struct {
	at          cluster.Entrance
	app         *client.Client
	agent, host writv1.Token
	ticket      *writv1.IssuedTicket

	mu      sync.Mutex
	answers map[string]map[string]int
}

// NewSender replaces the scope's policy with one that still allows load.Payment.
func NewSender(ctx context.Context, at cluster.Entrance, scope *load.Callers) (*Sender, error) {
	s, admin := &Sender{at: at, app: scope.Apps[0], answers: map[string]map[string]int{}}, scope.Admins[0]
	_, err := client.Do(ctx, admin, api.PolicyPush, &writv1.PolicyPushRequest{Files: map[string]string{"policy.yaml": policy}})
	asAgent, agentErr := client.Do(ctx, admin, api.CredentialCreate, &writv1.CredentialCreateRequest{Role: writv1.RoleAgent, Name: string(agent)})
	asHost, hostErr := client.Do(ctx, admin, api.CredentialCreate,
		&writv1.CredentialCreateRequest{Role: writv1.RoleTool, Name: "costly", Tools: []writv1.ToolName{writv1.AnyTool}})
	if err := errors.Join(err, agentErr, hostErr); err != nil {
		return nil, err
	}
	s.agent, s.host = asAgent.Token, asHost.Token
	s.ticket, err = s.issue(ctx, nil, &writv1.Grant{Actions: []writv1.Action{"store"}})
	return s, err
}

func (s *Sender) issue(ctx context.Context, uses *int64, grant *writv1.Grant) (*writv1.IssuedTicket, error) {
	thread, err := client.Do(ctx, s.app, api.ThreadOpen, &writv1.ThreadOpenRequest{User: writv1.JSON(`{"id":"costly"}`)})
	if err != nil {
		return nil, err
	}
	return client.Do(ctx, s.app, api.TicketIssue,
		&writv1.TicketIssueRequest{ThreadID: thread.ThreadID, Agent: agent, Grants: client.Grants{grant}, Uses: uses, TTL: writv1.Hour})
}

// input is one kind of request, which so many goroutines repeat. send gives what became of it.
type input struct {
	name     string
	parallel int
	send     func(context.Context) string
}

// pause keeps an input that is refused at once from becoming a test of the processors.
const pause = 100 * time.Millisecond

// Send repeats every input together for a time.
func (s *Sender) Send(ctx context.Context, lasting time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, lasting)
	defer cancel()
	inputs, done, err := s.inputs(ctx)
	defer done()
	if err != nil {
		return err
	}
	var sending sync.WaitGroup
	for _, in := range inputs {
		s.answers[in.name] = map[string]int{}
	}
	for _, in := range inputs {
		for range in.parallel {
			sending.Go(func() { s.repeat(ctx, in) })
		}
	}
	sending.Wait()
	return nil
}

func (s *Sender) repeat(ctx context.Context, in input) {
	for ctx.Err() == nil {
		answer := in.send(ctx)
		if ctx.Err() != nil {
			answer = "open at the end"
		}
		s.mu.Lock()
		s.answers[in.name][answer]++
		s.mu.Unlock()
		time.Sleep(pause)
	}
}

// Report gives a line for each input, with how often it got each answer.
func (s *Sender) Report() (lines []string) {
	for _, name := range slices.Sorted(maps.Keys(s.answers)) {
		lines = append(lines, fmt.Sprintf("%s: %v", name, s.answers[name]))
	}
	return lines
}
