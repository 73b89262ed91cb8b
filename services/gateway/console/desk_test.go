package console_test

import (
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"github.com/writ/writ/internal/server/stack"
	"github.com/writ/writ/internal/testing/leaktest"
	"github.com/writ/writ/internal/testing/pgtest"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/pkg/writtest"
	"github.com/writ/writ/proto/writv1"
	"github.com/writ/writ/services/gateway/console"
)

func TestMain(m *testing.M) {
	code := pgtest.Main(m)
	closeChromium()
	leaktest.Exit(code)
}

const (
	sam = `{"id":"sam","name":"Sam Okafor"}`
	kim = `{"id":"kim","role":"manager"}`
)

var policy = os.DirFS("testdata/policy")

// desk is a support desk on a real writ.
type desk struct {
	*writtest.Writ
	t testing.TB
	// thorough has each page surveyed for its layout and accessibility, which do not depend on the database.
	thorough bool
}

func newDesk(t testing.TB) desk { return desk{writtest.Start(t, policy), t, true} }

// newDeskWith runs a writ with settings of the test's own. stop ends it early.
func newDeskWith(t *testing.T, config stack.Config) (_ desk, stop func()) {
	t.Helper()
	if config.Log = zerolog.New(zerolog.SyncWriter(t.Output())).Level(zerolog.WarnLevel); config.Data == "" {
		config.Data = t.TempDir()
	}
	server, err := stack.Start(t.Context(), config)
	must(t, err)
	t.Cleanup(server.Close)
	t.Setenv("WRIT_TEST_SERVER", server.HTTPURL)
	t.Setenv("WRIT_TEST_NATS", server.NATSURL)
	t.Setenv("WRIT_TEST_TOKEN", server.AdminToken.Reveal())
	return newDesk(t), server.Close
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func holds(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from\n%s", part, text)
		}
	}
}

// elsewhere is a new scope of the same writ, without a policy.
func (d desk) elsewhere() desk { return desk{d.NewScope(d.t, nil), d.t, d.thorough} }

func lacks(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q is in\n%s", part, text)
		}
	}
}

func (d desk) link(person string, auditor bool) writv1.Token {
	d.t.Helper()
	return writtest.Do(d.Writ, d.Admin(), api.SessionLink, &writv1.SessionLinkRequest{Person: writv1.JSON(person), Auditor: auditor}).LinkToken
}

var refundsTerms = client.Terms{Agent: "refunds", Purposes: []writv1.Purpose{"support"}, Grants: client.Grants{
	client.Allow("refund.prepare", "order:*"), client.Ask("mail.send", "mailbox:*"), client.Ask("orders.delete", "order:*"),
	client.Allow("web.read", "page:*"), client.Ask("files.edit", "file:*"), client.Ask("files.delete", "file:*"),
	client.Ask("payouts.send", "order:*"),
}}

func refund(amount string) client.Call {
	return client.Call{Tool: "refund_order", Params: writv1.JSON(`{"order_id":"9821","amount":` + amount + `}`)}
}

// question is a call that waits for a person.
type question struct {
	id     writv1.ApprovalID
	path   string
	ticket client.Ticket
}

// ask makes a call that needs a person, in a new thread of Sam's.
func (d desk) ask(call client.Call) question {
	d.t.Helper()
	return d.askWith(d.Issue(writv1.JSON(sam), refundsTerms), call)
}

func (d desk) askWith(ticket client.Ticket, call client.Call) question {
	d.t.Helper()
	reply := d.Verify("refunds", ticket, call)
	if reply.Decision != writv1.Confirm {
		d.t.Fatalf("the call was answered %v", reply)
	}
	return question{reply.ApprovalID, api.ApprovalURL("", reply.ApprovalID), ticket}
}

// task opens a thread of Sam's, with his own words.
func (d desk) task(request string, onReject writv1.OnReject) client.Ticket {
	d.t.Helper()
	return d.IssueIn(d.Open(client.Task{User: writv1.JSON(sam), Request: request, OnReject: onReject}), refundsTerms)
}

func (d desk) plan(ticket client.Ticket, uses int64, description string, orders ...writv1.Pattern) question {
	d.t.Helper()
	status := writtest.Do(d.Writ, d.Agent("refunds"), api.ApprovalRequest, &writv1.ApprovalRequestRequest{
		CapID: ticket.ID, CapToken: ticket.Token(), Uses: uses, Budgets: writv1.Budgets{"usd": "120.50"}, Description: description,
		Grants: client.Grants{client.Allow("refund.execute", orders...)},
	})
	return question{status.ApprovalID, api.ApprovalURL("", status.ApprovalID), ticket}
}

