package auditlog

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/writ/writ/proto/writv1"
)

// MaxUsageRows bounds a report's memory.
const MaxUsageRows = 100_000

// Usage sums up which data the allowed calls touched, and why.
type Usage struct {
	// ByType counts all the resources of a type together, as "order:*".
	ByType bool
	// LegalBasis gives a purpose's legal basis under the policy version that allowed a call.
	LegalBasis func(writv1.PolicyVersion, writv1.Purpose) (string, error)

	rows map[Use]*UsageRow
}

// Use is one way in which data was used. Data is empty for a tool that names no resource.
type Use struct {
	Purpose    writv1.Purpose `json:"purpose"`
	LegalBasis string         `json:"legal_basis"`
	Action     writv1.Action  `json:"action"`
	Data       string         `json:"data"`
}

// UsageRow counts the calls of one use.
type UsageRow struct {
	Use
	Calls int64       `json:"calls"`
	First writv1.Time `json:"first"`
	Last  writv1.Time `json:"last"`
}

// Add counts an event, if it is an allow.
func (u *Usage) Add(e *writv1.Event) (err error) {
	if e.Kind != writv1.EventDecision || e.Decision != writv1.Allow {
		return nil
	}
	use := Use{Purpose: e.Purpose, Action: e.Action}
	if e.Purpose != "" {
		if use.LegalBasis, err = u.LegalBasis(e.PolicyVersion, e.Purpose); err != nil {
			return err
		}
	}
	if u.rows == nil {
		u.rows = map[Use]*UsageRow{}
	}
	for _, use.Data = range u.data(e) {
		row := u.rows[use]
		if row == nil {
			if len(u.rows) == MaxUsageRows {
				return writv1.TooLarge.Errorf("the report would have more than %d rows: choose a shorter period, or count by type", MaxUsageRows)
			}
			row = &UsageRow{Use: use, First: e.Time, Last: e.Time}
			u.rows[use] = row
		}
		row.Calls, row.First, row.Last = row.Calls+1, min(row.First, e.Time), max(row.Last, e.Time)
	}
	return nil
}

func (u *Usage) data(e *writv1.Event) []string {
	data := make([]string, max(len(e.Resources), 1))
	for i, resource := range e.Resources {
		data[i] = string(resource)
		if u.ByType {
			name, _, _ := strings.Cut(data[i], ":")
			data[i] = name + ":*"
		}
	}
	slices.Sort(data)
	return slices.Compact(data)
}

// Rows gives the sums, by purpose.
func (u *Usage) Rows() []*UsageRow {
	return slices.SortedFunc(maps.Values(u.rows), func(a, b *UsageRow) int {
		return cmp.Or(cmp.Compare(a.Purpose, b.Purpose), cmp.Compare(a.LegalBasis, b.LegalBasis), cmp.Compare(a.Action, b.Action), cmp.Compare(a.Data, b.Data))
	})
}
