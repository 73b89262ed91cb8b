package console

import (
	"cmp"
	"errors"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

const (
	chartHeight = 100
	mostBars    = 90
)

// steps are the round widths that a bar can have.
var steps = []writv1.Duration{
	writv1.Minute, 5 * writv1.Minute, 30 * writv1.Minute, writv1.Hour, 3 * writv1.Hour, 12 * writv1.Hour, writv1.Day, 7 * writv1.Day,
}

// chart is stacked bars in a picture that is one unit wide for each bar and chartHeight high.
type chart struct {
	Total writv1.AuditInterval
	Bars  []bar
	// Peak is the count at the top of the picture.
	Peak   int64
	Step   writv1.Duration
	Labels []string
	// Partial says that there were too many matches to count the earliest.
	Partial bool
}

type bar struct {
	*writv1.AuditInterval
	// Address lists the bar's decisions, if it is set.
	Address string
	Parts   []barPart
}

type barPart struct {
	Decision  writv1.Decision
	Y, Height float32
}

// chart counts the decisions that a filter matches.
func (v *visit) chart(filter *writv1.AuditQueryRequest, now writv1.Time) (*chart, error) {
	request := &writv1.AuditStatsRequest{Since: filter.Since, Until: cmp.Or(filter.Until, max(now, filter.Since)+1)}
	if request.Since == 0 {
		oldest, err := v.first(&writv1.AuditQueryRequest{})
		if err != nil && !errors.Is(err, writv1.NotFound) {
			return nil, err
		}
		request.Since = min(cmp.Or(oldest.GetTime(), now).Add(-writv1.Minute), request.Until.Add(-writv1.Hour))
	}
	request.Step = stepFor(writv1.Duration(request.Until - request.Since))
	request.Filter = proto.CloneOf(filter)
	request.Filter.Kind = writv1.EventDecision
	stats, err := call(v, writv1.RoleAuditor, api.AuditStats, request)
	if err != nil {
		return nil, err
	}
	return drawChart(stats), nil
}

func stepFor(period writv1.Duration) writv1.Duration {
	if i := slices.IndexFunc(steps, func(step writv1.Duration) bool { return period/step <= mostBars }); i >= 0 {
		return steps[i]
	}
	return (period/mostBars/writv1.Day + 1) * writv1.Day
}

func drawChart(stats *writv1.AuditStatsReply) *chart {
	c := &chart{Step: stats.Step, Partial: stats.Partial}
	for _, in := range stats.Intervals {
		c.Total.Allows += in.Allows
		c.Total.Denials += in.Denials
		c.Total.Confirms += in.Confirms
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
	layout := "Jan 2, 15:04"
	if c.Step >= 12*writv1.Hour {
		layout = "Jan 2, 2006"
	}
	for _, i := range []int{0, len(c.Bars) / 2, len(c.Bars) - 1} {
		c.Labels = append(c.Labels, c.Bars[i].Start.Std().Format(layout))
	}
	return c
}
