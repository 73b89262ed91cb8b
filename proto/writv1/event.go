package writv1

// NewEvent begins an event.
func NewEvent(kind EventKind, caller Caller, now Time) *Event {
	return &Event{EventID: NewEventID(), Kind: kind, Time: now, Caller: caller.LogName()}
}

// About says which thread the event belongs to, and returns the event.
func (e *Event) About(t *Thread) *Event {
	e.ThreadID, e.UserID, e.ActorID = t.GetThreadID(), t.GetUserID(), t.GetActorID()
	return e
}
