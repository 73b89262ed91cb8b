// Package mcpdesk is the authority behind `writ mcp run`: one task of the user at this machine, in a scope of its
// own on a writ that several proxies share.
package mcpdesk

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/internal/domain/ticket"
	"github.com/writ/writ/internal/mcp/mcpproxy"
	"github.com/writ/writ/internal/platform/pathguard"
	"github.com/writ/writ/internal/platform/policydir"
	"github.com/writ/writ/internal/server/stack"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
)

// Config is what a desk needs. Its paths are absolute.
type Config struct {
	Policy, TaskFile, Data string
	Command                []string
	// Connect reaches writ as an admin in the desk's scope. It is called again if the bus is lost.
	Connect func(context.Context) (_ *client.Client, console string, _ error)
	// Advice tells the task's user how to answer a call that waits for them.
	Advice func(user string) string
	Log    zerolog.Logger
}

// Desk is an open task.
type Desk struct {
	config Config
	task   Task
	files  map[string]string
	thread writv1.ThreadID

	// standing is replaced when the policy or the connection is, under changing.
	standing atomic.Pointer[mcpproxy.Standing]
	changing sync.Mutex

	// holding is held for reading from before a verify until its answer, so that uses are counted while none is spent.
	holding sync.RWMutex
	ticket  client.Ticket
	// final is set once the ticket has been revoked.
	final bool
}

var unfitForScope = regexp.MustCompile(`[^A-Za-z0-9_-]+`)

// Scope is a policy folder's own scope, the same on every run.
func Scope(policyDir string) writv1.Scope {
	name := filepath.Base(policyDir)
	if name == "policy" {
		name = filepath.Base(filepath.Dir(policyDir))
	}
	sum := sha256.Sum256([]byte(policyDir))
	return writv1.Scope(fmt.Sprintf("mcp/%.40s-%x", unfitForScope.ReplaceAllString(name, "-"), sum[:4]))
}

// Open activates the policy, opens the task's thread and issues its first ticket. The files are checked first,
// so that a mistake in them starts nothing.
func Open(ctx context.Context, config Config) (_ *Desk, err error) {
	d := &Desk{config: config}
	if d.task, err = ReadTask(config.TaskFile); err != nil {
		return nil, err
	}
	if d.files, err = policydir.Read(config.Policy); err != nil {
		return nil, err
	}
	bundle, err := policy.Load(d.files)
	if err != nil {
		return nil, fmt.Errorf("the policy in %s does not load:\n%w", config.Policy, err)
	}
	d.task.resolvePatterns(bundle.Types())
	writ, console, err := config.Connect(ctx)
	if err != nil {
		return nil, err
	}
	d.standing.Store(&mcpproxy.Standing{
		Writ: writ, Console: console, Advice: config.Advice(fmt.Sprint(d.task.User["id"])),
		Agent: d.task.Terms.Agent, Purposes: d.task.Terms.Purposes, Hold: d.hold, Look: d.look,
		Uncounted: d.task.Terms.Uses == nil && len(d.task.Budgets) == 0,
	})
	if err := d.begin(ctx, writ); err != nil {
		d.Close()
		return nil, err
	}
	return d, nil
}

func (d *Desk) begin(ctx context.Context, writ *client.Client) error {
	if err := d.activate(ctx, d.files); err != nil {
		return err
	}
	thread, err := writ.OpenThread(ctx, client.Task{
		User: d.task.User, Request: "MCP server " + filepath.Base(d.config.Command[0]) + ", task " + d.config.TaskFile,
		Budgets: d.task.Budgets, TTL: ticket.MaxThreadTTL.Std(), OnReject: writv1.RejectDeniesCall,
	})
	if d.thread = thread.ID; err == nil {
		d.ticket, err = thread.Issue(ctx, d.task.Terms)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", d.config.TaskFile, err)
	}
	d.config.Log.Info().Str("scope", string(writ.Caller().Scope)).Str("thread_id", string(d.thread)).Msg("writ is in front of the MCP server")
	return nil
}

func (d *Desk) activate(ctx context.Context, files map[string]string) error {
	bundle, err := policy.Load(files)
	if err != nil {
		return err
	}
	if _, err := d.Admit(ctx); err != nil {
		return err
	}
	d.changing.Lock()
	defer d.changing.Unlock()
	next := *d.standing.Load()
	if _, err := client.Do(ctx, next.Writ, api.PolicyPush, &writv1.PolicyPushRequest{Files: files}); err != nil {
		return err
	}
	next.Bundle, next.Guard = bundle, d.guard(files)
	d.standing.Store(&next)
	return nil
}

