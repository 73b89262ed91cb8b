package console

import (
	"errors"
	"net/url"
	"strings"

	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

type decisionsView struct {
	listing
	Chart              *chart
	Filter             *writv1.AuditQueryRequest
	Filtered           bool
	Decisions, Reasons []string
}

func decisionsPage(v *visit) (*page, error) {
	filter, err := decisionFilter(v.r.URL.Query())
	if err != nil {
		return nil, err
	}
	view := decisionsView{Filter: filter, Decisions: filter.Decision.Values(), Reasons: filter.Reason.Values()}
	for name, values := range v.r.URL.Query() {
		view.Filtered = view.Filtered || (name != "period" && name != "cursor" && values[0] != "")
	}
	if view.listing, err = v.list(filter); err != nil {
		return nil, err
	}
	view.Chart, err = v.chart()
	// The chart counts every decision, whatever the filter.
	changed := v.awaitEvent(view.listing, &writv1.AuditQueryRequest{Kind: writv1.EventDecision})
	return &page{template: "decisions", Title: "Decisions", Section: "decisions", Data: view, changed: changed}, err
}

func decisionFilter(form url.Values) (*writv1.AuditQueryRequest, error) {
	get := func(name string) string { return strings.TrimSpace(form.Get(name)) }
	filter := &writv1.AuditQueryRequest{
		Kind: writv1.EventDecision, NewestFirst: true, Limit: eventsOnPage,
		Decision: writv1.Decision(get("decision")), Reason: writv1.Reason(get("reason")), AgentID: writv1.AgentName(get("agent")),
		UserID: writv1.UserID(get("user")), Tool: writv1.ToolName(get("tool")), Resource: writv1.Resource(get("resource")),
	}
	for name, bound := range map[string]*writv1.Time{"since": &filter.Since, "until": &filter.Until} {
		if given := get(name); given != "" {
			if err := bound.UnmarshalText([]byte(given)); err != nil {
				return nil, writv1.InvalidRequest.Errorf("%s: %v", name, err)
			}
		}
	}
	return filter, nil
}

type decisionView struct {
	*writv1.Event
	Settled     *writv1.Event
	Explanation *writv1.Explanation
	// Unexplained is why there is no explanation. The record is worth showing without one.
	Unexplained string
}

func decisionPage(v *visit) (_ *page, err error) {
	id, view := writv1.DecisionID(v.r.PathValue("id")), decisionView{}
	if view.Event, err = v.first(&writv1.AuditQueryRequest{DecisionID: id, Kind: writv1.EventDecision}); err != nil {
		return nil, err
	}
	if view.Settled, err = v.first(&writv1.AuditQueryRequest{DecisionID: id, Kind: writv1.EventSettled}); err != nil && !errors.Is(err, writv1.NotFound) {
		return nil, err
	}
	if view.Explanation, err = call(v, writv1.RoleAuditor, api.PolicyExplain, &writv1.PolicyExplainRequest{DecisionID: id}); err != nil {
		view.Unexplained = writv1.AsFailure(err).Message
	}
	return &page{template: "decision", Title: "Decision", Section: "decisions", Data: view}, nil
}
