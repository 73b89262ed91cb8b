package console

import (
	"net/http"
	"net/url"
)

// A sign-in link is made apart from the page that the person was trying to open, so a cookie remembers that page.
// It holds a plain address and no authority, and only the link's page is sent it.

const wantedSeconds = 30 * 60

func (v *visit) wantedCookie() *http.Cookie {
	return &http.Cookie{
		Name: "writ-wanted-" + port(v.url), Path: Prefix + "link", HttpOnly: true, Secure: v.url.Scheme == "https", SameSite: http.SameSiteLaxMode,
	}
}

func (v *visit) rememberWanted() {
	if address := withinConsole(Prefix + v.address(v.r.URL.RawQuery)); address != Prefix {
		cookie := v.wantedCookie()
		cookie.Value, cookie.MaxAge = url.QueryEscape(address), wantedSeconds
		http.SetCookie(v.w, cookie)
	}
}

// forgetWanted is for a person who has got in, so that the next to sign in does not land on their page.
func (v *visit) forgetWanted() {
	cookie := v.wantedCookie()
	cookie.MaxAge = -1
	http.SetCookie(v.w, cookie)
}

func (v *visit) wanted() string {
	cookie, err := v.r.Cookie(v.wantedCookie().Name)
	if err != nil {
		return ""
	}
	address, _ := url.QueryUnescape(cookie.Value)
	return address
}
