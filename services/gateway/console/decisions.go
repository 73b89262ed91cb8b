package console

import (
	"cmp"
	"strings"

	"github.com/writ/writ/proto/writv1"
)

type decisionsView struct {
	*search
	listing
	Chart   *chart
	Periods []link
	// Export is the address of the matches as a file, without its format.
	Export string
	// Narrowed is set if anything but the period keeps decisions out, and AllTime lifts the period.
	Narrowed bool
	AllTime  string
}

type link struct {
	Label, Address string
	Current        bool
}

func decisionsPage(v *visit) (*page, error) {
	now := writv1.Now()
	s, err := v.search(now)
	if err != nil {
		return nil, err
	}
	if address := s.pageOfID(); address != "" {
		return redirect(v.root + address)
	}
	view := decisionsView{search: s, Narrowed: s.narrowed() || s.filter.Decision != ""}
	if view.listing, err = v.list(s.filter, rowsOnPage); err != nil {
		return nil, err
	}
	if view.Chart, err = v.chart(s.filter, now); err != nil {
		return nil, err
	}
	for i, b := range view.Chart.Bars {
		view.Chart.Bars[i].Address = v.here("q", s.Words, "period", "", "since", b.Start.String(), "until", b.Start.Add(view.Chart.Step).String())
	}
	for _, p := range periods {
		view.Periods = append(view.Periods, link{p.Label, v.here("q", s.Words, "period", p.Name, "since", "", "until", ""), p.Name == s.Period})
	}
	if s.Period != "all" {
		view.AllTime = view.Periods[len(periods)-1].Address
	}
	_, query, _ := strings.Cut(v.here("period", cmp.Or(s.Period, "all")), "?")
	view.Export = "export?" + query
	return &page{template: "decisions", Title: "Decisions", Section: "decisions", Data: view, changed: v.awaitEvent(view.listing, s.filter)}, nil
}
