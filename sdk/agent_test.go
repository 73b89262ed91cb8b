package sdk

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/writtest"
	"github.com/writ/writ/proto/writv1"
)

// agent is one client under test. It reaches writ through a proxy, with credentials that cannot approve.
type agent struct {
	*writtest.Writ
	t     *testing.T
	order order
	// processes take turns, so a run never resumes in the process that paused it.
	processes [2]driver
	runs      int
	last      report

	mu    sync.Mutex
	fault fault
	seen  []request
}

// request is what the proxy saw.
type request struct {
	op writv1.OpName
	// nth counts from 1 the requests like it: of the same operation, and previews apart.
	nth int

	Preview   bool             `json:"preview"`
	AttemptID writv1.AttemptID `json:"attempt_id"`
	Outcome   writv1.Outcome   `json:"outcome"`
}

// fault answers in writ's place, and says whether it has. forward sends the request on and drops the answer.
type fault func(w http.ResponseWriter, r request, forward func()) bool

func newAgent(t *testing.T, client string, processes [2]driver) *agent {
	w := writtest.Attach(t, server.HTTPURL, server.NATSURL, server.AdminToken, os.DirFS("testdata/policy"))
	app := writtest.Do(w, w.Admin(), api.CredentialCreate, &writv1.CredentialCreateRequest{
		Role: writv1.RoleApp, Name: "agent", Tasks: []writv1.TaskName{writv1.AnyTask},
	})
	base := order{Client: client, Token: app.Token.Reveal(), ToolToken: w.Token(writv1.RoleTool, "agent", writv1.AnyTool).Reveal()}
	a := &agent{Writ: w, t: t, order: base, processes: processes}
	target, err := url.Parse(w.HTTPURL)
	must(t, err)
	upstream := httputil.NewSingleHostReverseProxy(target)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		seen, fault := a.note(r)
		if fault == nil || !fault(w, seen, func() { upstream.ServeHTTP(httptest.NewRecorder(), r) }) {
			upstream.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(proxy.Close)
	a.order.Server, a.order.User, a.order.Checkpoint = proxy.URL, "sam", filepath.Join(t.TempDir(), "checkpoint")
	return a
}

func (a *agent) note(r *http.Request) (request, fault) {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	seen := request{op: writv1.OpName(path.Base(r.URL.Path)), nth: 1}
	_ = json.Unmarshal(body, &seen) // writ says what is wrong with it.
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, earlier := range a.seen {
		if earlier.op == seen.op && earlier.Preview == seen.Preview {
			seen.nth++
		}
	}
	a.seen = append(a.seen, seen)
	return seen, a.fault
}

func (a *agent) breakWith(f fault) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.fault = f
}

// sent lists an operation's requests, without previews.
func (a *agent) sent(op writv1.OpName) []request {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(a.seen), func(r request) bool { return r.op != op || r.Preview })
}

// turn is calls that a model makes at once, each as "TOOL ARGUMENTS". The calls of a run get the ids c1, c2 and so on.
type turn []string

func (a *agent) start(task writv1.TaskName, turns ...turn) {
	a.t.Helper()
	a.order.Task, a.order.Resume, a.order.Turns = task, "", nil
	count := 0
	for _, turn := range turns {
		var calls []toolCall
		for _, text := range turn {
			count++
			tool, args, _ := strings.Cut(text, " ")
			calls = append(calls, toolCall{fmt.Sprint("c", count), writv1.ToolName(tool), args})
		}
		a.order.Turns = append(a.order.Turns, calls)
	}
	a.run()
}

func (a *agent) resume() {
	a.t.Helper()
	if a.order.Resume == "" {
		a.order.Resume = a.last.Task
	}
	a.run()
}

// run also checks that no secret has reached the model or the checkpoint.
func (a *agent) run() {
	a.t.Helper()
	var err error
	a.last, err = a.processes[a.runs%2](a.order)
	must(a.t, err)
	a.runs++
	saved, _ := os.ReadFile(a.order.Checkpoint) // A run that did not start has none.
	for _, secret := range []string{"wct_", "writ1."} {
		if strings.Contains(fmt.Sprint(a.last, string(saved)), secret) {
			a.t.Fatalf("a token is in the checkpoint or in %+v", a.last)
		}
	}
}

// ran checks the tools that the last run ran, in any order.
func (a *agent) ran(want ...string) {
	a.t.Helper()
	if got := slices.Sorted(slices.Values(a.last.Ran)); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		a.t.Fatalf("ran %q, want %q; the report is %+v", got, want, a.last)
	}
}

func (a *agent) told(id string, parts ...string) {
	a.t.Helper()
	for _, part := range parts {
		if got := a.last.Told[id]; !strings.Contains(got, part) || len(got) > 300 {
			a.t.Fatalf("the model was told %q of %s, want a short text with %q; the report is %+v", got, id, part, a.last)
		}
	}
}

// waiting checks for how many approvals the last run paused.
func (a *agent) waiting(n int) []writv1.ApprovalID {
	a.t.Helper()
	if len(a.last.Waiting) != n || a.last.Error != "" {
		a.t.Fatalf("want a run that waits for %d approvals; the report is %+v", n, a.last)
	}
	return a.last.Waiting
}

func (a *agent) settled(want ...writv1.Outcome) {
	a.t.Helper()
	var got []writv1.Outcome
	for _, r := range a.sent(api.Settle.Name) {
		got = append(got, r.Outcome)
	}
	if !slices.Equal(got, want) {
		a.t.Fatalf("settled as %v, want %v; the report is %+v", got, want, a.last)
	}
}

func (a *agent) approve(id writv1.ApprovalID) {
	a.t.Helper()
	_, err := a.App().Approve(a.t.Context(), id, map[string]string{"id": "sam"})
	must(a.t, err)
}

func (a *agent) reject(id writv1.ApprovalID) {
	a.t.Helper()
	writtest.Do(a.Writ, a.App(), api.ApprovalReject, &writv1.ApprovalRejectRequest{ApprovalID: id, Approver: writv1.JSON(`{"id":"sam"}`)})
}

func (a *agent) thread() *writv1.Thread {
	a.t.Helper()
	return writtest.Do(a.Writ, a.App(), api.ThreadGet, &writv1.ThreadRequest{ThreadID: a.last.Task})
}

func (a *agent) check(holds bool, what string) {
	a.t.Helper()
	if !holds {
		a.t.Fatalf("want that %s; the report is %+v", what, a.last)
	}
}
