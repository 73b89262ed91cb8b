package console

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"html/template"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"

	"github.com/writ/writ/internal/platform/bus"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

// visit is one request.
type visit struct {
	*Console
	ctx context.Context
	w   http.ResponseWriter
	r   *http.Request

	// session is nil until the person is known.
	session   *writv1.Session
	formToken string
	// root is the session's path, or without one Prefix. Links are relative to it.
	root string
	news *nats.Subscription
}

// handler answers a visit. For a live page it runs again whenever the page may have changed.
type handler func(*visit) (*page, error)

// page is what a handler gives, and what a template sees.
type page struct {
	template string
	status   int
	location string
	// changed makes the template's "live" part follow the server. It returns once that part may be out of date.
	changed func(context.Context)

	Title string
	// Section is the place in the navigation.
	Section string
	Data    any

	Session   *writv1.Session
	FormToken string
	// Address is the page's own, relative to Root.
	Root, Address string
	Now           writv1.Time
	// Live is the live part, and Version names its content.
	Live    template.HTML
	Version string
}

func redirect(location string) (*page, error) { return &page{location: location}, nil }

// address is the requested page with this query, relative to the root.
func (v *visit) address(query string) string {
	page := strings.TrimPrefix(strings.TrimPrefix(v.r.URL.Path, rootOf(v.r.PathValue("key"))), Prefix)
	return (&url.URL{Path: page, RawQuery: query}).String()
}

// call calls an operation in the signed-in person's scope.
func call[Req, Rep proto.Message](v *visit, role writv1.Role, op api.Op[Req, Rep], request Req) (none Rep, err error) {
	if err := api.Validate(request); err != nil {
		return none, err
	}
	return bus.Call(v.ctx, v.bus, bus.Console(v.session.Scope, role), op, request)
}

const (
	// versionHeader asks for a page's live part once it is no longer this version, and names the version sent.
	versionHeader = "Writ-Version"
	// followFor is short enough for proxies, and bounds how long lost news leaves a page stale.
	followFor = 20 * time.Second
)

func (v *visit) following() bool { return v.r.Header.Get(versionHeader) != "" }

func (c *Console) serve(w http.ResponseWriter, r *http.Request, handle handler) {
	v := &visit{Console: c, ctx: r.Context(), w: w, r: r, root: Prefix}
	waiting, cancel := context.WithTimeout(v.ctx, followFor)
	defer cancel()
	defer v.stopNews()

	p := v.load(handle)
	for p.changed != nil && p.Version == r.Header.Get(versionHeader) {
		if p.changed(waiting); waiting.Err() != nil {
			w.WriteHeader(http.StatusNoContent)
			return
		}
		p = v.load(handle)
	}
	if p.location != "" {
		http.Redirect(w, r, p.location, http.StatusSeeOther)
		return
	}
	body := []byte(p.Live)
	if !v.following() {
		var err error
		if body, err = v.render(p, "layout"); err != nil {
			c.bus.Log.Error().Err(err).Msg("could not draw a console page")
			http.Error(w, "The page could not be drawn; the gateway's log has the cause.", http.StatusInternalServerError)
			return
		}
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set(versionHeader, p.Version)
	if p.status != 0 {
		w.WriteHeader(p.status)
	}
	_, _ = w.Write(body) // The browser has gone.
}

// load gives the handler's page with its live part drawn, or else a page that says what went wrong.
func (v *visit) load(handle handler) *page {
	p, err := handle(v)
	if err == nil && p.location == "" && v.pages[p.template].Lookup("live") != nil {
		var live []byte
		live, err = v.render(p, "live")
		sum := sha256.Sum256(live)
		p.Live, p.Version = template.HTML(live), cookieEncoding.EncodeToString(sum[:12])
	}
	if err == nil {
		return p
	}
	failure, known := errors.AsType[*writv1.Failure](err)
	if !known {
		v.bus.Log.Error().Err(err).Str("page", v.r.Pattern).Msg("a console page failed")
		failure = &writv1.Failure{Code: writv1.Unavailable, Message: "the gateway's log has the cause"}
	}
	status := api.Status(failure.Code)
	return &page{template: "failure", status: status, Title: http.StatusText(status), Data: failure}
}

func (v *visit) render(p *page, name string) ([]byte, error) {
	p.Session, p.FormToken, p.Now = v.session, v.formToken, writv1.Now()
	p.Root, p.Address = v.root, v.address(v.r.URL.RawQuery)
	var out bytes.Buffer
	err := v.pages[p.template].ExecuteTemplate(&out, name, p)
	return out.Bytes(), err
}

// Following reports whether the page's script should ask for changes.
func (p *page) Following() bool { return p.changed != nil }

func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
