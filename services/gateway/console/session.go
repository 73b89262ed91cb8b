package console

import (
	"crypto/hmac"
	"errors"
	"net/http"
	"net/url"
	"path"
	"strings"

	"github.com/writ/writ/internal/bus"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

// signedIn admits a person with a live session, and a POST only from one of that session's own forms.
func signedIn(next handler) handler {
	return func(v *visit) (*page, error) {
		err := v.authenticate()
		if errors.Is(err, writv1.Unauthenticated) && v.r.Method != http.MethodPost && !v.following() {
			return redirect(Prefix + "sign-in?next=" + url.QueryEscape(v.r.URL.RequestURI()))
		}
		if err != nil {
			return nil, err
		}
		if v.r.Method == http.MethodPost && !v.ownForm() {
			return nil, writv1.Forbidden.Errorf("the form is not from this sign-in, so nothing was done: open the page again, or sign in anew")
		}
		return next(v)
	}
}

func (v *visit) ownForm() bool {
	return hmac.Equal([]byte(v.r.PostFormValue("form")), []byte(v.formToken)) &&
		(v.session.BrowserHash == nil || v.browserSecret().Matches(v.session.BrowserHash))
}

// browserSecret comes from the browser's storage, which unlike its cookies is not shared among a host's ports.
// An agent's own server on this machine can be sent the cookie, and must not be able to approve with it.
func (v *visit) browserSecret() writv1.Token { return writv1.Token(v.r.PostFormValue("browser")) }

func auditors(next handler) handler {
	return signedIn(func(v *visit) (*page, error) {
		if !v.session.Auditor {
			return nil, writv1.Forbidden.Errorf("this page is for auditors")
		}
		return next(v)
	})
}

func (v *visit) authenticate() error {
	v.session = nil
	session := &writv1.Session{}
	signature, err := v.readCookie(sessionCookie, session)
	if err != nil {
		return err
	}
	if _, err := bus.Ask(v.ctx, v.bus, bus.CheckSession, session); err != nil {
		return err
	}
	v.session = session
	v.formToken, err = v.sign(formToken, signature)
	return err
}

// begin signs the browser in and sends it on.
func (v *visit) begin(session *writv1.Session, next string) (*page, error) {
	if err := v.setCookie(sessionCookie, session, session.ExpiresAt); err != nil {
		return nil, err
	}
	return redirect(withinConsole(next))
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

func signInPage(v *visit) (*page, error) {
	return &page{template: "sign_in", Title: "Sign in", Data: struct {
		OIDC bool
		Next string
	}{v.provider != nil, withinConsole(v.r.FormValue("next"))}}, nil
}

// linkPage only looks at the link, since mail scanners and chat previews open links too.
func linkPage(v *visit) (*page, error) {
	token := v.r.FormValue("token")
	session, err := bus.Ask(v.ctx, v.bus, bus.OpenLink, &writv1.OpenLinkRequest{TokenHash: writv1.Token(token).Hash()})
	return &page{template: "link", Title: "Sign in", Data: struct {
		*writv1.Session
		Token, Next string
	}{session, token, withinConsole(v.r.FormValue("next"))}}, err
}

func spendLink(v *visit) (*page, error) {
	session, err := bus.Ask(v.ctx, v.bus, bus.OpenLink, &writv1.OpenLinkRequest{TokenHash: writv1.Token(v.r.PostFormValue("token")).Hash(), Spend: true})
	if err != nil {
		return nil, err
	}
	if secret := v.browserSecret(); secret != "" {
		session.BrowserHash = secret.Hash()
	}
	return v.begin(session, v.r.PostFormValue("next"))
}

// signOut ends the session at the issuer too, so that a copy of the cookie is worth nothing.
func signOut(v *visit) (*page, error) {
	if _, err := call(v, writv1.RoleApp, api.SessionEnd, &writv1.SessionEndRequest{UserID: v.session.UserID}); err != nil {
		return nil, err
	}
	v.dropCookie(sessionCookie)
	return redirect(Prefix + "sign-in")
}
