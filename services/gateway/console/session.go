package console

import (
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"errors"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/platform/bus"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

// rootOf gives the path under which a session's pages lie. Another port of the host is sent a cookie only at the
// cookie's path, so it cannot get the session's without knowing the key. The key alone opens nothing.
func rootOf(key string) string { return Prefix + "s/" + key + "/" }

// signedIn admits a person with a live session, and a POST only from one of that session's own forms.
func signedIn(next handler) handler {
	return func(v *visit) (*page, error) {
		err := v.authenticate()
		if errors.Is(err, writv1.Unauthenticated) && v.r.Method != http.MethodPost && !v.following() {
			return signInPage(v)
		}
		if err != nil {
			return nil, err
		}
		if v.r.Method == http.MethodPost && !hmac.Equal([]byte(v.r.PostFormValue("form")), []byte(v.formToken)) {
			return nil, writv1.Forbidden.Errorf("the form is not from this sign-in, so nothing was done: open the page again, or sign in anew")
		}
		if !v.following() {
			v.forgetWanted()
		}
		return next(v)
	}
}

func auditors(next handler) handler {
	return signedIn(func(v *visit) (*page, error) {
		if !v.session.Auditor {
			return nil, writv1.Forbidden.Errorf("this page is for auditors")
		}
		return next(v)
	})
}

func (v *visit) authenticate() error {
	v.session, v.root = nil, Prefix
	session, key := &writv1.Session{}, v.r.PathValue("key")
	signature, err := v.readCookie(sessionCookie, session)
	if err != nil {
		return err
	}
	if !writv1.Token(key).Matches(session.BrowserHash) {
		return errSignedOut
	}
	if _, err := bus.Ask(v.ctx, v.bus, bus.CheckSession, session); err != nil {
		return err
	}
	if session.PersonHash != nil {
		stored, err := bus.Ask(v.ctx, v.bus, bus.LoadPerson, &writv1.StoredPerson{Hash: session.PersonHash})
		if err != nil {
			return err
		}
		session.Person = stored.Person
	}
	v.session, v.root = session, rootOf(key)
	v.formToken, err = v.sign(formToken, signature)
	return err
}

// maxCookiePerson keeps a session within the 4 KiB that browsers allow a cookie. The issuer stores a larger one.
const maxCookiePerson = 1 << 10

// begin signs the browser in and sends it on. The key is always new, since another port may have begun the sign-in.
func (v *visit) begin(session *writv1.Session, next string) (*page, error) {
	if len(session.Person) > maxCookiePerson {
		stored, err := bus.Ask(v.ctx, v.bus, bus.StorePerson, &writv1.StoredPerson{Person: session.Person})
		if err != nil {
			return nil, err
		}
		session.PersonHash, session.Person = stored.Hash, jsonvalue.Encode(jsonvalue.Object{"id": string(session.UserID)})
	}
	key := rand.Text()
	session.BrowserHash, v.root = writv1.Token(key).Hash(), rootOf(key)
	if err := v.setCookie(sessionCookie, session, session.ExpiresAt); err != nil {
		return nil, err
	}
	return redirect(v.root + strings.TrimPrefix(withinConsole(next), Prefix))
}

// withinConsole gives the inbox for any address that is not one of the console's pages.
func withinConsole(next string) string {
	const maxLength = 1024 // It must fit in a cookie.
	u, err := url.Parse(next)
	if err != nil || len(next) > maxLength || !strings.HasPrefix(next, Prefix) || u.Path != path.Clean(u.Path) || strings.Contains(u.Path, `\`) {
		return Prefix
	}
	return next
}

// signInPage stands in for any page that is asked for without a session. Its script looks for one in the browser.
func signInPage(v *visit) (*page, error) {
	v.rememberWanted()
	var start string
	if v.provider != nil { // The provider answers at the public URL, so the attempt's cookie must be set there.
		start = v.URL() + Prefix + "oidc/start?next=" + url.QueryEscape(Prefix+v.address(v.r.URL.RawQuery))
	}
	return &page{template: "sign_in", Title: "Sign in", Data: start}, nil
}

// linkPage only looks at the link, since mail scanners and chat previews open links too.
func linkPage(v *visit) (*page, error) {
	token := v.r.FormValue("token")
	session, err := bus.Ask(v.ctx, v.bus, bus.OpenLink, &writv1.OpenLinkRequest{TokenHash: writv1.Token(token).Hash()})
	if err != nil {
		return usedLink(err)
	}
	return &page{template: "link", Title: "Sign in", Data: struct {
		*writv1.Session
		Token, Spender, Next string
	}{session, token, rand.Text(), withinConsole(cmp.Or(v.r.FormValue("next"), v.wanted()))}}, nil
}

// usedLink is also where Back leads after a sign-in, so it must not say that the person is signed out.
func usedLink(err error) (*page, error) {
	if !errors.Is(err, writv1.Unauthenticated) {
		return nil, err
	}
	return &page{template: "used_link", status: http.StatusUnauthorized, Title: "Link used"}, nil
}

func spendLink(v *visit) (*page, error) {
	request := &writv1.OpenLinkRequest{TokenHash: writv1.Token(v.r.PostFormValue("token")).Hash(), Spend: true}
	if spender := v.r.PostFormValue("spender"); spender != "" {
		request.Spender = writv1.Token(spender).Hash()
	}
	session, err := bus.Ask(v.ctx, v.bus, bus.OpenLink, request)
	if err != nil {
		return usedLink(err)
	}
	return v.begin(session, v.r.PostFormValue("next"))
}

// signOut ends the session at the issuer too, so that a copy of the cookie is worth nothing.
func signOut(v *visit) (*page, error) {
	// Every session that came from one sign-in ends with that sign-in's scope.
	for _, scope := range slices.Compact([]writv1.Scope{v.session.Scope, cmp.Or(v.session.FirstScope, v.session.Scope)}) {
		request := &writv1.SessionEndRequest{UserID: v.session.UserID}
		if _, err := bus.Call(v.ctx, v.bus, bus.Console(scope, writv1.RoleApp), api.SessionEnd, request); err != nil {
			return nil, err
		}
	}
	v.dropCookie(sessionCookie)
	return redirect(Prefix)
}
