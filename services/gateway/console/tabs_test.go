package console_test

import (
	"errors"
	"net/http"
	"regexp"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/pkg/writtest"
	"github.com/writ/writ/proto/writv1"
	"github.com/writ/writ/services/gateway/console"
)

func signingInByLinkLeadsToThePageThatWasWanted(d desk) {
	for path, heading := range map[string]string{d.ask(refund("10")).path: "refund_order", "/console/decisions?decision=deny&q=9821": "Decisions"} {
		b := d.browser()
		b.open(path)
		holds(d.t, b.text("h1"), "Sign in")
		b.open(api.SignInURL("", d.link(sam, true), ""))
		b.press("#sign-in")
		holds(d.t, b.text("h1"), heading)
		holds(d.t, evaluate[string](b, "location.href"), path)
	}
}

var spender = regexp.MustCompile(`name="spender" value="([^"]+)"`)

func doubleClicksAndBackDoNoHarm(d desk) {
	q, b, token := d.ask(refund("10")), d.browser(), d.link(sam, false)
	doubleClick := func(id string) {
		b.run(`const button = document.getElementById("` + id + `"); button.click(); setTimeout(() => button.click(), 1)`)
	}
	b.open(api.SignInURL("", token, q.id))
	doubleClick("sign-in")
	doubleClick("approve")
	holds(d.t, b.text("#outcome"), "Approved by sam")
	lacks(d.t, b.text("#outcome"), "changed nothing")
	evaluate[chromedp.Void](b, `history.go(-2)`)
	b.shows("h1", "Inbox")
	b.open(api.SignInURL("", token, ""))
	b.survey("link-used")
	b.press(".button")
	holds(d.t, b.text("h1"), "Inbox")

	// Without a script, the browser sends the form twice and keeps only the second answer.
	token = d.link(sam, false)
	form := func() string {
		return spender.FindStringSubmatch(d.visitor().get(http.StatusOK, api.SignInURL("", token, "")).body)[1]
	}
	own, another := form(), form()
	for _, try := range []struct {
		spender string
		want    int
	}{{own, http.StatusOK}, {another, http.StatusUnauthorized}, {"", http.StatusUnauthorized}, {own, http.StatusOK}} {
		d.visitor().post(try.want, "/console/link", "token", token.Reveal(), "spender", try.spender)
	}
}

func eachTabKeepsItsOwnPerson(d desk) {
	q, first := d.ask(refund("10")), d.browserOf(sam, false)
	first.open(q.path)
	second := first.another()
	second.open(api.SignInURL("", d.link(kim, false), ""))
	second.press("#sign-in")
	holds(d.t, second.text(".who"), "kim")
	first.front()
	first.press("#approve")
	holds(d.t, first.text("body"), "Approved by sam")
	holds(d.t, first.text(".who"), "sam")
	first.press("#sign-out")
	second.open("/console/")
	holds(d.t, second.text(".who"), "kim")
}

