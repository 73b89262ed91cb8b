package console

import (
	"cmp"
	"errors"
	"net/http"
	"slices"

	"github.com/writ/writ/internal/platform/bus"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

// mostSearched bounds how many scopes are asked for an approval that this one lacks.
const mostSearched = 32

type scopesView struct {
	Scopes []writv1.Scope
	// Found says that Scopes is the one that has the approval at Next.
	Found bool
	Next  string
}

// scopes lists those to which the person may switch.
func (v *visit) scopes() ([]writv1.Scope, error) {
	scopes := append(slices.Clone(v.session.Scopes), v.session.Scope, cmp.Or(v.session.FirstScope, v.session.Scope))
	if slices.Contains(scopes, writv1.AnyScope) {
		all, err := bus.Call(v.ctx, v.bus, v.bus.As(v.session.Scope), api.ScopeList, &writv1.Empty{})
		if err != nil {
			return nil, err
		}
		scopes = append(slices.DeleteFunc(scopes, func(s writv1.Scope) bool { return s == writv1.AnyScope }), all.Scopes...)
	}
	slices.Sort(scopes)
	return slices.Compact(scopes), nil
}

func scopesPage(v *visit) (*page, error) {
	view := scopesView{Next: Prefix}
	if v.session.Auditor {
		view.Next += "overview"
	}
	var err error
	view.Scopes, err = v.scopes()
	return &page{template: "scopes", Title: "Scopes", Data: view}, err
}

// switchScope begins a session of its own in the other scope, so a form that is open in another tab cannot act there.
func switchScope(v *visit) (*page, error) {
	scope, err := writv1.ParseScope(v.r.PostFormValue("scope"))
	if err != nil {
		return nil, err
	}
	session, err := bus.Ask(v.ctx, v.bus, bus.SwitchScope, &writv1.SwitchScopeRequest{Session: v.session, Scope: scope})
	if err != nil {
		return nil, err
	}
	return v.begin(session, v.r.PostFormValue("next"))
}

// elsewhere offers a switch to the scope that has the page's approval, since an approval's address names none.
func (v *visit) elsewhere(failure error) (*page, error) {
	if !errors.Is(failure, writv1.NotFound) || len(v.session.Scopes) == 0 {
		return nil, failure
	}
	scopes, err := v.scopes()
	if err != nil {
		return nil, err
	}
	for _, scope := range scopes[:min(len(scopes), mostSearched)] {
		_, err := bus.Call(v.ctx, v.bus, bus.Console(scope, writv1.RoleApp), api.ApprovalGet, &writv1.ApprovalGetRequest{ApprovalID: v.approvalID()})
		if err == nil {
			view := scopesView{Scopes: []writv1.Scope{scope}, Found: true, Next: Prefix + v.address("")}
			return &page{template: "scopes", status: http.StatusNotFound, Title: "Another scope", Data: view}, nil
		}
	}
	return nil, failure
}
