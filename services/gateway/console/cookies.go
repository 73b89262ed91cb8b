package console

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"net/http"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/writ/writ/internal/platform/bus"
	"github.com/writ/writ/proto/writv1"
)

// use says what is signed, so that one kind of value cannot pass for another. It carries the format's version.
type use string

const (
	sessionCookie use = "session2"
	attemptCookie use = "attempt1"
	formToken     use = "form1"
)

var cookieEncoding = base64.RawURLEncoding

func (v *visit) sign(u use, text string) (string, error) {
	key := v.key.Load()
	if key == nil {
		var err error
		if key, err = bus.Ask(v.ctx, v.bus, bus.CookieKey, &writv1.Empty{}); err != nil {
			return "", err
		}
		v.key.Store(key)
	}
	mac := hmac.New(sha256.New, key.Key)
	mac.Write([]byte(string(u) + " " + text))
	return cookieEncoding.EncodeToString(mac.Sum(nil)), nil
}

// cookie is Lax so that it comes back from the identity provider.
func (v *visit) cookie(u use) *http.Cookie {
	cookie := &http.Cookie{Name: "writ-" + string(u) + "-" + port(v.url), Path: v.root, HttpOnly: true, SameSite: http.SameSiteLaxMode}
	cookie.Secure = v.url.Scheme == "https"
	switch {
	case u == attemptCookie && cookie.Secure: // The prefix keeps a sibling domain from planting one.
		cookie.Name, cookie.Path = "__Host-"+cookie.Name, "/"
	case u == attemptCookie: // Another port can get this one, but not the provider's code that goes with it.
		cookie.Path = callbackPath
	}
	return cookie
}

func (v *visit) setCookie(u use, m proto.Message, until writv1.Time) error {
	encoded, err := proto.Marshal(m)
	if err != nil {
		return err
	}
	cookie, payload := v.cookie(u), cookieEncoding.EncodeToString(encoded)
	signature, err := v.sign(u, payload)
	if err != nil {
		return err
	}
	cookie.Value, cookie.MaxAge = payload+"."+signature, int(writv1.Duration(until-writv1.Now())/writv1.Second)
	http.SetCookie(v.w, cookie)
	return nil
}

func (v *visit) dropCookie(u use) {
	cookie := v.cookie(u)
	cookie.MaxAge = -1
	http.SetCookie(v.w, cookie)
}

var errSignedOut = writv1.Unauthenticated.Errorf("you are not signed in, so nothing was done")

// readCookie fills m from a cookie that writ signed, and gives the signature.
func (v *visit) readCookie(u use, m proto.Message) (string, error) {
	cookie, err := v.r.Cookie(v.cookie(u).Name)
	if err != nil {
		return "", errSignedOut
	}
	payload, signature, _ := strings.Cut(cookie.Value, ".")
	want, err := v.sign(u, payload)
	if err != nil {
		return "", err
	}
	encoded, err := cookieEncoding.DecodeString(payload)
	if err != nil || !hmac.Equal([]byte(signature), []byte(want)) || proto.Unmarshal(encoded, m) != nil {
		return "", errSignedOut
	}
	return signature, nil
}
