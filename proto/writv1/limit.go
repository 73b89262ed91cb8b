package writv1

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// LimitID names a limit in the policy.
type LimitID string

// CountID names one count of a limit. It is a digest of the scope, the limit's id, its per, and the values of that.
type CountID string

// DrawSource says what kind of thing a call draws on.
type DrawSource string

// What a call can draw on.
const (
	DrawThread DrawSource = "thread"
	DrawTicket DrawSource = "ticket"
	DrawLimit  DrawSource = "limit"
)

// Values lists the sources.
func (DrawSource) Values() []string { return texts(DrawThread, DrawTicket, DrawLimit) }

// Describe says how much of the limit is used, and when room returns.
func (u *LimitUsage) Describe() string {
	var used []string
	if u.MaxCalls > 0 {
		used = append(used, fmt.Sprintf("%d of %d calls", u.Calls, u.MaxCalls))
	}
	for _, name := range slices.Sorted(maps.Keys(u.MaxBudgets)) {
		used = append(used, fmt.Sprintf("%s of %s %s", cmp.Or(u.Spent[name], "0"), u.MaxBudgets[name], name))
	}
	text := "the limit " + string(u.Limit)
	if len(u.Per) > 0 {
		text += " for " + strings.Join(u.Per, ", ")
	}
	text += fmt.Sprintf(" has %s used within %s", strings.Join(used, " and "), u.Window)
	if u.RoomAt != 0 {
		text += "; room returns at " + u.RoomAt.Add(Second).Std().UTC().Format(time.RFC3339)
	}
	return text
}
