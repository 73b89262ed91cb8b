// Package mcpdesk is the authority behind `writ mcp run`: one task of the user at this machine, in a scope of its
// own on a writ that several proxies share.
package mcpdesk

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/internal/domain/ticket"
	"github.com/writ/writ/internal/mcp/mcpproxy"
	"github.com/writ/writ/internal/platform/pathguard"
	"github.com/writ/writ/internal/platform/policydir"
	"github.com/writ/writ/internal/server/local"
	"github.com/writ/writ/internal/server/stack"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
)

// Config is what a desk needs. Its paths are absolute.
type Config struct {
	Policy, Data string
	// Task names one of the policy's tasks. If it has none such, TaskFile is read.
	Task     writv1.TaskName
	TaskFile string
	// Servers says, for the log, what the task is about.
	Servers string
	// Private are more files that no call may reach.
	Private []string
	// Connect reaches writ as an admin in the desk's scope. It is called again if the bus is lost.
	Connect func(context.Context) (_ *client.Client, console string, _ error)
	// Advice tells the task's user how to answer a call that waits for them.
	Advice func(user string) string
	// Notify, if set, tells them that one does, once for each approval.
	Notify func(tool writv1.ToolName, advice string)
	// ClientAnswers lets the client approve calls for the user.
	ClientAnswers bool
	Log           zerolog.Logger
}

// Desk is an open task.
type Desk struct {
	config Config
	// task has only a name in its Terms if it is the policy's.
	task   Task
	files  map[string]string
	thread writv1.ThreadID
	// announced holds the approvals of which the user has been notified.
	announced sync.Map

	// standing is replaced when the policy or the connection is, under changing.
	standing atomic.Pointer[mcpproxy.Standing]
	changing sync.Mutex

	// holding guards the rest.
	holding sync.Mutex
	ticket  client.Ticket
	// renewAt is zero once the ticket has been revoked.
	renewAt time.Time
}

// Scope is a policy folder's own scope, the same on every run.
func Scope(policyDir string) writv1.Scope { return local.Scope("mcp", policyDir) }

// Open activates the policy, opens the task's thread and issues its first ticket. The files are checked first,
// so that a mistake in them starts nothing.
func Open(ctx context.Context, config Config) (_ *Desk, err error) {
	d := &Desk{config: config}
	if d.files, err = policydir.Read(config.Policy); err != nil {
		return nil, err
	}
	bundle, err := policy.Load(d.files)
	if err != nil {
		return nil, fmt.Errorf("the policy in %s does not load:\n%w", config.Policy, err)
	}
	if err := d.findTask(bundle); err != nil {
		return nil, err
	}
	writ, console, err := config.Connect(ctx)
	if err != nil {
		return nil, err
	}
	standing := &mcpproxy.Standing{Writ: writ, Console: console, Announce: d.announce, Hold: d.hold, Look: d.look}
	if config.ClientAnswers {
		standing.ClientAnswersFor = d.task.User
	}
	d.standing.Store(standing)
	if err := d.begin(ctx, writ); err != nil {
		d.Close()
		return nil, err
	}
	return d, nil
}

func (d *Desk) findTask(bundle *policy.Bundle) (err error) {
	switch {
	case bundle.Task(d.config.Task) != nil:
		d.config.TaskFile = ""
		d.task = Task{Terms: client.Terms{Task: d.config.Task}, User: jsonvalue.Object{"id": local.User()}}
	case d.config.TaskFile == "":
		return fmt.Errorf("the policy in %s has no task %q", d.config.Policy, d.config.Task)
	default:
		d.task, err = ReadTask(d.config.TaskFile)
		d.task.resolvePatterns(bundle.Types())
	}
	return err
}

func (d *Desk) begin(ctx context.Context, writ *client.Client) error {
	if err := d.activate(ctx, d.files); err != nil {
		return err
	}
	about := cmp.Or(d.config.TaskFile, string(d.config.Task))
	task := client.Task{
		Name: d.task.Terms.Task, User: d.task.User, Context: jsonvalue.Object{"about": d.config.Servers, "task": about},
		Budgets: d.task.Budgets, TTL: ticket.MaxThreadTTL.Std(), OnReject: writv1.RejectDeniesCall,
	}
	thread, issued, err := d.start(ctx, writ, task)
	d.thread = thread.ID
	if err != nil {
		return fmt.Errorf("%s: %w", about, err)
	}
	d.keep(issued)
	d.config.Log.Info().Str("scope", string(writ.Caller().Scope)).Str("thread_id", string(d.thread)).Msg("writ is in front of " + d.config.Servers)
	return nil
}

func (d *Desk) start(ctx context.Context, writ *client.Client, task client.Task) (client.Thread, client.Ticket, error) {
	if task.Name != "" {
		return writ.Start(ctx, task)
	}
	thread, err := writ.OpenThread(ctx, task)
	if err != nil {
		return thread, client.Ticket{}, err
	}
	issued, err := thread.Issue(ctx, d.task.Terms)
	return thread, issued, err
}

func (d *Desk) announce(tool writv1.ToolName, id writv1.ApprovalID) string {
	advice := d.config.Advice(fmt.Sprint(d.task.User["id"]))
	if _, before := d.announced.LoadOrStore(id, true); !before && d.config.Notify != nil {
		go d.config.Notify(tool, advice)
	}
	return advice
}

func (d *Desk) activate(ctx context.Context, files map[string]string) error {
	bundle, err := policy.Load(files)
	if err != nil {
		return err
	}
	agent, purposes := d.task.Terms.Agent, d.task.Terms.Purposes
	if name := d.task.Terms.Task; name != "" {
		task := bundle.Task(name)
		if task == nil || task.Agent == writv1.AnyAgent {
			return fmt.Errorf("the policy needs the task %q, with a named agent", name)
		}
		agent, purposes = task.Agent, task.Purposes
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
	next.Bundle, next.Guard, next.Agent, next.Purposes = bundle, d.guard(files), agent, purposes
	d.standing.Store(&next)
	return nil
}

func (d *Desk) guard(files map[string]string) *pathguard.Guard {
	given := func(paths ...string) []string {
		return slices.Compact(slices.DeleteFunc(paths, func(path string) bool { return path == "" }))
	}
	return &pathguard.Guard{
		// Another writ of this user's keeps its admin token in the default folder.
		Secret:  given(d.config.Data, stack.DefaultData()),
		Fixed:   append(pathguard.PolicyPlaces(d.config.Policy, files), given(d.config.TaskFile)...),
		Private: d.config.Private,
	}
}

// Follow activates each change to the policy folder until ctx ends.
func (d *Desk) Follow(ctx context.Context, changed func()) {
	policydir.Follow(ctx, d.config.Policy, d.files, d.config.Log, func(files map[string]string) error {
		err := d.activate(ctx, files)
		if err == nil {
			err = d.followTask(ctx)
		}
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
