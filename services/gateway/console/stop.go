package console

import (
	"net/url"
	"strings"

	"github.com/writ/writ/internal/platform/bus"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

// stopChoice is something that an auditor can suspend, revoke or end.
type stopChoice struct {
	Kind, Name string
}

// Value is the choice in a form. It is escaped, since a browser would change a line break in a name.
func (c stopChoice) Value() string { return c.Kind + ":" + url.QueryEscape(c.Name) }

// stopForm offers one or more choices.
type stopForm struct {
	Page    *page
	Choices []stopChoice
	// Suspends is set if a choice can be given a time.
	Suspends bool
}

// stoppable takes pairs of a kind and a name, and leaves out those without a name.
func stoppable(p *page, pairs ...any) stopForm {
	form := stopForm{Page: p}
	for i := 0; i < len(pairs); i += 2 {
		choice := stopChoice{plain(pairs[i]), plain(pairs[i+1])}
		if choice.Name != "" && choice.Name != string(writv1.AnyAgent) {
			form.Choices = append(form.Choices, choice)
			form.Suspends = form.Suspends || choice.Kind != "ticket" && choice.Kind != "thread"
		}
	}
	return form
}

// stop leads to a page that shows the new state, so that no address can claim that something was stopped.
func stop(v *visit) (*page, error) {
	kind, escaped, _ := strings.Cut(v.r.PostFormValue("target"), ":")
	name, err := url.QueryUnescape(escaped)
	reason := strings.TrimSpace(v.r.PostFormValue("reason"))
	if err != nil || name == "" || reason == "" {
		return nil, writv1.InvalidRequest.Errorf("choose what to stop and give a reason; nothing was done")
	}
	switch kind {
	case "agent":
		return v.suspend(&writv1.SuspensionCreateRequest{Agent: writv1.AgentName(name), Reason: reason}, "agent?id="+url.QueryEscape(name))
	case "user":
		return v.suspend(&writv1.SuspensionCreateRequest{UserID: writv1.UserID(name), Reason: reason}, "user?id="+url.QueryEscape(name))
	case "tool":
		return v.suspend(&writv1.SuspensionCreateRequest{Tool: writv1.ToolName(name), Reason: reason}, "overview")
	case "ticket":
		return v.revoke(&writv1.TicketRevokeRequest{CapID: writv1.CapID(name), Reason: reason})
	case "thread":
		return v.endThread(&writv1.ThreadRequest{ThreadID: writv1.ThreadID(name), Reason: reason})
	}
	return nil, writv1.InvalidRequest.Errorf("%.40q is nothing that can be stopped", kind)
}

func (v *visit) suspend(request *writv1.SuspensionCreateRequest, shownAt string) (*page, error) {
	if ttl := v.r.PostFormValue("ttl"); ttl != "" {
		if err := request.TTL.UnmarshalText([]byte(ttl)); err != nil {
			return nil, writv1.InvalidRequest.Errorf("%v", err)
		}
	}
	if err := api.Validate(request); err != nil {
		return nil, err
	}
	_, err := bus.Ask(v.ctx, v.bus, bus.SuspendAs, &writv1.SuspendAsRequest{Session: v.session, Suspension: request})
	return &page{location: v.root + shownAt}, err
}

func (v *visit) revoke(request *writv1.TicketRevokeRequest) (*page, error) {
	if err := api.Validate(request); err != nil {
		return nil, err
	}
	ticket, err := call(v, writv1.RoleAuditor, api.TicketGet, &writv1.TicketRequest{CapID: request.CapID})
	if err != nil {
		return nil, err
	}
	_, err = bus.Ask(v.ctx, v.bus, bus.RevokeAs, &writv1.RevokeAsRequest{Session: v.session, CapID: request.CapID, Reason: request.Reason})
	return &page{location: v.root + "threads/" + string(ticket.ThreadID) + "#" + string(ticket.CapID)}, err
}

func (v *visit) endThread(request *writv1.ThreadRequest) (*page, error) {
	if err := api.Validate(request); err != nil {
		return nil, err
	}
	_, err := bus.Ask(v.ctx, v.bus, bus.EndThreadAs, &writv1.EndThreadAsRequest{Session: v.session, ThreadID: request.ThreadID, Reason: request.Reason})
	return &page{location: v.root + "threads/" + url.PathEscape(string(request.ThreadID))}, err
}
