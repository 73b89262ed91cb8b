package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/writ/writ/internal/server/local"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
)

// Each MCP proxy and each hook on a desktop has a scope of its own. Without --scope, the commands that answer
// approvals see them all, and those that only look take the one that is in use.

// connectLocally is for the admin of a local writ who has named no scope.
func (a *app) connectLocally(dial func(writv1.Scope) (*client.Client, error)) (*client.Client, error) {
	home, err := dial("")
	if err != nil {
		return nil, err
	}
	if strings.HasPrefix(a.command, "writ approval") {
		all := &allScopes{app: a, home: home, dial: dial}
		return client.Over(all.exchange, home.Caller(), slog.New(slog.DiscardHandler)), nil
	}
	scopes := local.RunningScopes(a.data)
	if scopes == nil || slices.Contains(scopes, string(writv1.DefaultScope)) {
		return home, nil
	}
	looks := a.command == "writ console" || strings.HasPrefix(a.command, "writ audit")
	if looks && len(scopes) == 1 && isUnused(home) {
		home.Close()
		a.scope = scopes[0]
		fmt.Fprintf(a.stderr, "This is the scope %s, the only one in use.\n", a.scope)
		return dial(writv1.Scope(a.scope))
	}
	fmt.Fprintf(a.stderr, "This is the scope %s. For a running MCP proxy or hook, add --scope %s\n", writv1.DefaultScope, strings.Join(scopes, " or --scope "))
	return home, nil
}

func isUnused(c *client.Client) bool {
	_, err := client.Do(context.Background(), c, api.PolicyGet, &writv1.PolicyGetRequest{})
	return errors.Is(err, writv1.NotFound)
}

// allScopes sends a request to the default scope, and to each that is running when the request is made.
type allScopes struct {
	*app
	home *client.Client
	dial func(writv1.Scope) (*client.Client, error)
	// others holds a *client.Client for each scope that has been reached.
	others sync.Map
}

func (s *allScopes) in(scope string) (*client.Client, error) {
	if known, dialled := s.others.Load(scope); dialled {
		return known.(*client.Client), nil
	}
	c, err := s.dial(writv1.Scope(scope))
	if err == nil {
		s.others.Store(scope, c)
	}
	return c, err
}

func (s *allScopes) exchange(ctx context.Context, op *api.Spec, request, reply proto.Message) error {
	listing, _ := request.(*writv1.ApprovalListRequest)
	answer, err := s.home.Send(ctx, op, request)
	for _, scope := range local.RunningScopes(s.data) {
		wantsAll := listing != nil && listing.Cursor == "" && err == nil
		if scope == string(writv1.DefaultScope) || !wantsAll && !errors.Is(err, writv1.NotFound) {
			continue
		}
		other, failed := s.in(scope)
		switch {
		case failed != nil:
			return failed
		case wantsAll:
			err = addApprovals(ctx, other, listing, answer.(*writv1.ApprovalListReply))
		default:
			answer, err = other.Send(ctx, op, request)
		}
	}
	if err == nil {
		proto.Merge(reply, answer)
	}
	return err
}

// addApprovals adds every page, since a cursor is the default scope's.
func addApprovals(ctx context.Context, c *client.Client, request *writv1.ApprovalListRequest, to *writv1.ApprovalListReply) error {
	for request = proto.CloneOf(request); ; {
		page, err := client.Do(ctx, c, api.ApprovalList, request)
		if errors.Is(err, writv1.NotFound) { // The thread that it names is another scope's.
			return nil
		} else if err != nil {
			return err
		}
		to.Approvals, request.Cursor = append(to.Approvals, page.Approvals...), page.Cursor
		if page.Cursor == "" {
			return nil
		}
	}
}
