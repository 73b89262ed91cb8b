package e2e

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/writ/writ/internal/platform/sqldb"
	"github.com/writ/writ/internal/server/stack"
	"github.com/writ/writ/internal/testing/pgtest"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
)

// released is what a server built from commit 15fa75f left behind when it was killed. testdata/released/make.sh says
// what it had done. If one of these tests fails, add a migration: the fixtures never change.
//
// That release lets no ticket live for more than a day, so the script raises its four limits on lifetimes before it
// builds it, and asks for a hundred years. Nothing else differs from the release, and the code under test reads the real clock.
type released struct {
	t   *testing.T
	dir string
	ids map[string]string
}

func releasedOn(t *testing.T, engine string) released {
	r := released{t, filepath.Join("testdata", "released", "15fa75f", engine), map[string]string{}}
	for line := range strings.FieldsSeq(string(r.read("ids.env"))) {
		name, value, _ := strings.Cut(line, "=")
		r.ids[name] = value
	}
	return r
}

func (r released) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r released) read(name string) []byte {
	data, err := os.ReadFile(filepath.Join(r.dir, name))
	r.check(err)
	return data
}

func (r released) gunzip(name string) []byte {
	reader, err := gzip.NewReader(bytes.NewReader(r.read(name)))
	r.check(err)
	data, err := io.ReadAll(reader)
	r.check(err)
	return data
}

// unpack gives the settings of a server on a copy of the fixture.
func (r released) unpack(source sqldb.Source) stack.Config {
	files, archive := fstest.MapFS{}, tar.NewReader(bytes.NewReader(r.gunzip("data.tar.gz")))
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		r.check(err)
		if header.Typeflag == tar.TypeReg {
			data, err := io.ReadAll(archive)
			r.check(err)
			files[strings.TrimPrefix(header.Name, "./")] = &fstest.MapFile{Data: data}
		}
	}
	config := stack.Config{Data: r.t.TempDir(), Database: source.URL}
	r.check(os.CopyFS(config.Data, files))
	if source.URL != "" {
		conn, err := pgx.Connect(r.t.Context(), source.URL)
		r.check(err)
		defer conn.Close(r.t.Context())
		_, err = conn.Exec(r.t.Context(), string(r.gunzip("database.sql.gz")))
		r.check(err)
	}
	return config
}

func (r released) connect(server *stack.Stack, token writv1.Token) *client.Client {
	c, err := client.Connect(server.HTTPURL, token)
	r.check(err)
	r.t.Cleanup(c.Close)
	return c
}

func (r released) ticket(name string, agent writv1.AgentName) held {
	ticket := &writv1.IssuedTicket{CapID: writv1.CapID(r.ids[name+"_CAP_ID"]), CapToken: writv1.Token(r.ids[name+"_CAP_TOKEN"])}
	return held{IssuedTicket: ticket, agent: agent}
}

// verifyExport holds an export against the key and the checkpoint that the release gave out.
func (r released) verifyExport(path string) {
	r.t.Helper()
	key, checkpoint := filepath.Join(r.dir, "audit.pub"), filepath.Join(r.dir, "checkpoint")
	output, err := program(r.t, r.t.TempDir(), "audit", "verify", path, "--key", key, "--checkpoint", checkpoint).CombinedOutput()
	if err != nil || !bytes.HasPrefix(output, []byte("intact: events 0 to ")) {
		r.t.Fatalf("verifying %s: %v\n%s", path, err, output)
	}
}

// verifyLog shows that the server's log goes on from the one that the release exported.
func (r released) verifyLog(server *stack.Stack, data string) {
	r.t.Helper()
	r.check(server.Announce())
	path := filepath.Join(r.t.TempDir(), "export.jsonl")
	if output, err := program(r.t, data, "audit", "export", path).CombinedOutput(); err != nil {
		r.t.Fatalf("exporting: %v\n%s", err, output)
	}
	r.verifyExport(path)
}

// awaitEvents waits until a search finds at least n events, and gives all that it finds.
func (d desk) awaitEvents(auditor *client.Client, n int, format string, args ...any) []*writv1.Event {
	d.t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		if events := do(d, auditor, api.AuditQuery, format, args...).Events; len(events) >= n || time.Now().After(deadline) {
			return events
		}
	}
}

