package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/writ/writ/internal/testing/idptest"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
)

func (d desk) provider(name string, fields ...string) *idptest.Provider {
	d.t.Helper()
	p := idptest.Start()
	d.t.Cleanup(p.Close)
	created := do(d, d.Admin(), api.ProviderCreate, `"name":%q,"issuer":%q,"audience":"writ"%s`, name, p.URL, strings.Join(append([]string{""}, fields...), ","))
	equal(d, "the provider's problem", created.Problem, "")
	return p
}

var webPod = idptest.Claims{"sub": "system:serviceaccount:shop:web", "kubernetes.io": idptest.Claims{"namespace": "shop"}}

const webWorkload = `"role":"app","name":"web","provider":"cluster","claims":{"kubernetes.io.namespace":"shop"}`

// dialWorkload connects as app/web, and stays closed once it has been.
func (d desk) dialWorkload(token writv1.Token) (stock, error) {
	caller := writv1.Caller{Scope: d.Scope, Role: writv1.RoleApp, Name: "web"}
	conn, err := nats.Connect(d.NATSURL, nats.UserInfo(caller.Subject(), token.Reveal()), nats.CustomInboxPrefix(api.InboxPrefix(caller)),
		nats.NoReconnect(), nats.Timeout(10*time.Second), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	if err == nil {
		d.t.Cleanup(conn.Close)
	}
	return stock{conn, d, caller}, err
}

// admits checks HTTP and NATS, and gives the connection.
func (d desk) admits(what string, token writv1.Token, want bool) stock {
	d.t.Helper()
	status, body := d.post(token, d.Scope, api.ThreadOpen.Name, "{"+ann+"}")
	conn, err := d.dialWorkload(token)
	if want && (status != http.StatusOK || err != nil) || !want && (status != http.StatusUnauthorized || !errors.Is(err, nats.ErrAuthorization)) {
		d.t.Fatalf("%s: HTTP gave %d %s, and NATS %v", what, status, body, err)
	}
	return conn
}

func TestPeopleAreProvedByTheirOwnTokens(t *testing.T) {
	run(t, func(d desk) {
		p := d.provider("company", `"id_claim":"oid","attributes":["groups","member","realm_access.roles"]`)
		groups := make([]string, 200)
		for i := range groups {
			groups[i] = fmt.Sprintf("%036d", i)
		}
		token := p.Token(idptest.Claims{"sub": "x", "oid": "ann", "member": true, "groups": groups, "realm_access": idptest.Claims{"roles": []string{"r"}}, "age": 3})
		thread, err := d.App().OpenThread(d.t.Context(), client.Task{User: token})
		equal(d, "the error", err, nil)
		user := do(d, d.App(), api.ThreadGet, `"thread_id":%q`, thread.ID).User.String()
		if !strings.HasSuffix(user, groups[199]+`"],"id":"ann","member":true,"realm_access":{"roles":["r"]}}`) || strings.Contains(user, "age") {
			d.t.Errorf("the user is %s", user)
		}
		refused(d, writv1.InvalidRequest, d.App(), api.ThreadOpen, `%s,"user_token":%q`, ann, token.Reveal())
		refused(d, writv1.InvalidRequest, d.App(), api.ThreadOpen, `"request":"nobody's"`)
		refused(d, writv1.Unauthenticated, d.otherScope().App(), api.ThreadOpen, `"user_token":%q`, token.Reveal())

		h := d.issueIn(thread.ID, "desk", `"grants":[{"actions":["books.read"],"ask":["book:*"]}]`)
		asked := do(d, d.ToolHost(), api.Verify, "%s", h.call("get_book", bookOne)).ApprovalID
		stranger := p.Token(idptest.Claims{"oid": "bob"}).Reveal()
		refused(d, writv1.Forbidden, d.App(), api.ApprovalApprove, `"approval_id":%q,"approver_token":%q`, asked, stranger)
		refused(d, writv1.Forbidden, d.App(), api.ApprovalGet, `"approval_id":%q,"approver_token":%q`, asked, stranger)
		refused(d, writv1.Forbidden, d.Admin(), api.ApprovalHistory, `"approval_id":%q,"approver_token":%q`, asked, stranger)
		refused(d, writv1.InvalidRequest, d.App(), api.ApprovalApprove, `"approval_id":%q`, asked)
		equal(d, "what a stranger may decide", len(do(d, d.App(), api.ApprovalList, `"approver_token":%q`, stranger).Approvals), 0)
		_, err = d.App().Approve(d.t.Context(), asked, token)
		equal(d, "the error", err, nil)
		for _, kind := range []writv1.EventKind{writv1.EventApprovalApproved, writv1.EventThreadOpened, writv1.EventProviderCreated} {
			equal(d, "the provider of "+string(kind), d.Events(1, &writv1.AuditQueryRequest{Kind: kind})[0].Provider, "company")
		}
		for _, event := range d.Events(1, &writv1.AuditQueryRequest{}) {
			equal(d, "whether an event holds a token", strings.Contains(event.String(), "eyJ"), false)
		}
		do(d, d.Admin(), api.ProviderDelete, `"name":"company"`)
		refused(d, writv1.Unauthenticated, d.App(), api.ThreadOpen, `"user_token":%q`, token.Reveal())
	})
}

func TestAnAccessTokensMissingClaimsComeFromUserInfo(t *testing.T) {
	run(t, func(d desk) {
		p := d.provider("okta", `"id_claim":"email","attributes":["groups"]`)
		access := func(login string) writv1.Token {
			token := p.Token(idptest.Claims{"sub": login, "uid": login + "-id", "scp": []string{"openid", "email"}})
			p.SetUserInfo(token, idptest.Claims{"sub": "ann-id", "email": "ann@x.example", "email_verified": true, "groups": []string{"staff"}})
			return token
		}
		thread := d.open(fmt.Sprintf(`"user_token":%q`, access("ann").Reveal()))
		equal(d, "the user", do(d, d.App(), api.ThreadGet, `"thread_id":%q`, thread).User.String(), `{"groups":["staff"],"id":"ann@x.example"}`)
		refused(d, writv1.Unauthenticated, d.App(), api.ThreadOpen, `"user_token":%q`, access("bob").Reveal())
		p.Down.Store(true)
		refused(d, writv1.Unavailable, d.App(), api.ThreadOpen, `"user_token":%q`, access("cy").Reveal())
	})
}

func TestAWrongTokenIsRefusedEverywhere(t *testing.T) {
	run(t, func(d desk) {
		people, cluster := d.provider("company"), d.provider("cluster")
		d.credential(webWorkload)
		d.admits("a good token", cluster.Token(webPod), true)
		for fault, token := range cluster.WrongTokens(webPod) {
			d.admits(fault, token, false)
		}
		for _, token := range people.WrongTokens(idptest.Claims{"sub": "ann"}) {
			refused(d, writv1.Unauthenticated, d.App(), api.ThreadOpen, `"user_token":%q`, token.Reveal())
			refused(d, writv1.Unauthenticated, d.App(), api.ApprovalList, `"approver_token":%q`, token.Reveal())
		}
		d.admits("a person's token", people.Token(webPod), false)
		d.admits("other claims", cluster.Token(idptest.Claims{"kubernetes.io": idptest.Claims{"namespace": "shop2"}}), false)
		d.otherScope().admits("another scope", cluster.Token(webPod), false)
	})
}

func TestOnlyOneProviderVouchesForPeopleAndNeverAWorkloads(t *testing.T) {
	run(t, func(d desk) {
		cluster, first, second := d.provider("cluster"), d.provider("first"), d.provider("second")
		do(d, d.Admin(), api.ProviderCreate, `"name":"twin","issuer":%q,"audience":"writ"`, cluster.URL)
		d.revokeCredential(d.credential(webWorkload))
		var roles []writv1.Vouching
		for _, p := range do(d, d.Admin(), api.ProviderList, "").Providers {
			roles = append(roles, p.VouchesFor)
		}
		equal(d, "whom they vouch for", fmt.Sprint(roles), "[workloads people nobody nobody]")
		d.open(fmt.Sprintf(`"user_token":%q`, first.Token(webPod).Reveal()))
		refused(d, writv1.Unauthenticated, d.App(), api.ThreadOpen, `"user_token":%q`, second.Token(webPod).Reveal())
		do(d, d.Admin(), api.ProviderDelete, `"name":"first"`)
		do(d, d.Admin(), api.ProviderDelete, `"name":"second"`)
		refused(d, writv1.Unauthenticated, d.App(), api.ThreadOpen, `"user_token":%q`, cluster.Token(webPod).Reveal())
	})
}

func TestProvidersAndWorkloadsThatCouldNotBeSafeAreRefused(t *testing.T) {
	run(t, func(d desk) {
		p := d.provider("cluster")
		refused(d, writv1.Forbidden, d.Connect(d.Token(writv1.RoleAdmin, "ops")), api.ProviderCreate, `"name":"a","issuer":%q,"audience":"writ"`, p.URL)
		refused(d, writv1.Forbidden, d.App(), api.ProviderList, "")
		refused(d, writv1.InvalidRequest, d.Admin(), api.ProviderCreate, `"name":"cluster","issuer":%q,"audience":"writ"`, p.URL)
		refused(d, writv1.InvalidRequest, d.Admin(), api.ProviderCreate, `"name":"a","issuer":%q,"audience":"writ","attributes":["id"]`, p.URL)
		refused(d, writv1.NotFound, d.Admin(), api.ProviderDelete, `"name":"a"`)
		refused(d, writv1.NotFound, d.otherScope().Admin(), api.CredentialCreate, webWorkload)
		for _, fields := range []string{`"provider":"cluster"`, `"claims":{"sub":"a"}`, `"provider":"cluster","claims":{}`, `"provider":"cluster","claims":{"sub":""}`} {
			refused(d, writv1.InvalidRequest, d.Admin(), api.CredentialCreate, `"role":"app","name":"web",%s`, fields)
		}
		equal(d, "the secret", d.credential(webWorkload).Token, "")
		second := d.credential(`"role":"admin","name":"ci","provider":"cluster","claims":{"sub":"system:serviceaccount:shop:web"}`)
		d.admits("a token that fits two", p.Token(webPod), false)
		d.revokeCredential(second)
		d.admits("a token that fits one again", p.Token(webPod), true)
	})
}

func TestAWorkloadEndsWithItsCredentialItsProviderOrItsToken(t *testing.T) {
	run(t, func(d desk) {
		p := d.provider("cluster")
		d.credential(`"role":"app","name":"web"`) // The name stays live throughout.
		long := p.Token(idptest.Claims{"kubernetes.io": webPod["kubernetes.io"], "padding": strings.Repeat("x", 20_000)})
		ends := func(what string, token writv1.Token, end func()) {
			open := d.admits("before "+what, token, true)
			end()
			equal(d, "whether a connection is served after "+what, open.opens(), false)
			d.admits("after "+what, token, false)
		}
		first := d.credential(webWorkload)
		ends("revocation", long, func() { d.revokeCredential(first) })
		equal(d, "the attempt's credential", d.Events(1, &writv1.AuditQueryRequest{Kind: writv1.EventRequestRefused})[0].CredentialID, first.CredentialID)
		d.credential(webWorkload)
		expiry := time.Now().Add(5 * time.Second).Truncate(time.Second)
		ends("expiry", p.Token(idptest.Claims{"kubernetes.io": webPod["kubernetes.io"], "exp": expiry.Unix()}), func() { time.Sleep(time.Until(expiry)) })
		ends("the provider's deletion", long, func() { do(d, d.Admin(), api.ProviderDelete, `"name":"cluster"`) })
		do(d, d.Admin(), api.ProviderCreate, `"name":"cluster","issuer":%q,"audience":"writ"`, p.URL)
		d.admits("under a new provider of that name", long, false)
	})
}

func TestTheClientFollowsATokenFile(t *testing.T) {
	run(t, func(d desk) {
		p, file := d.provider("cluster"), filepath.Join(d.t.TempDir(), "token")
		write := func(token writv1.Token) {
			equal(d, "the error", os.WriteFile(file, []byte(token.Reveal()+"\r\n"), 0o600), nil)
		}
		first := d.credential(webWorkload)
		d.credential(`"role":"app","name":"web","provider":"cluster","claims":{"sub":"next"}`)
		write(p.Token(webPod))
		_, err := client.Connect(d.NATSURL, "", client.WithTokenFile(file), client.WithScope(d.Scope))
		equal(d, "whether the bus asks for the credential's name", errors.Is(err, writv1.InvalidRequest), true)
		var clients []*client.Client
		for _, url := range []string{d.HTTPURL, d.NATSURL} {
			c, err := client.Connect(url, "", client.WithTokenFile(file), client.WithScope(d.Scope), client.As(writv1.RoleApp, "web"))
			equal(d, "the error", err, nil)
			d.t.Cleanup(c.Close)
			clients = append(clients, c)
		}
		write("")
		do(d, clients[0], api.ThreadOpen, ann)
		p.Rotate()
		write(p.Token(idptest.Claims{"sub": "next"}))
		d.revokeCredential(first)
		do(d, clients[0], api.ThreadOpen, ann)
		for deadline := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) { // The bus's client is reconnecting.
			if _, err := try(d, clients[1], api.ThreadOpen, ann); err == nil {
				break
			} else if time.Now().After(deadline) {
				d.t.Fatal(err)
			}
		}
	})
}
