package sdk

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"testing"

	"github.com/writ/writ/internal/testing/scripttest"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
)

// order tells a driver to run an agent, whose scripted model makes each turn's calls in parallel.
type order struct {
	Client    string          `json:"client"`
	Server    string          `json:"server"`
	Token     string          `json:"token"`
	ToolToken string          `json:"tool_token"`
	Task      writv1.TaskName `json:"task"`
	User      writv1.UserID   `json:"user"`
	Turns     [][]toolCall    `json:"turns"`
	// Resume is the task of a paused run, which left its state in the file Checkpoint.
	Resume     writv1.ThreadID `json:"resume"`
	Checkpoint string          `json:"checkpoint"`
}

type toolCall struct {
	ID   string          `json:"id"`
	Tool writv1.ToolName `json:"tool"`
	// Args is the model's own text.
	Args string `json:"args"`
}

// report is what happened in one run.
type report struct {
	Task writv1.ThreadID `json:"task"`
	// Waiting is the approvals that paused it.
	Waiting []writv1.ApprovalID `json:"waiting"`
	// Told is the result of each call, by its id, as the model last saw it.
	Told map[string]string `json:"told"`
	// Ran has "TOOL ARGUMENTS" for each run of a tool. That is also what the tool returns, after "ran ".
	Ran []string `json:"ran"`
	// Error is what the run threw.
	Error string `json:"error"`
}

type driver func(order) (report, error)

// startDriver runs a program that reads an order from each line of its input, and writes a report for it.
func startDriver(t *testing.T, project scripttest.Project, script string) driver {
	cmd := project.Command(append(quiet, "PYTHONPATH=src"), script)
	cmd.Stderr = t.Output()
	in, err := cmd.StdinPipe()
	must(t, err)
	out, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // The test's context has killed it.
	reports := json.NewDecoder(out)
	return func(o order) (r report, err error) {
		if err := json.NewEncoder(in).Encode(o); err != nil {
			return r, err
		}
		return r, reports.Decode(&r)
	}
}

// goDriver is an agent on the Go client, whose application keeps tickets itself.
func goDriver(t *testing.T) driver {
	tickets := map[writv1.ThreadID]client.Ticket{}
	return func(o order) (report, error) {
		app, appErr := client.Connect(o.Server, writv1.Token(o.Token))
		host, hostErr := client.Connect(o.Server, writv1.Token(o.ToolToken))
		if err := errors.Join(appErr, hostErr); err != nil {
			return report{}, err
		}
		defer app.Close()
		defer host.Close()
		run := goRun{report: report{Task: o.Resume, Told: map[string]string{}}, host: host}
		if o.Resume == "" {
			thread, ticket, err := app.Start(t.Context(), client.Task{Name: o.Task, User: client.Object{"id": o.User}})
			if err != nil {
				return report{Error: err.Error()}, nil //nolint:nilerr // The run failed, not the driver.
			}
			run.Task, tickets[thread.ID] = thread.ID, ticket
		} else if saved, err := os.ReadFile(o.Checkpoint); err != nil || json.Unmarshal(saved, &run.Told) != nil {
			return report{}, io.ErrUnexpectedEOF
		}
		for _, turn := range o.Turns {
			if len(run.Waiting) == 0 {
				run.turn(t.Context(), tickets[run.Task], turn)
			}
		}
		saved, err := json.Marshal(run.Told)
		return run.report, errors.Join(err, os.WriteFile(o.Checkpoint, saved, 0o600))
	}
}

type goRun struct {
	report
	host *client.Client
	mu   sync.Mutex
}

func (r *goRun) turn(ctx context.Context, ticket client.Ticket, calls []toolCall) {
	var group sync.WaitGroup
	r.mu.Lock()
	for _, call := range calls {
		if r.Told[call.ID] == "" {
			group.Go(func() { r.call(ctx, ticket, call) })
		}
	}
	r.mu.Unlock()
	group.Wait()
}

func (r *goRun) call(ctx context.Context, ticket client.Ticket, call toolCall) {
	var ran string
	reply, err := r.host.Execute(ctx, &writv1.VerifyRequest{
		CapID: ticket.ID, CapToken: ticket.Token(), Agent: "clerk", Tool: call.Tool, Params: writv1.JSON(call.Args),
		IdempotencyKey: writv1.IdempotencyKey(call.ID),
	}, func(_ context.Context, allowed *writv1.VerifyReply) error {
		ran = fmt.Sprintf("%s %s", call.Tool, allowed.Params)
		var args struct{ Ending string }
		failure := errors.New("the tool failed")
		endings := map[string]error{"fail": failure, "not_reached": client.NotReached(failure), "timeout": context.DeadlineExceeded}
		return errors.Join(json.Unmarshal(allowed.Params, &args), endings[args.Ending])
	})
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case reply == nil:
		r.Told[call.ID] = client.ForModel(err).Error()
	case reply.Decision == writv1.Confirm:
		r.Waiting = append(r.Waiting, reply.ApprovalID)
	case reply.Decision == writv1.Deny:
		r.Told[call.ID] = fmt.Sprint(reply.Reason, " ", reply.Detail, " ", reply.Hint)
	default:
		r.Ran, r.Told[call.ID] = append(r.Ran, ran), "ran "+ran
	}
}
