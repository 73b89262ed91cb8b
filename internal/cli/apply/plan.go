package apply

import (
	"context"
	"fmt"
	"slices"

	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
)

// Action is what a step does.
type Action string

// The actions.
const (
	Keep   Action = "keep"
	Create Action = "create"
	Update Action = "update"
	// Replace is a removal that makes way for a creation, and Remove is one of something that the file does not have.
	Replace Action = "replace"
	Remove  Action = "remove"
)

// Step is one change, or the lack of one.
type Step struct {
	Action  Action  `json:"action"`
	Section Section `json:"section"`
	Name    string  `json:"name"`
	Note    string  `json:"note,omitzero"`

	// run may add to the note.
	run func(context.Context, *Step) error
}

// Run makes the change.
func (s *Step) Run(ctx context.Context) error {
	if s.run == nil {
		return nil
	}
	if err := s.run(ctx, s); err != nil {
		return fmt.Errorf("could not %s %s in %s: %w", s.Action, s.Name, s.Section, err)
	}
	return nil
}

type planner struct {
	*File
	client *client.Client
	prune  bool
	// live has the credentials that are not revoked.
	live []*writv1.Credential
	// deleted has the providers that will go, and take their credentials with them.
	deleted []writv1.ProviderName
	// Removals come first, because what is created may need their names.
	removals, others []*Step
}

// Plan changes nothing, and lists the steps in the order in which to run them. With prune it also removes what the
// file's sections do not have. Each plan starts from what the scope has, so a run that stopped halfway can be repeated.
func (f *File) Plan(ctx context.Context, c *client.Client, prune bool) ([]*Step, error) {
	list, err := client.Do(ctx, c, api.CredentialList, &writv1.Empty{})
	if err != nil {
		return nil, err
	}
	p := &planner{File: f, client: c, prune: prune, live: slices.DeleteFunc(list.Credentials, (*writv1.Credential).GetRevoked)}
	for _, part := range []func(context.Context) error{p.planProviders, p.planCredentials, p.planWebhooks} {
		if err := part(ctx); err != nil {
			return nil, err
		}
	}
	return slices.Concat(p.removals, p.others), nil
}

func (p *planner) add(step *Step) {
	if step.Action == Replace || step.Action == Remove {
		p.removals = append(p.removals, step)
	} else {
		p.others = append(p.others, step)
	}
}

// errAdmin keeps a run from revoking the credential that it runs with.
func errAdmin(c *writv1.Credential) error {
	return writv1.InvalidRequest.Errorf(`this would revoke %s, and apply never revokes an admin: run "writ credential revoke %s" first`,
		callerName(c.Role, c.Name), c.CredentialID)
}