func oneSignInSwitchesBetweenItsScopes(d desk) {
	other, closed := desk{d.NewScope(d.t, policy), d.t, false}, desk{d.NewScope(d.t, policy), d.t, false}
	link := func(c *client.Client, scopes ...writv1.Scope) (*writv1.SessionLinkReply, error) {
		return client.Do(d.t.Context(), c, api.SessionLink, &writv1.SessionLinkRequest{Person: writv1.JSON(sam), Auditor: true, Scopes: scopes})
	}
	if _, err := link(d.Connect(d.Token(writv1.RoleAdmin, "local")), other.Scope); !errors.Is(err, writv1.Forbidden) {
		d.t.Errorf("the admin of one scope made a link for another: %v", err)
	}
	made, err := link(d.Admin(), other.Scope)
	must(d.t, err)
	q, b := other.ask(refund("10")), d.browser()
	b.open(api.SignInURL("", made.LinkToken, q.id))
	b.press("#sign-in")
	holds(d.t, b.text("h1"), "in another scope")
	b.press("#scopes button")
	b.press("#approve")
	other.expect(q, writv1.ApprovalApproved, "sam")
	other.Events(1, &writv1.AuditQueryRequest{Kind: writv1.EventCredentialCreated, UserID: "sam"})
	b.open(closed.ask(refund("10")).path)
	holds(d.t, b.text("h1"), "Not found")
	b.press("#scope")
	lacks(d.t, b.text("#scopes"), string(closed.Scope))
	b.survey("scopes")
	b.press("#scopes button:enabled")
	holds(d.t, b.text(".who"), string(d.Scope))

	v := d.visitor()
	made, err = link(d.Admin(), other.Scope)
	must(d.t, err)
	v.post(http.StatusOK, "/console/link", "token", made.LinkToken.Reveal())
	v.post(http.StatusForbidden, "/console/scopes", "scope", string(closed.Scope))
	v.post(http.StatusOK, "/console/scopes", "scope", string(other.Scope))
	writtest.Do(d.Writ, d.App(), api.SessionEnd, &writv1.SessionEndRequest{UserID: "sam"})
	if v.signedIn() {
		d.t.Error("a session outlived the sign-in that it came from")
	}

	made, err = link(d.Admin(), writv1.AnyScope)
	must(d.t, err)
	v.post(http.StatusOK, "/console/link", "token", made.LinkToken.Reveal())
	holds(d.t, v.get(http.StatusOK, "/console/scopes").text(), string(closed.Scope))
	holds(d.t, v.post(http.StatusOK, "/console/scopes", "scope", string(closed.Scope)).text(), "refund_order")
}

func TestAClaimMayListSeveralScopes(t *testing.T) {
	d, p := deskWithOIDC(t, console.OIDC{ScopeClaim: "orgs"})
	p.says(client.Object{"orgs": []string{"staff", "acme/prod", "*", "acme/test"}})
	v := d.visitor()
	holds(t, v.get(http.StatusOK, startOIDC).text(), "sam acme/prod")
	v.post(http.StatusForbidden, "/console/scopes", "scope", "globex/prod")
	holds(t, v.post(http.StatusOK, "/console/scopes", "scope", "acme/test").text(), "sam acme/test")
	holds(t, v.post(http.StatusOK, "/console/scopes", "scope", "acme/prod").text(), "sam acme/prod")
}

func anUpdateKeepsTheSelectionTheFocusAndTyping(d desk) {
	b, ticket := d.browserOf(sam, true), d.task("Refund me", "")
	first, second := d.askWith(ticket, refund("10")), d.askWith(ticket, refund("20"))
	b.await("#waiting li", 2)
	keeps := func(selected, focused string, change func()) {
		d.t.Helper()
		evaluate[bool](b, `window.kept = document.querySelector(%q); kept.focus(); getSelection().selectAllChildren(document.querySelector(%q)); true`, focused, selected)
		before := evaluate[string](b, "String(getSelection())")
		change()
		if after := evaluate[string](b, "String(getSelection())"); before == "" || after != before || !evaluate[bool](b, "document.activeElement === kept") {
			d.t.Errorf("the focus moved, or the selection %q became %q", before, after)
		}
	}
	keeps("#"+string(second.id)+" .what", "#"+string(second.id)+" a", func() {
		d.approve(first)
		d.askWith(ticket, refund("30"))
		b.shows("#waiting", "amount 30")
		b.await("#"+string(first.id), 0)
	})

	d.Events(3, &writv1.AuditQueryRequest{Kind: writv1.EventDecision})
	b.open("/console/decisions")
	b.fill("[name=q]", "half typed")
	keeps(".events .call", ".events .thread a", func() {
		d.askWith(ticket, refund("40"))
		b.await(".events tbody tr", 4)
	})
	holds(d.t, evaluate[string](b, `document.querySelector("[name=q]").value`), "half typed")
}