func (d desk) approve(q question) {
	d.t.Helper()
	_, err := d.App().Approve(d.t.Context(), q.id, writv1.JSON(sam))
	must(d.t, err)
}

func (d desk) threadOf(ticket client.Ticket) writv1.ThreadID {
	d.t.Helper()
	return writtest.Do(d.Writ, d.App(), api.TicketGet, &writv1.TicketRequest{CapID: ticket.ID}).ThreadID
}

// decide makes a call, waits until the log has it, and gives the path of its page.
func (d desk) decide(agent writv1.AgentName, ticket client.Ticket, call client.Call, want writv1.Reason) string {
	d.t.Helper()
	reply := d.Verify(agent, ticket, call)
	if reply.Reason != want {
		d.t.Fatalf("%s was answered %v", call.Tool, reply)
	}
	d.Events(1, &writv1.AuditQueryRequest{DecisionID: reply.DecisionID})
	return "/console/decisions/" + string(reply.DecisionID)
}

func (d desk) expect(q question, state writv1.ApprovalState, by writv1.UserID) {
	d.t.Helper()
	if got := writtest.Do(d.Writ, d.App(), api.ApprovalGet, &writv1.ApprovalGetRequest{ApprovalID: q.id}); got.State != state || got.ApproverID != by {
		d.t.Errorf("the approval is %s by %q, not %s by %q", got.State, got.ApproverID, state, by)
	}
}

// visitor is a browser that runs no script.
type visitor struct {
	t      testing.TB
	base   string
	client *http.Client
	// header is sent with every request.
	header http.Header
	// root and form are those of the last page that had a session.
	root, form string
}

type answer struct {
	status int
	header http.Header
	body   string
}

func (d desk) visitor() *visitor {
	jar, _ := cookiejar.New(nil)
	return &visitor{t: d.t, base: d.HTTPURL, client: &http.Client{Jar: jar}, header: http.Header{}, root: console.Prefix}
}

func (d desk) signIn(person string, auditor bool) *visitor {
	d.t.Helper()
	v := d.visitor()
	v.post(http.StatusOK, "/console/link", "token", d.link(person, auditor).Reveal())
	return v
}

func (v *visitor) get(want int, path string) answer {
	v.t.Helper()
	return v.send(want, http.MethodGet, path, "")
}

// post sends the last page's form token with pairs of a field and its value.
func (v *visitor) post(want int, path string, pairs ...string) answer {
	v.t.Helper()
	form := url.Values{"form": {v.form}}
	for i := 0; i < len(pairs); i += 2 {
		form.Set(pairs[i], pairs[i+1])
	}
	return v.send(want, http.MethodPost, path, form.Encode())
}

const anyStatus = 0

var (
	formToken   = regexp.MustCompile(`name="form" value="([^"]+)"`)
	sessionRoot = regexp.MustCompile(`^/console/s/\w+/`)
	rootless    = regexp.MustCompile(`^/console/(s/|link|oidc/)`)
)

// send takes a page's plain path, or one that is relative to the root, and asks for it within the session.
func (v *visitor) send(want int, method, path, form string) answer {
	v.t.Helper()
	if !rootless.MatchString(path) && path != "/" {
		path = v.root + strings.TrimPrefix(path, console.Prefix)
	}
	request, err := http.NewRequestWithContext(v.t.Context(), method, v.base+path, strings.NewReader(form))
	must(v.t, err)
	request.Header, request.Host = v.header.Clone(), v.header.Get("Host")
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := v.client.Do(request)
	must(v.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(v.t, err)
	if want != anyStatus && response.StatusCode != want {
		v.t.Fatalf("%s %s gave %d, not %d:\n%s", method, path, response.StatusCode, want, body)
	}
	if found := formToken.FindSubmatch(body); found != nil {
		v.root, v.form = sessionRoot.FindString(response.Request.URL.Path), string(found[1])
	}
	return answer{response.StatusCode, response.Header, string(body)}
}

var tags = regexp.MustCompile(`<[^>]*>`)

func (a answer) text() string {
	return strings.Join(strings.Fields(html.UnescapeString(tags.ReplaceAllString(a.body, ""))), " ")
}

func (v *visitor) cookies() []*http.Cookie {
	address, _ := url.Parse(v.base + v.root)
	return v.client.Jar.Cookies(address)
}

func (v *visitor) signedIn() bool {
	v.t.Helper()
	return formToken.MatchString(v.get(http.StatusOK, "/console/").body)
}