func (d *Desk) guard(files map[string]string) *pathguard.Guard {
	return &pathguard.Guard{
		// Another writ of this user's keeps its admin token in the default folder.
		Secret: slices.Compact(slices.DeleteFunc([]string{d.config.Data, stack.DefaultData()}, func(dir string) bool { return dir == "" })),
		Fixed:  append(pathguard.PolicyPlaces(d.config.Policy, files), d.config.TaskFile),
		Roots:  pathguard.Roots("", d.config.Command),
	}
}

// Follow activates each change to the policy folder until ctx ends.
func (d *Desk) Follow(ctx context.Context, changed func()) {
	policydir.Follow(ctx, d.config.Policy, d.files, d.config.Log, func(files map[string]string) error {
		err := d.activate(ctx, files)
		if err == nil {
			d.config.Log.Info().Str("folder", d.config.Policy).Msg("policy reloaded")
			changed()
		}
		return err
	})
}

// Admit finds writ again if it has stopped. The thread is in its database, so the task goes on.
func (d *Desk) Admit(ctx context.Context) (*mcpproxy.Standing, error) {
	lost := func(s *mcpproxy.Standing) bool { return s.Writ.NATS() != nil && !s.Writ.NATS().IsConnected() }
	if s := d.standing.Load(); !lost(s) {
		return s, nil
	}
	d.changing.Lock()
	defer d.changing.Unlock()
	next := *d.standing.Load()
	if old := next.Writ; lost(&next) {
		var err error
		if next.Writ, next.Console, err = d.config.Connect(ctx); err != nil {
			return nil, err
		}
		old.Close()
		d.standing.Store(&next)
	}
	return &next, nil
}

// hold reissues a ticket near its end. It goes by the wall clock, which runs on while a laptop sleeps.
func (d *Desk) hold(ctx context.Context, _ client.Ticket) (client.Ticket, func(), error) {
	due := func() bool {
		return !d.final && time.Until(d.ticket.ExpiresAt.Round(0)) < min(d.task.Terms.TTL/2, time.Minute)
	}
	d.holding.RLock()
	if due() {
		d.holding.RUnlock()
		d.holding.Lock()
		var err error
		if due() {
			err = d.reissue(context.WithoutCancel(ctx))
		}
		d.holding.Unlock()
		if err != nil {
			return client.Ticket{}, nil, err
		}
		d.holding.RLock()
	}
	return d.ticket, d.holding.RUnlock, nil
}

// reissue gives the next ticket the uses that the last has left. That one is left to expire, with its token
// forgotten: revoking it would also withdraw the approvals that it asked for.
func (d *Desk) reissue(ctx context.Context) error {
	writ := d.standing.Load().Writ
	last, err := client.Do(ctx, writ, api.TicketGet, &writv1.TicketRequest{CapID: d.ticket.ID})
	if err != nil {
		return err
	}
	// Whoever revoked the ticket meant the task, and a task with no uses left needs no other.
	if d.final = last.State == writv1.TicketRevoked || last.State == writv1.TicketExhausted; d.final {
		return nil
	}
	terms := d.task.Terms
	terms.Uses = last.UsesLeft
	next, err := writ.Thread(d.thread).Issue(ctx, terms)
	if errors.Is(err, writv1.Expired) {
		return writv1.Expired.Errorf("the task has lasted %s, which is the limit: restart this MCP server to begin another", ticket.MaxThreadTTL)
	} else if err != nil {
		return err
	}
	check, err := client.Do(ctx, writ, api.TicketCheck, &writv1.TicketRequest{CapID: d.ticket.ID})
	if d.final = check.GetState() == writv1.TicketRevoked; err == nil && !d.final {
		d.ticket = next
	}
	return err
}

func (d *Desk) look(ctx context.Context, held client.Ticket) (*writv1.Ticket, error) {
	shown, err := client.Do(ctx, d.standing.Load().Writ, api.TicketGet, &writv1.TicketRequest{CapID: held.ID})
	if err != nil || shown.State != writv1.TicketLive {
		return nil, err
	}
	return shown, nil
}

// Close ends the thread.
func (d *Desk) Close() {
	s, err := d.Admit(context.Background())
	if err == nil && d.thread != "" {
		err = s.Writ.Thread(d.thread).End(context.Background())
	}
	if err != nil {
		d.config.Log.Error().Err(err).Msg("the thread could not be ended; its ticket's token ends with this process")
	}
	d.standing.Load().Writ.Close()
}
