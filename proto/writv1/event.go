package writv1

import "slices"

// NewEvent begins an event.
func NewEvent(kind EventKind, caller Caller, now Time) *Event {
	return new(Event).Begin(kind, caller, now)
}

// Begin is NewEvent in the memory of an empty event.
func (e *Event) Begin(kind EventKind, caller Caller, now Time) *Event {
	e.EventID, e.Kind, e.Time, e.Caller = NewEventID(), kind, now, caller.LogName()
	return e
}

// EncodeEvents gives each event's binary form, all in buffer, which it grows if need be.
func EncodeEvents(events []*Event, buffer *[]byte) [][]byte {
	size := 0
	for _, e := range events {
		size += e.SizeVT()
	}
	*buffer = slices.Grow((*buffer)[:0], size)
	encoded, room := make([][]byte, len(events)), (*buffer)[:size]
	for i, e := range slices.Backward(events) {
		n, _ := e.MarshalToSizedBufferVT(room) // It writes at the end, and no field can fail.
		room, encoded[i] = room[:len(room)-n], slices.Clip(room[len(room)-n:])
	}
	return encoded
}

// About says which thread the event belongs to, and returns the event.
func (e *Event) About(t *Thread) *Event {
	e.ThreadID, e.UserID, e.ActorID, e.Task = t.GetThreadID(), t.GetUserID(), t.GetActorID(), t.GetTask()
	return e
}

// Decide sets a decision's reason, and the decision that follows from it.
func (e *Event) Decide(reason Reason) {
	e.Reason, e.Decision = reason, reason.Decision()
	if e.Decision == Deny {
		e.AllowedParams, e.Spent = nil, nil
	}
}

// Reply is what the caller is told of a decision's event. It lacks the arguments, which the event holds masked.
func (e *Event) Reply(hint string) *VerifyReply {
	reply := &VerifyReply{Decision: e.Decision, Reason: e.Reason, DecisionID: e.DecisionID, Hint: hint, FirstDecisionID: e.FirstDecisionID, Outcome: e.Outcome}
	switch e.Decision {
	case Allow:
		reply.UserID, reply.CapID, reply.Hint, reply.Ask = e.UserID, e.CapID, "", e.Asked
	case Confirm:
		reply.ApprovalID = e.ApprovalID
	case Deny:
	}
	return reply
}
