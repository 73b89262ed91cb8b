package policytest

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/writ/writ/internal/domain/suspension"
	"github.com/writ/writ/internal/domain/yamldoc"
	"github.com/writ/writ/proto/writv1"
)

// emergency is a step that makes a suspension, or lifts those of a target.
type emergency struct {
	target *writv1.Suspension
	ttl    writv1.Duration
	lifts  bool
}

// parseEmergency reads a step that has suspend or lift.
func parseEmergency(step yamldoc.Node) *emergency {
	for _, entry := range step.Entries() {
		if entry.Name != "suspend" && entry.Name != "lift" {
			continue
		}
		step.Fields(entry.Name, "after")
		e, keys := &emergency{lifts: entry.Name == "lift"}, []string{"agent", "tool", "action", "user_id"}
		if !e.lifts {
			keys = append(keys, "ttl")
		}
		fields := entry.Value.Fields(keys...)
		fields.Get("ttl").Into(&e.ttl)
		e.target = &writv1.Suspension{
			Agent: writv1.AgentName(fields.Get("agent").Text()), Tool: writv1.ToolName(fields.Get("tool").Text()),
			Action: writv1.Action(fields.Get("action").Text()), UserID: writv1.UserID(fields.Get("user_id").Text()),
		}
		if err := suspension.Validate(e.target); err != nil {
			entry.Value.Errorf("%s", writv1.AsFailure(err).Message)
		}
		return e
	}
	return nil
}

func (w *world) apply(e *emergency) error {
	if e.lifts {
		before := len(w.suspensions)
		w.suspensions = slices.DeleteFunc(w.suspensions, func(s *writv1.Suspension) bool { return s.Target() == e.target.Target() })
		if len(w.suspensions) == before {
			return fmt.Errorf("%s is not suspended", e.target.Target())
		}
		return nil
	}
	made := proto.CloneOf(e.target)
	made.SuspensionID = writv1.NewSuspensionID()
	if e.ttl != 0 {
		made.ExpiresAt = w.state.Now.Add(e.ttl)
	}
	w.suspensions = append(w.suspensions, made)
	return nil
}
