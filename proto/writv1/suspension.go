package writv1

// SuspensionID names a suspension.
type SuspensionID string

// NewSuspensionID makes up an id.
func NewSuspensionID() SuspensionID { return SuspensionID(newID("sus_")) }

// Target words what the suspension stops, such as "the agent reception".
func (s *Suspension) Target() string {
	switch {
	case s.Agent != "":
		return "the agent " + string(s.Agent)
	case s.Tool != "":
		return "the tool " + string(s.Tool)
	case s.Action != "":
		return "the action " + string(s.Action)
	default:
		return "the user " + string(s.UserID)
	}
}

// InForce reports whether the suspension's time has not run out.
func (s *Suspension) InForce(now Time) bool { return s.ExpiresAt == 0 || now < s.ExpiresAt }