func TestAServerGoesOnFromTheDataOfTheFirstRelease(t *testing.T) {
	t.Parallel()
	pgtest.EachEngine(t, func(t *testing.T, source sqldb.Source) {
		r := releasedOn(t, filepath.Base(t.Name()))
		config := r.unpack(source)
		server, d := start(t, config)
		admin, host := r.connect(server, server.AdminToken), r.connect(server, writv1.Token(r.ids["HOST_TOKEN"]))
		expect := func(want writv1.Reason, call string) *writv1.VerifyReply {
			t.Helper()
			reply := do(d, host, api.Verify, "%s", call)
			equal(d, "the reason for "+call, reply.Reason, want)
			return reply
		}

		equal(d, "decisions from the journal", len(d.awaitEvents(admin, 3, `"resource":"book:journal"`)), 3)
		equal(d, "decisions from the outbox", len(d.awaitEvents(admin, 1, `"decision_id":%q`, r.ids["SECOND_DECISION_ID"])), 1)
		equal(d, "revocations from the outbox", len(d.awaitEvents(admin, 1, `"kind":"ticket_revoked"`)), 1)
		equal(d, "decisions in the log's first block", len(d.awaitEvents(admin, 1, `"resource":"book:7"`)), 1)

		// Two of the ticket's three uses are spent, and 5 of its 10 euros.
		counted := r.ticket("COUNTED", "cashier")
		const fine = `{"member":"ann","amount":2.50}`
		repeated := expect(writv1.ReasonOK, counted.call("waive_fine", fine, `"attempt_id":"second"`))
		equal(d, "the repeated attempt's decision", string(repeated.DecisionID), r.ids["SECOND_DECISION_ID"])
		do(d, host, api.Settle, `"decision_id":%q,"outcome":"succeeded"`, repeated.DecisionID)
		expect(writv1.ReasonDuplicate, counted.call("waive_fine", fine, `"idempotency_key":"fine-1"`))
		expect(writv1.ReasonBudgetExceeded, counted.call("waive_fine", `{"member":"ann","amount":5.01}`))
		expect(writv1.ReasonOK, counted.call("waive_fine", `{"member":"ann","amount":4}`))
		expect(writv1.ReasonExhausted, counted.call("waive_fine", `{"member":"ann","amount":1}`))

		expect(writv1.ReasonOK, r.ticket("READER", "desk").call("get_book", bookOne))
		expect(writv1.ReasonRevoked, r.ticket("REVOKED", "desk").call("get_book", bookOne))
		refused(d, writv1.Unauthenticated, r.connect(server, writv1.Token(r.ids["FORMER_TOKEN"])), api.ThreadOpen, ann)

		refund, approval := r.ticket("ASKING", "cashier").call("refund_fine", `{"member":"ann","amount":49.90}`), r.ids["WAITING_APPROVAL_ID"]
		equal(d, "the approval that a repeated call waits for", string(do(d, host, api.Verify, "%s", refund).ApprovalID), approval)
		do(d, admin, api.ApprovalApprove, `"approval_id":%q,"approver":{"id":"ann"}`, approval)
		equal(d, "the approved arguments", string(expect(writv1.ReasonOK, refund).Params), `{"member":"ann","amount":49.90}`)

		r.verifyLog(server, config.Data)
	})
}

func TestABackupOfTheFirstReleaseIsRestored(t *testing.T) {
	t.Parallel()
	r, data := releasedOn(t, "sqlite"), t.TempDir()
	_, _, err := stack.Restore(t.Context(), filepath.Join(r.dir, "backup.zip"), data, true)
	r.check(err)
	server, d := start(t, stack.Config{Data: data})
	host := r.connect(server, writv1.Token(r.ids["HOST_TOKEN"]))
	reply := do(d, host, api.Verify, "%s", r.ticket("READER", "desk").call("get_book", bookOne))
	equal(d, "the reason for a ticket from the backup", reply.Reason, writv1.ReasonRevoked)
	r.verifyLog(server, data)
}

func TestAnExportOfTheFirstReleaseVerifies(t *testing.T) {
	t.Parallel()
	r, path := releasedOn(t, "sqlite"), filepath.Join(t.TempDir(), "export.jsonl")
	r.check(os.WriteFile(path, r.gunzip("export.jsonl.gz"), 0o600))
	r.verifyExport(path)
}
