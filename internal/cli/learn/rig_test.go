package learn_test

import (
	"context"
	"crypto/rand"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"google.golang.org/protobuf/proto"

	"github.com/writ/writ/internal/cli/learn"
	"github.com/writ/writ/internal/platform/broker"
	"github.com/writ/writ/internal/platform/bundles"
	"github.com/writ/writ/internal/platform/bus"
	"github.com/writ/writ/internal/platform/journal"
	"github.com/writ/writ/internal/platform/sqldb"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
	"github.com/writ/writ/services/audit"
	"github.com/writ/writ/services/gateway"
	"github.com/writ/writ/services/issuer"
	"github.com/writ/writ/services/policy"
)

const rigScope writv1.Scope = "acme/prod"

// rig is the real services with the journal and the data folder in reach, for a past that no verifier would make.
type rig struct {
	testing.TB
	dir     string
	bus     *bus.Bus
	journal *journal.Journal
	admin   *client.Client
	// restartIssuer makes the issuer read its database afresh.
	restartIssuer func()
}

func newRig(t testing.TB, yaml string) *rig {
	r, root := &rig{TB: t, dir: t.TempDir()}, writv1.Token(rand.Text())
	server, err := broker.Start(r.dir, "127.0.0.1:0", zerolog.Nop())
	r.must(err)
	t.Cleanup(server.Close)
	joining, database, compiler := server.BusConfig(), sqldb.Source{Dir: r.dir}, &bundles.Compiler{}
	running(r, audit.Start, audit.Config{Bus: joining, Database: database})
	running(r, policy.Start, policy.Config{Bus: joining, Database: database, Compiler: compiler})
	var ledger *issuer.Service
	r.restartIssuer = func() {
		if ledger != nil {
			ledger.Close()
		}
		started, err := issuer.Start(t.Context(), issuer.Config{Bus: joining, Database: database, Compiler: compiler, RootTokenHash: root.Hash()})
		r.must(err)
		ledger = started
	}
	r.restartIssuer()
	t.Cleanup(func() { ledger.Close() })
	web := running(r, gateway.Start, gateway.Config{Bus: joining, Address: "127.0.0.1:0"})
	r.bus, err = bus.Connect(joining, "test")
	r.must(err)
	t.Cleanup(r.bus.Close)
	r.journal, err = journal.Open(t.Context(), r.bus)
	r.must(err)
	r.admin, err = client.Connect(web.URL, do(r, api.CredentialCreate, &writv1.CredentialCreateRequest{Role: writv1.RoleAdmin, Name: "operator"}).Token)
	r.must(err)
	t.Cleanup(r.admin.Close)
	do(r, api.PolicyPush, &writv1.PolicyPushRequest{Files: map[string]string{"policy.yaml": yaml}})
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func running[C any, S interface{ Close() }](r *rig, start func(context.Context, C) (S, error), config C) S {
	service, err := start(r.Context(), config)
	r.must(err)
	r.Cleanup(service.Close)
	return service
}

func do[Req, Rep proto.Message](r *rig, op api.Op[Req, Rep], request Req) Rep {
	r.Helper()
	reply, err := bus.Call(r.Context(), r.bus, r.bus.As(rigScope), op, request)
	r.must(err)
	return reply
}

// past waits until the log has all that has happened.
func (r *rig) past() learn.Past {
	last := do(r, api.ThreadOpen, &writv1.ThreadOpenRequest{User: writv1.JSON(`{"id":"last"}`)})
	for len(do(r, api.AuditQuery, &writv1.AuditQueryRequest{ThreadID: last.ThreadID}).Events) == 0 {
		time.Sleep(20 * time.Millisecond)
	}
	return learn.Past{Client: r.admin}
}

// allowed is the event of an allow.
func allowed(thread writv1.ThreadID, ticket writv1.CapID, tool writv1.ToolName) *writv1.Event {
	const params = `{"id":"1"}`
	e := writv1.NewEvent(writv1.EventDecision, writv1.Caller{Scope: rigScope, Role: writv1.RoleTool, Name: "host"}, writv1.Now())
	e.Decide(writv1.ReasonOK)
	e.ThreadID, e.CapID, e.UserID, e.AgentID, e.Tool, e.Action = thread, ticket, "kim", "clerk", tool, writv1.Action(tool)
	e.DecisionID, e.PolicyVersion, e.Rules = writv1.DecisionID("dec_"+rand.Text()+rand.Text()), 1, []writv1.RuleID{"open"}
	e.Params, e.AllowedParams, e.Resources = writv1.JSON(params), writv1.JSON(params), []writv1.Resource{"doc:1"}
	return e
}
