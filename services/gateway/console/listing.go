package console

import (
	"context"
	"slices"
	"strconv"

	"google.golang.org/protobuf/proto"

	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/auditlog"
	"github.com/writ/writ/proto/writv1"
)

// searchPages bounds the work of a search that matches little.
const searchPages = 2

func (v *visit) query(ctx context.Context, request *writv1.AuditQueryRequest) (*writv1.AuditQueryReply, error) {
	return call(v.within(ctx), writv1.RoleAuditor, api.AuditQuery, request)
}

// pager holds the addresses of the pages on either side, where there may be any.
type pager struct{ Previous, Next string }

// cursorPager is for a list that can only be read forward. The address keeps the cursors that led to the page.
func (v *visit) cursorPager(next string) (p pager) {
	const mostKept = 20
	values := v.r.URL.Query()
	cursors := values["cursor"] // The page's own comes first.
	if len(cursors) > 0 {
		values["cursor"] = cursors[1:]
		p.Previous = v.address(values.Encode())
	}
	if next != "" {
		values["cursor"] = append([]string{next}, cursors[:min(len(cursors), mostKept)]...)
		p.Next = v.address(values.Encode())
	}
	return p
}

// listing is one page of a search of the log.
type listing struct {
	// Events are newest first.
	Events []*writv1.Event
	// Newer and Older are the addresses of the pages on either side, where there may be any.
	Newer, Older string
	logSize      int64
}

// list runs a search from the place that the page's address gives: "from" an index, "before" one, or else the log's end.
func (v *visit) list(filter *writv1.AuditQueryRequest, size int) (l listing, err error) {
	request := proto.CloneOf(filter)
	if request.FromIndex, err = v.number("from"); err != nil {
		return l, err
	}
	if v.r.URL.Query().Has("from") {
		var newer int64
		if l, newer, err = v.scan(request, size); err != nil {
			return l, err
		}
		if newer > 0 { // Otherwise the newest page holds all of it, and is full.
			slices.Reverse(l.Events)
			l.Newer = v.here("from", strconv.FormatInt(newer, 10))
			if request.FromIndex > 0 {
				l.Older = v.here("before", strconv.FormatInt(request.FromIndex, 10))
			}
			return l, nil
		}
	}
	request.FromIndex, request.NewestFirst = 0, true
	if request.BeforeIndex, err = v.number("before"); err != nil {
		return l, err
	}
	l, older, err := v.scan(request, size)
	if older > 0 {
		l.Older = v.here("before", strconv.FormatInt(older, 10))
	}
	if request.BeforeIndex > 0 {
		l.Newer = v.here("from", strconv.FormatInt(request.BeforeIndex, 10))
	}
	return l, err
}

// latest gives the newest matches, whatever the page's address says.
func (v *visit) latest(filter *writv1.AuditQueryRequest, size int) ([]*writv1.Event, error) {
	request := proto.CloneOf(filter)
	request.NewestFirst = true
	l, _, err := v.scan(request, size)
	return l.Events, err
}

// scan also gives the index at which the search stopped, or 0 if it came to the end.
func (v *visit) scan(request *writv1.AuditQueryRequest, size int) (l listing, next int64, err error) {
	request.Limit = int64(size)
	pages := 0
	for reply, err := range auditlog.Query(v.query).Pages(v.ctx, request) {
		if err != nil {
			return l, 0, err
		}
		if pages == 0 {
			l.logSize = reply.LogSize
		}
		l.Events, next, pages = append(l.Events, reply.Events...), reply.NextIndex, pages+1
		if pages == searchPages {
			break
		}
	}
	return l, next, nil
}

// number reads a parameter. Left out, it is 0.
func (v *visit) number(name string) (int64, error) {
	given := v.r.URL.Query().Get(name)
	n, err := strconv.ParseUint(given, 10, 62)
	if err != nil && given != "" {
		return 0, writv1.InvalidRequest.Errorf("%s must be a whole number", name)
	}
	return int64(n), nil
}

// here is the page's own address from its start, with pairs of a parameter and its value set, or dropped if empty.
func (v *visit) here(pairs ...string) string {
	values := v.r.URL.Query()
	values.Del("from")
	values.Del("before")
	for pair := range slices.Chunk(pairs, 2) {
		values.Set(pair[0], pair[1])
	}
	for name := range values {
		if values.Get(name) == "" {
			values.Del(name)
		}
	}
	return v.address(values.Encode())
}

var errNoEvent = writv1.NotFound.Errorf("this scope's audit log has no such event; a new one takes a moment to arrive")

func (v *visit) first(request *writv1.AuditQueryRequest) (*writv1.Event, error) {
	request.Limit = 1
	for event, err := range auditlog.Query(v.query).Events(v.ctx, request) {
		return event, err
	}
	return nil, errNoEvent
}
