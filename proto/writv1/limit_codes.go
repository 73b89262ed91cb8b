package writv1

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
