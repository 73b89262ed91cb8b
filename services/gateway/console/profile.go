package console

import (
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

const decisionsInProfile = 15

// profileView is the page of one agent or one user.
type profileView struct {
	// Kind is "agent" or "user", as addresses spell it.
	Kind, Name  string
	Suspensions panel[[]*writv1.Suspension]
	Threads     panel[liveThreads]
	Decisions   panel[[]*writv1.Event]
	Alerts      panel[[]*writv1.Event]
	Chart       panel[*chart]
	// Credentials are an agent's, and Answers a user's as an approver.
	Credentials panel[sample[*writv1.Credential]]
	Answers     panel[[]*writv1.Event]
}

func agentPage(v *visit) (*page, error) {
	agent := writv1.AgentName(v.r.FormValue("id"))
	view, loading := &profileView{Kind: "agent", Name: string(agent)}, &panels{visit: v}
	fill(loading, &view.Credentials, func(v *visit) (sample[*writv1.Credential], error) {
		return v.credentials(func(c *writv1.Credential) bool { return c.Role == writv1.RoleAgent && c.Name == string(agent) })
	})
	return view.load(loading, agent, "")
}

func userPage(v *visit) (*page, error) {
	user := writv1.UserID(v.r.FormValue("id"))
	view, loading := &profileView{Kind: "user", Name: string(user)}, &panels{visit: v}
	fill(loading, &view.Answers, func(v *visit) ([]*writv1.Event, error) {
		return v.latest(&writv1.AuditQueryRequest{ApproverID: user}, rowsInPanel)
	})
	return view.load(loading, "", user)
}

func (view *profileView) load(loading *panels, agent writv1.AgentName, user writv1.UserID) (*page, error) {
	defer loading.Wait()
	if view.Name == "" {
		return nil, writv1.InvalidRequest.Errorf("the address names no %s", view.Kind)
	}
	threads := &writv1.ThreadListRequest{Agent: agent, UserID: user, Limit: rowsInPanel}
	if err := api.Validate(threads); err != nil {
		return nil, err
	}
	now := writv1.Now()
	fill(loading, &view.Threads, func(v *visit) (liveThreads, error) { return v.liveThreads(threads) })
	fill(loading, &view.Suspensions, func(v *visit) ([]*writv1.Suspension, error) {
		return v.suspensions(func(s *writv1.Suspension) bool { return s.Agent == agent && s.UserID == user })
	})
	fill(loading, &view.Decisions, func(v *visit) ([]*writv1.Event, error) {
		return v.latest(&writv1.AuditQueryRequest{AgentID: agent, UserID: user, Kind: writv1.EventDecision}, decisionsInProfile)
	})
	fill(loading, &view.Alerts, func(v *visit) ([]*writv1.Event, error) {
		return v.latest(&writv1.AuditQueryRequest{AgentID: agent, UserID: user, Kind: writv1.EventAlert}, rowsInPanel/2)
	})
	fill(loading, &view.Chart, func(v *visit) (*chart, error) {
		return v.chart(&writv1.AuditQueryRequest{AgentID: agent, UserID: user, Since: startOfMinute(now).Add(writv1.Minute - writv1.Day)}, now)
	})
	return &page{template: "profile", Title: sentenceCase(view.Kind), Section: "overview", Data: view, changed: poll}, nil
}
