package console

import (
	"bytes"
	"cmp"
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
	// changed makes the page follow the server. It returns once the page may be out of date.
	changed func(context.Context)
	// download writes the whole response, in place of a template.
	download func()
	// undrawn is why the template failed.
	undrawn error

	Title string
	// Section is the place in the navigation.
	Section string
	Data    any

	Session   *writv1.Session
	FormToken string
	// Address is the page's own, relative to Root.
	Root, Address string
	Now           writv1.Time
	// Main is the drawn content. Version names it, if the page follows the server.
	Main    template.HTML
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
	// versionHeader asks for a page's content once it is no longer this version, and names the version sent.
	versionHeader = "Writ-Version"
	// followFor is short enough for proxies, and bounds how long lost news leaves a page stale.
	followFor = 20 * time.Second
	// failedVersion makes the page of a passing failure try again.
	failedVersion = "failed"
)

func (v *visit) following() bool { return v.r.Header.Get(versionHeader) != "" }

func (c *Console) serve(w http.ResponseWriter, r *http.Request, handle handler) {
	v := &visit{Console: c, ctx: r.Context(), w: w, r: r, root: Prefix}
	waiting, cancel := context.WithTimeout(v.ctx, followFor)
	defer cancel()
	defer v.stopNews()

	p := v.load(handle)
	for p.changed != nil && p.Version == r.Header.Get(versionHeader) {
		p.changed(waiting)
		if waiting.Err() != nil {
			w.WriteHeader(http.StatusNoContent)
			return
		}
		p = v.load(handle)
	}
	if p.location != "" {
		http.Redirect(w, r, p.location, http.StatusSeeOther)
		return
	}
	if p.download != nil {
		p.download()
		return
	}
	body, err := []byte(p.Main), p.undrawn
	if err == nil && !v.following() {
		body, err = v.render(p, "layout")
	}
	if err != nil {
		c.bus.Log.Error().Err(err).Str("page", r.Pattern).Msg("could not draw a console page")
		http.Error(w, "The page could not be drawn; the gateway's log has the cause.", http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set(versionHeader, p.Version)
	if p.status != 0 {
		w.WriteHeader(p.status)
	}
	_, _ = w.Write(body) // The browser has gone.
}

// load gives the handler's page with its content drawn, or else a page that says what went wrong.
func (v *visit) load(handle handler) *page {
	p, err := handle(v)
	if err != nil {
		p = v.failurePage(err)
	}
	if p.template == "" {
		return p
	}
	var content []byte
	content, p.undrawn = v.render(p, "main")
	p.Main = template.HTML(content)
	if p.changed != nil {
		sum := sha256.Sum256(content)
		p.Version = cookieEncoding.EncodeToString(sum[:12])
	}
	return p
}

var failureTitles = map[writv1.Code]string{
	writv1.Unauthenticated: "Not signed in", writv1.Forbidden: "Not allowed", writv1.NotFound: "Not found",
	writv1.InvalidRequest: "That did not work", writv1.Unavailable: "Part of writ is not answering", writv1.Overloaded: "writ is busy",
}

func (v *visit) failurePage(err error) *page {
	failure := v.failure(err)
	p := &page{template: "failure", status: api.Status(failure.Code), Data: failure}
	p.Title = cmp.Or(failureTitles[failure.Code], failureTitles[writv1.InvalidRequest])
	if v.session != nil && v.r.Method == http.MethodGet && (failure.Code == writv1.Unavailable || failure.Code == writv1.Overloaded) {
		p.Version = failedVersion
	}
	return p
}

// failure is what a person may know of an error.
func (v *visit) failure(err error) *writv1.Failure {
	failure, known := errors.AsType[*writv1.Failure](err)
	if !known {
		v.bus.Log.Error().Err(err).Str("page", v.r.Pattern).Msg("a console page failed")
		failure = &writv1.Failure{Code: writv1.Unavailable, Message: "the gateway's log has the cause"}
	}
	return failure
}

func (v *visit) render(p *page, name string) ([]byte, error) {
	p.Session, p.FormToken, p.Now = v.session, v.formToken, writv1.Now()
	p.Root, p.Address = v.root, v.address(v.r.URL.RawQuery)
	var out bytes.Buffer
	err := v.pages[p.template].ExecuteTemplate(&out, name, p)
	return out.Bytes(), err
}

func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
