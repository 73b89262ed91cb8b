// Package writtest runs a real writ inside a test.
//
//	w := writtest.Start(t, os.DirFS("policy"))
//	w.Serve(client.NewTool("get_order", getOrder))
//	_, ticket := w.StartTask(client.Task{Name: "order_status", Params: params, User: client.Object{"id": "u12"}})
//	reply, err := w.Agent("reception").Call(t.Context(), ticket, client.Call{Tool: "get_order", Params: params})
//
// Everything ends with the test, and a method that fails ends the test, so call them from its own goroutine.
//
// Where WRIT_TEST_SERVER, WRIT_TEST_NATS and WRIT_TEST_TOKEN give the two URLs and the all-scope admin's token
// of a running writ, tests use that one instead. Either way each [Start] has a scope of its own.
package writtest

import (
	"crypto/rand"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/rs/zerolog"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/platform/policydir"
	"github.com/writ/writ/internal/server/stack"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
)

// Writ is one scope of a running writ.
type Writ struct {
	HTTPURL, NATSURL string
	Scope            writv1.Scope

	t    testing.TB
	root *writv1.Token
	// url is where clients connect.
	url     string
	clients map[string]*client.Client
}

// Policy is a bundle of one YAML file.
func Policy(yaml string) fs.FS { return fstest.MapFS{"policy.yaml": {Data: []byte(yaml)}} }

// Start runs a writ and activates the policy, unless that is nil. Its clients use the bus.
func Start(t testing.TB, policy fs.FS) *Writ {
	t.Helper()
	httpURL, natsURL, root := os.Getenv("WRIT_TEST_SERVER"), os.Getenv("WRIT_TEST_NATS"), writv1.Token(os.Getenv("WRIT_TEST_TOKEN"))
	if httpURL == "" && natsURL == "" && root == "" {
		log := zerolog.New(zerolog.SyncWriter(t.Output())).Level(zerolog.WarnLevel)
		server, err := stack.Start(t.Context(), stack.Config{Data: t.TempDir(), Log: log})
		if err != nil {
			t.Fatalf("writtest: starting writ: %v", err)
		}
		t.Cleanup(server.Close)
		httpURL, natsURL, root = server.HTTPURL, server.NATSURL, server.AdminToken
	} else if httpURL == "" || natsURL == "" || root == "" {
		t.Fatal("writtest: set all of WRIT_TEST_SERVER, WRIT_TEST_NATS and WRIT_TEST_TOKEN, or none")
	}
	return Attach(t, httpURL, natsURL, root, policy)
}

// Attach is [Start] on a running writ, given the token of its admin of all scopes.
func Attach(t testing.TB, httpURL, natsURL string, root writv1.Token, policy fs.FS) *Writ {
	t.Helper()
	return (&Writ{HTTPURL: httpURL, NATSURL: natsURL, url: natsURL, root: &root}).NewScope(t, policy)
}

// NewScope is [Start] on the same server: for a subtest, or for a second tenant.
func (w *Writ) NewScope(t testing.TB, policy fs.FS) *Writ {
	t.Helper()
	other := *w
	other.t, other.clients = t, map[string]*client.Client{}
	other.Scope = writv1.Scope("test-" + strings.ToLower(rand.Text()[:12]) + "/test")
	if policy != nil {
		other.Push(policy)
	}
	return &other
}

// OverHTTP is the same scope with clients that use HTTP.
func (w *Writ) OverHTTP() *Writ {
	other := *w
	other.url = w.HTTPURL
	return &other
}

// Push activates another policy.
func (w *Writ) Push(policy fs.FS) writv1.PolicyVersion {
	w.t.Helper()
	files, err := policydir.ReadFS(policy)
	if err != nil {
		w.t.Fatalf("writtest: reading the policy folder %.200v: %v", policy, err)
	}
	return Do(w, w.OverHTTP().Admin(), api.PolicyPush, &writv1.PolicyPushRequest{Files: files}).Version
}

// AdminToken is the token of the admin of all scopes, who must name w.Scope.
func (w *Writ) AdminToken() writv1.Token { return *w.root }

// Token creates a credential, for a client of the test's own. A tool host's lists its tools.
func (w *Writ) Token(role writv1.Role, name string, tools ...writv1.ToolName) writv1.Token {
	w.t.Helper()
	return Do(w, w.Admin(), api.CredentialCreate, &writv1.CredentialCreateRequest{Role: role, Name: name, Tools: tools}).Token
}

// Connect makes a client that closes with the test.
func (w *Writ) Connect(token writv1.Token) *client.Client {
	w.t.Helper()
	c, err := client.Connect(w.url, token, client.WithScope(w.Scope), client.WithLog(slog.New(slog.NewTextHandler(w.t.Output(), nil))))
	w.must("connecting", err)
	w.t.Cleanup(c.Close)
	return c
}

// Admin is the admin of all scopes, acting in this one. Like the clients below, it is made once.
func (w *Writ) Admin() *client.Client {
	w.t.Helper()
	return w.as(writv1.RoleAdmin, writv1.RootName)
}

// App is an application named "app".
func (w *Writ) App() *client.Client {
	w.t.Helper()
	return w.as(writv1.RoleApp, "app")
}

// TaskApp is an application that is limited to the tasks, and to the threads that it opens.
func (w *Writ) TaskApp(name string, tasks ...writv1.TaskName) *client.Client {
	w.t.Helper()
	return w.Connect(Do(w, w.Admin(), api.CredentialCreate, &writv1.CredentialCreateRequest{Role: writv1.RoleApp, Name: name, Tasks: tasks}).Token)
}

// Agent is an agent, named as in the policy.
func (w *Writ) Agent(name writv1.AgentName) *client.Client {
	w.t.Helper()
	return w.as(writv1.RoleAgent, string(name))
}

// ToolHost is a tool host named "host" for all tools, or one with a name of its own for the given ones.
func (w *Writ) ToolHost(tools ...writv1.ToolName) *client.Client {
	w.t.Helper()
	if len(tools) == 0 {
		return w.as(writv1.RoleTool, "host", writv1.AnyTool)
	}
	return w.as(writv1.RoleTool, fmt.Sprintf("host-%.8s", jsonvalue.Digest(tools)), tools...)
}

// Auditor is a security team named "auditor".
func (w *Writ) Auditor() *client.Client {
	w.t.Helper()
	return w.as(writv1.RoleAuditor, "auditor")
}

func (w *Writ) as(role writv1.Role, name string, tools ...writv1.ToolName) *client.Client {
	w.t.Helper()
	key := fmt.Sprintln(w.url, role, name)
	if w.clients[key] == nil {
		token := *w.root
		if role != writv1.RoleAdmin {
			token = w.Token(role, name, tools...)
		}
		w.clients[key] = w.Connect(token)
	}
	return w.clients[key]
}

func (w *Writ) must(doing string, err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatalf("writtest: %s: %v", doing, err)
	}
}
