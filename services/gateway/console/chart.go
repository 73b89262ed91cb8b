package console

import (
	"cmp"
	"slices"

	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

type period struct {
	Name, Address string
	length, step  writv1.Duration
	// layout writes a time on the axis.
	layout string
}

var periods = []period{
	{Name: "hour", length: writv1.Hour, step: writv1.Minute, layout: "15:04"},
	{Name: "day", length: writv1.Day, step: 30 * writv1.Minute, layout: "Mon 15:04"},
	{Name: "week", length: 7 * writv1.Day, step: 3 * writv1.Hour, layout: "Jan 2"},
	{Name: "month", length: 30 * writv1.Day, step: 12 * writv1.Hour, layout: "Jan 2"},
}

// chart is stacked bars in a picture that is one unit wide for each bar and chartHeight high.
type chart struct {
	Period  string
	Periods []period
	Total   writv1.AuditInterval
	Bars    []bar
	// Peak is the count at the top of the picture.
	Peak   int64
	Step   writv1.Duration
	Labels []string
}

const chartHeight = 100

type bar struct {
	*writv1.AuditInterval
	// Address lists the bar's decisions.
	Address string
	Parts   []barPart
}

type barPart struct {
	Decision  writv1.Decision
	Y, Height float32
}

func (v *visit) chart() (*chart, error) {
	c := &chart{Period: cmp.Or(v.r.FormValue("period"), periods[0].Name)}
	i := slices.IndexFunc(periods, func(p period) bool { return p.Name == c.Period })
	if i < 0 {
		return nil, writv1.InvalidRequest.Errorf("the period must be hour, day, week or month")
	}
	chosen, now := periods[i], writv1.Now()
	stats, err := call(v, writv1.RoleAuditor, api.AuditStats, &writv1.AuditStatsRequest{Since: now.Add(chosen.step - chosen.length), Until: now, Step: chosen.step})
	if err != nil {
		return nil, err
	}
	for _, p := range periods {
		p.Address = v.here("period", p.Name)
		c.Periods = append(c.Periods, p)
	}
	c.draw(stats, chosen.layout)
	for i, b := range c.Bars {
		c.Bars[i].Address = v.here("since", b.Start.String(), "until", b.Start.Add(c.Step).String())
	}
	return c, nil
}

func (c *chart) draw(stats *writv1.AuditStatsReply, layout string) {
	c.Step = stats.Step
	for _, in := range stats.Intervals {
		c.Total.Allows += in.Allows
		c.Total.Denials += in.Denials
		c.Total.Confirms += in.Confirms
		c.Total.Alerts += in.Alerts
		c.Peak = max(c.Peak, in.Allows+in.Denials+in.Confirms)
	}
	for _, in := range stats.Intervals {
		b, top := bar{AuditInterval: in}, float32(chartHeight)
		stack := func(decision writv1.Decision, n int64) {
			if n > 0 { // One denial among a million allows must still show.
				height := max(1, (chartHeight-2)*float32(n)/float32(c.Peak))
				top -= height
				b.Parts = append(b.Parts, barPart{decision, top, height})
			}
		}
		stack(writv1.Deny, in.Denials)
		stack(writv1.Confirm, in.Confirms)
		stack(writv1.Allow, in.Allows)
		c.Bars = append(c.Bars, b)
	}
	for _, i := range []int{0, len(c.Bars) / 2, len(c.Bars) - 1} {
		c.Labels = append(c.Labels, c.Bars[i].Start.Std().Format(layout))
	}
}
